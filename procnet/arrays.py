"""Names for the array types in use, and the idiom for lists of lists.

A *ragged* array is a flat array with a second one of `starts`: row `i` is
`flat[starts[i]:starts[i + 1]]`. Kernels take all their lists of lists in this form.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Offsets = NDArray[np.uint32]
Record = Any
Records = NDArray[Any]
"""An array whose items have named fields."""

_Array = TypeVar("_Array", bound=NDArray[Any])


def starts_of(lengths: ArrayLike) -> Ints:
    """The starts of a ragged array whose rows have these lengths."""
    sizes = np.asarray(lengths, np.int64)
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners(starts: Ints) -> Ints:
    """For each item of a ragged array, the row that it is in."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def spans(firsts: Ints, lengths: Ints) -> Ints:
    """The ranges `first` to `first + length`, end to end."""
    starts = starts_of(lengths)
    return np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])


def row_sums(starts: Ints, flat: NDArray[Any]) -> Floats:
    """The sum of each row of a ragged array, 0 for an empty one."""
    return np.bincount(owners(starts), flat, len(starts) - 1).astype(np.float64, copy=False)


def frozen(array: _Array) -> _Array:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array
