"""Covering tables by *cubes*: sets of equal entries in which each axis is fixed or takes any state.

A cube of zeros is a clause. Each is grown greedily, from the first entry that none covers yet.
"""

from typing import NamedTuple

import numpy as np

from procnet._native.jit import inner_loop, kernel
from procnet.arrays import Flags, Floats, Ints, owners, spans, starts_of
from procnet.core.logs import LOG_ZERO
from procnet.model.factor_graph import FactorGraph
from procnet.plan.hypergraph import Scopes


class Cubes(NamedTuple):
    entries: Ints
    """One of each cube's."""
    tables: Ints
    states: Scopes
    """For each cube the states that it fixes, numbered through all the variables in turn."""


def cubes_of(graph: FactorGraph, logs: Floats) -> Cubes:
    """They cover the entries whose `logs` are not 0, and overlap only where those are -inf."""
    strides = Scopes(graph.scope_starts, graph.scopes).strides(graph.cards)
    entries, free_axes = np.empty((2, np.count_nonzero(logs)), np.int64)
    members = np.empty(np.diff(graph.table_starts).max(initial=1), np.int64)
    count = _cover(graph, strides, logs, logs == 0, members, entries, free_axes)
    entries = entries[:count]
    tables = np.searchsorted(graph.table_starts, entries, "right") - 1
    arities = np.diff(graph.scope_starts)[tables]
    cubes, axes = owners(starts_of(arities)), spans(0 * arities, arities)
    is_fixed = free_axes[cubes] >> axes & 1 == 0
    cubes, axes = cubes[is_fixed], axes[is_fixed]
    places = graph.scope_starts[tables][cubes] + axes
    variables = graph.scopes[places]
    digits = (entries - graph.table_starts[tables])[cubes] // strides[places]
    states = starts_of(graph.cards)[variables] + digits % graph.cards[variables]
    return Cubes(entries, tables, Scopes(starts_of(is_fixed)[starts_of(arities)], states))


@kernel
def _cover(
    graph: FactorGraph,
    strides: Ints,
    logs: Floats,
    covered: Flags,
    members: Ints,
    entries: Ints,
    axes: Ints,
) -> int:
    """Write an entry of each cube, and its free axes as bits. Return how many there are."""
    count = 0
    for table in range(len(graph.in_logs)):
        start, end = graph.table_starts[table], graph.table_starts[table + 1]
        first, last = graph.scope_starts[table], graph.scope_starts[table + 1]
        own, done = logs[start:end], covered[start:end]
        for entry in range(end - start):
            if done[entry]:
                continue
            members[0], size, free = entry, 1, 0
            for axis in range(first, last):
                card = graph.cards[graph.scopes[axis]]
                if _widen(own, done, members, size, strides[axis], card):
                    size, free = size * card, free | 1 << axis - first
            for member in members[:size]:
                done[member] |= own[member] == own[entry]
            entries[count], axes[count] = start + entry, free
            count += 1
    return count


@inner_loop
def _widen(logs: Floats, covered: Flags, members: Ints, size: int, stride: int, card: int) -> bool:
    """Add the cube's copies along an axis to its members, if they all fit it."""
    digit, end = members[0] // stride % card, size
    for state in range(card):
        for member in members[: size if state != digit else 0]:
            copy = member + (state - digit) * stride
            if logs[copy] != LOG_ZERO and (covered[copy] or logs[copy] != logs[members[0]]):
                return False
            members[end] = copy
            end += 1
    return True
