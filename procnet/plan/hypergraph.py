"""The hypergraph of a sum of products: its scopes without its numbers, which a plan ignores."""

from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Floats, Ints, owners, row_sums, spans, starts_of
from procnet.model.factor_graph import FactorGraph

ONES = -1
"""The source of a table that is 1 everywhere."""


class Scopes(NamedTuple):
    """A ragged array of variables, with a row for each table."""

    starts: Ints
    variables: Ints

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    def of(self, table: int) -> Ints:
        return self.variables[self.starts[table] : self.starts[table + 1]]

    def take(self, tables: Ints) -> "Scopes":
        lengths = self.starts[tables + 1] - self.starts[tables]
        return Scopes(starts_of(lengths), self.variables[spans(self.starts[tables], lengths)])

    def without(self, dropped: Flags) -> "Scopes":
        stays = ~dropped[self.variables]
        return Scopes(starts_of(stays)[self.starts], self.variables[stays])

    def followed_by(self, more: "Scopes") -> "Scopes":
        starts = np.concatenate([self.starts, self.starts[-1] + more.starts[1:]])
        return Scopes(starts, np.concatenate([self.variables, more.variables]))

    def sorted_by(self, rank: Ints) -> "Scopes":
        places = np.argsort(owners(self.starts) * (rank.max(initial=0) + 1) + rank[self.variables])
        return Scopes(self.starts, self.variables[places])

    def strides(self, cards: Ints) -> Ints:
        """Of each axis of each table, in C order."""
        strides, lengths = np.ones(len(self.variables), np.int64), np.diff(self.starts)
        for back in range(2, lengths.max(initial=0) + 1):
            places = self.starts[1:][lengths >= back] - back
            strides[places] = strides[places + 1] * cards[self.variables[places + 1]]
        return strides

    def sizes(self, cards: Ints) -> Floats:
        """How many entries each table has, capped where a float would soon overflow."""
        bits = row_sums(self.starts, np.log2(cards)[self.variables])
        return np.rint(np.exp2(np.minimum(bits, 400)))


def singletons(variables: Ints) -> Scopes:
    """One table for each of the variables."""
    return Scopes(np.arange(len(variables) + 1), variables)


class Hypergraph(NamedTuple):
    """The *leaves*: the tables that matter, over the variables that are still free."""

    cards: Ints
    scopes: Scopes
    source: Ints
    """Each leaf's table in the factor graph, or ONES."""

    def fixing(self, variables: Ints) -> "Hypergraph":
        """The same leaves, with more variables held at one state."""
        return self._replace(scopes=self.scopes.without(flagged(variables, len(self.cards))))


def flagged(variables: Ints | list[int], count: int) -> Flags:
    flags = np.zeros(count, np.bool_)
    flags[variables] = True
    return flags


def hypergraph_of(graph: FactorGraph, fixed: Flags, wanted: Flags) -> Hypergraph:
    """Leave out fixed and one-state variables, and barren ones that are not wanted."""
    live, barren = prune_barren(graph, fixed | wanted)
    gone = fixed | barren | (graph.cards == 1)
    tables = np.flatnonzero(live)
    scopes = Scopes(graph.scope_starts, graph.scopes).take(tables).without(gone)
    # A variable in no table still multiplies Z by its number of states.
    loose = np.flatnonzero(~(gone | flagged(scopes.variables, len(gone))))
    source = np.concatenate([tables, np.full(len(loose), ONES)])
    return Hypergraph(graph.cards, scopes.followed_by(singletons(loose)), source)


def prune_barren(graph: FactorGraph, needed: Flags) -> tuple[Flags, Flags]:
    """Barren node removal: which tables stay, and which variables go.

    A variable that is not `needed` goes if its only table sums to 1 over it.
    """
    count = len(graph.cards)
    table_of = np.full(count + 1, -1)
    table_of[graph.child] = np.arange(graph.table_count)
    prunable = (table_of[:count] >= 0) & ~needed
    uses = np.bincount(graph.scopes, minlength=count)
    barren = np.flatnonzero(prunable & (uses == 1)).tolist()
    if barren:
        starts, scopes, left = graph.scope_starts.tolist(), graph.scopes.tolist(), uses.tolist()
        tables, may_go = table_of.tolist(), prunable.tolist()
        for variable in barren:  # The list grows as parents lose their last child.
            for parent in scopes[starts[tables[variable]] : starts[tables[variable] + 1]]:
                left[parent] -= 1
                if left[parent] == 1 and may_go[parent]:
                    barren.append(parent)
    return ~flagged(table_of[barren], graph.table_count), flagged(barren, count)
