"""The trace of a search, which is a circuit, and worlds drawn from it exactly.

A *gate* is the address of its kind, which its parts follow. It stands for a distribution over the
variables of a component. A variable that no gate on the way assigns was alone, and so follows its
own weights. See Sharma, Gupta, Roy and Meel, "Knowledge Compilation meets Uniform Sampling" (2018).
"""

import numpy as np

from procnet._native.intrinsics import bits_of, float_of
from procnet._native.jit import inlined, kernel
from procnet.arrays import Flags, Floats, Ints, Records, Words
from procnet.solvers.andor.components import is_live
from procnet.solvers.andor.learning import wide
from procnet.solvers.sampling.lanes import uniform

LITERALS, BOTH, EITHER = range(3)
"""A count and so many literals; two gates; and two gates with the chance of the second."""
END = 0
"""A trace's first word is where its next gate goes. A search that keeps none has no words."""
_GATES_AT_ONCE = 16


def new_trace(memory: float | None) -> Ints:
    """With None, for a search that keeps none. Its pages are only touched as it fills."""
    trace = np.empty(0 if memory is None else int(memory / 8) + 1, np.int64)
    trace[:1] = END + 1
    return trace


@inlined
def has_room(trace: Ints, variables: int) -> bool:
    """For whatever the search does next."""
    return bool(not len(trace) or trace[END] + variables + _GATES_AT_ONCE < len(trace))


@inlined
def assignment(trace: Ints, live: Ints, assigned: Records) -> int:
    """The gate for those of the literals that are in the component."""
    if not len(trace):
        return 0
    gate = trace[END]
    end = gate + 2
    for literal in assigned:
        trace[end] = literal
        end += is_live(live, wide(literal) >> 1)
    trace[gate], trace[gate + 1], trace[END] = LITERALS, end - gate - 2, end
    return int(gate)


@inlined
def both(trace: Ints, first: int, second: int) -> int:
    if not len(trace):
        return 0
    gate = trace[END]
    trace[gate], trace[gate + 1], trace[gate + 2], trace[END] = BOTH, first, second, gate + 3
    return int(gate)


@inlined
def either(trace: Ints, first: int, second: int, chance: float) -> int:
    """A branch with no chance is left out, since it may have no gate."""
    if not len(trace) or not 0 < chance < 1:
        return second if chance > 0 else first
    gate = trace[END]
    trace[gate], trace[gate + 1], trace[gate + 2], trace[END] = EITHER, first, second, gate + 4
    trace[gate + 3] = bits_of(chance)
    return int(gate)


def draw(trace: Ints, root: int, chances: Floats, count: int, counter: Words) -> Flags:
    """So many rows of truths. `chances` has that of each variable being true when it is alone."""
    truths = np.empty((count, len(chances)), np.bool_)
    _draw(trace, root, chances, counter[0], truths, np.empty(2 * len(chances) + 2, np.int64))
    return truths


@kernel
def _draw(
    trace: Ints, root: int, chances: Floats, counter: np.uint64, truths: Flags, pending: Ints
) -> None:
    for row in truths:
        for variable in range(len(row)):
            row[variable] = uniform(counter + np.uint64(variable)) < chances[variable]
        counter += np.uint64(len(row))
        pending[0], count = root, 1
        while count:
            gate = pending[count - 1]
            if trace[gate] == LITERALS:
                for literal in trace[gate + 2 : gate + 2 + trace[gate + 1]]:
                    row[literal >> 1] = literal & 1
                count -= 1
            elif trace[gate] == BOTH:
                pending[count - 1], pending[count] = trace[gate + 1], trace[gate + 2]
                count += 1
            else:
                is_second = uniform(counter) < float_of(trace[gate + 3])
                pending[count - 1] = trace[gate + 1 + is_second]
                counter += np.uint64(1)
