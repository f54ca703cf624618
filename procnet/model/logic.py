"""Conditions as small truth tables, and the connectives that keep them small.

Where a connective would make a large table, it adds hidden variables to the graph and returns a
condition on those. Each hidden variable is a function of earlier variables and rules nothing out
by itself, so a condition can still be required, negated or given an indicator afterwards.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from procnet.arrays import Flags
from procnet.errors import InputError
from procnet.model.factor_graph import GraphBuilder

SMALL = 64
"""A connective makes one table if that has at most this many entries."""

MOST_ENTRIES = 2**27
"""The most table entries that one constraint, or one conversion, may make: a gibibyte."""

_FLIP = bytes.maketrans(b"\0\1", b"\1\0")


class Condition(NamedTuple):
    """A truth table over distinct variables. As bytes it can be hashed, so work is shared."""

    scope: tuple[int, ...]
    truth: bytes

    @classmethod
    def of(cls, scope: Iterable[int], table: ArrayLike) -> "Condition":
        return cls(tuple(scope), np.asarray(table, bool).tobytes())

    @property
    def flat(self) -> Flags:
        return np.frombuffer(self.truth, bool)

    def __invert__(self) -> "Condition":
        return Condition(self.scope, self.truth.translate(_FLIP))


def afford(entries: int, what: str) -> None:
    """Refuse a job whose tables would be too large."""
    if entries > MOST_ENTRIES:
        size = f"{entries:,}" if entries < 10**15 else f"2^{entries.bit_length() - 1}"
        raise InputError(
            f"{what} needs {size} table entries or more; the limit is {MOST_ENTRIES:,}"
        )


def among(variable: int, card: int, states: Iterable[int]) -> Condition:
    """The variable is in one of these states."""
    truth = bytearray(card)
    for state in states:
        truth[state] = 1
    return Condition((variable,), bytes(truth))


def define(builder: GraphBuilder, scope: Sequence[int], values: ArrayLike, card: int = 2) -> int:
    """Add a hidden variable whose state is `values` at each joint state of the scope."""
    variable = builder.hidden(card)
    table = np.asarray(values).reshape(-1, 1) == np.arange(card)
    builder.add([*scope, variable], table, child=variable)
    return variable


def any_of(builder: GraphBuilder, parts: Sequence[Condition]) -> Condition:
    """The disjunction. A long one is a chain in which state 1 means "some part so far holds"."""
    if merged := _if_small(builder, np.logical_or, parts):
        return merged
    by_scope: dict[tuple[int, ...], list[Condition]] = {}
    for part in parts:
        by_scope.setdefault(part.scope, []).append(part)
    so_far: tuple[int, ...] = ()
    for alike in by_scope.values():
        part = _on_one_variable(builder, _merged(builder, np.logical_or, alike))
        link = Condition(so_far + part.scope, part.truth + b"\1" * (len(part.truth) * len(so_far)))
        so_far = (define(builder, link.scope, link.flat),)
    return Condition(so_far, b"\0\1")


def all_of(builder: GraphBuilder, parts: Sequence[Condition]) -> Condition:
    """The conjunction."""
    return ~any_of(builder, [~part for part in parts])


def equivalent(builder: GraphBuilder, first: Condition, second: Condition) -> Condition:
    """Both hold, or neither does."""
    return _if_small(builder, np.equal, [first, second]) or _merged(
        builder, np.equal, [_on_one_variable(builder, part) for part in (first, second)]
    )


def _on_one_variable(builder: GraphBuilder, condition: Condition) -> Condition:
    if len(condition.scope) == 1:
        return condition
    return Condition((define(builder, condition.scope, condition.flat),), b"\0\1")


def _if_small(
    builder: GraphBuilder, connective: np.ufunc, parts: Sequence[Condition]
) -> Condition | None:
    if not parts:
        return Condition.of((), connective.identity)
    scope = {variable for part in parts for variable in part.scope}
    if len(scope) == len(parts[0].scope) and all(part.scope == parts[0].scope for part in parts):
        return _merged(builder, connective, parts)
    if len(scope) > SMALL.bit_length() or prod([builder.cards[each] for each in scope]) > SMALL:
        return None
    return _merged(builder, connective, parts)


def _merged(builder: GraphBuilder, connective: np.ufunc, parts: Sequence[Condition]) -> Condition:
    if len(parts) == 1:
        return parts[0]
    axes: dict[int, int] = {}
    placed = [
        (tuple([axes.setdefault(variable, len(axes)) for variable in scope]), truth)
        for scope, truth in parts
    ]
    shape = tuple([builder.cards[variable] for variable in axes])
    combine = _remembered if len(parts) <= SMALL and prod(shape) <= SMALL else _combined
    return Condition(tuple(axes), combine(connective, shape, tuple(placed)))


def _combined(
    connective: np.ufunc, shape: tuple[int, ...], parts: tuple[tuple[tuple[int, ...], bytes], ...]
) -> bytes:
    grid = np.indices(shape, sparse=True)
    tables = (
        np.frombuffer(truth, bool).reshape([shape[axis] for axis in axes])[
            tuple(grid[axis] for axis in axes)
        ]
        for axes, truth in parts
    )
    return np.asarray(reduce(connective, tables)).tobytes()


_remembered = lru_cache(maxsize=4096)(_combined)  # A large CNF has few patterns of clause.
