"""Covering tables by *cubes*: sets of equal entries in which each axis is fixed or takes any state.

A cube of zeros is a clause, and may also take all the states of an axis but one. Each cube is grown
greedily, from the first entry that none covers yet.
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
    """For each cube the states that it names, numbered through all the variables in turn."""
    excepted: Flags
    """Beside each of those, whether the cube has all the other states instead."""

    def clauses(self, literals: Ints) -> Scopes:
        """That a world is outside each cube, given the literal of each state."""
        return Scopes(self.states.starts, literals[self.states.variables] ^ ~self.excepted)


def cubes_of(graph: FactorGraph, logs: Floats) -> Cubes:
    """They cover the entries whose `logs` are not 0, and overlap only where those are -inf."""
    strides = Scopes(graph.scope_starts, graph.scopes).strides(graph.cards)
    found = np.empty((np.count_nonzero(logs), 4), np.int64)
    members = np.empty(np.diff(graph.table_starts).max(initial=1), np.int64)
    count = _cover(graph, strides, logs, logs == 0, members, found)
    entries, named, free_axes, excepted_axes = found[:count].T
    tables = np.searchsorted(graph.table_starts, entries, "right") - 1
    arities = np.diff(graph.scope_starts)[tables]
    cubes, axes = owners(starts_of(arities)), spans(0 * arities, arities)
    is_fixed = free_axes[cubes] >> axes & 1 == 0
    cubes, axes = cubes[is_fixed], axes[is_fixed]
    places = graph.scope_starts[tables][cubes] + axes
    variables = graph.scopes[places]
    digits = named[cubes] // strides[places]
    states = starts_of(graph.cards)[variables] + digits % graph.cards[variables]
    starts = starts_of(is_fixed)[starts_of(arities)]
    return Cubes(entries, tables, Scopes(starts, states), excepted_axes[cubes] >> axes & 1 == 1)


@kernel
def _cover(
    graph: FactorGraph, strides: Ints, logs: Floats, covered: Flags, members: Ints, found: Ints
) -> int:
    """Return how many cubes are `found`. A row has one of its entries, the place in its table of
    the states that it names, and as bits its free axes and its excepted ones."""
    count = 0
    for table in range(len(graph.in_logs)):
        start, end = graph.table_starts[table], graph.table_starts[table + 1]
        first, last = graph.scope_starts[table], graph.scope_starts[table + 1]
        own, done = logs[start:end], covered[start:end]
        for entry in range(end - start):
            if done[entry]:
                continue
            members[0], size, named, free, excepted = entry, 1, entry, 0, 0
            for axis in range(first, last):
                card = graph.cards[graph.scopes[axis]]
                if _misfit(own, done, members, size, strides[axis], card, 0) == card:
                    size, free = size * card, free | 1 << axis - first
            for axis in range(first, last if own[entry] == LOG_ZERO else first):
                card, stride = graph.cards[graph.scopes[axis]], strides[axis]
                if card > 2 and not free >> axis - first & 1:
                    state = _misfit(own, done, members, size, stride, card, 1)
                    if state >= 0:
                        size, excepted = size * (card - 1), excepted | 1 << axis - first
                        named += (state - entry // stride % card) * stride
            for member in members[:size]:
                done[member] |= own[member] == own[entry]
            found[count, 0], found[count, 1] = start + entry, named
            found[count, 2], found[count, 3] = free, excepted
            count += 1
    return count


@inner_loop
def _misfit(
    logs: Floats, covered: Flags, members: Ints, size: int, stride: int, card: int, allowed: int
) -> int:
    """Put the cube's copies along an axis after its members. Return the state whose copy does not
    fit it, `card` if all do, and -1 if more fail than are `allowed`."""
    digit, end, misfit = members[0] // stride % card, size, card
    for state in range(card):
        kept = end
        for member in members[: size if state != digit else 0]:
            copy = member + (state - digit) * stride
            if logs[copy] != LOG_ZERO and (covered[copy] or logs[copy] != logs[members[0]]):
                end, misfit, allowed = kept, state, allowed - 1
                break
            members[end] = copy
            end += 1
        if allowed < 0:
            return -1
    return misfit
