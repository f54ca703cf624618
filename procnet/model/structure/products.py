"""Dense products of a graph's tables, in logarithms, for conversions and small distributions."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats
from procnet.errors import ImpossibleEvidence
from procnet.model.factor_graph import FactorGraph
from procnet.model.logic import afford
from procnet.model.structure.cliques import Clique, eliminated


class LogTable(NamedTuple):
    scope: Sequence[int]
    logs: Floats


def priced_cliques(
    graph: FactorGraph, what: str, order: Iterable[int] | None = None
) -> list[Clique]:
    """The graph's cliques. Refuses as soon as a table on each would be too much."""
    cards: list[int] = graph.cards.tolist()
    scopes = (graph.scope(table).tolist() for table in range(graph.table_count))
    cliques, entries = [], 0
    for clique in eliminated(len(cards), scopes, order):
        entries += prod(cards[variable] for variable in clique.scope)
        afford(entries, what)
        cliques.append(clique)
    return cliques


def buckets(graph: FactorGraph, cliques: Sequence[Clique]) -> dict[int | None, list[LogTable]]:
    """Each table under the first of its variables to be eliminated. Constants are under None."""
    rank = {clique.variable: place for place, clique in enumerate(cliques)}
    found: dict[int | None, list[LogTable]] = {variable: [] for variable in (None, *rank)}
    for table in range(graph.table_count):
        scope = graph.scope(table).tolist()
        first = min(scope, key=rank.__getitem__, default=None)
        found[first].append(LogTable(scope, graph.log_table(table)))
    return found


def product(graph: FactorGraph, scope: Sequence[int], tables: Iterable[LogTable]) -> Floats:
    """The product, with an axis for each variable of the scope that has several states."""
    axes = [variable for variable in scope if graph.cards[variable] > 1]
    total = np.zeros(graph.cards[axes])
    for variables, logs in tables:
        own = [axes.index(variable) for variable in variables if variable in axes]
        shape = [length if axis in own else 1 for axis, length in enumerate(total.shape)]
        total += logs.squeeze().transpose(np.argsort(own).tolist()).reshape(shape)
    return total


def conditionals(graph: FactorGraph, cliques: Sequence[Clique]) -> Iterator[LogTable]:
    """P(variable | its neighbours) for each clique. Their product is the graph's distribution.

    A row that cannot occur is uniform.
    """
    rank = {clique.variable: place for place, clique in enumerate(cliques)}
    waiting = buckets(graph, cliques)
    for clique in cliques:
        table = product(graph, clique.scope, waiting.pop(clique.variable))
        rows = table.reshape(-1, graph.cards[clique.variable])
        peaks = np.asfortranarray(rows).max(axis=1, keepdims=True)  # Faster across short rows.
        np.subtract(rows, peaks, out=rows, where=peaks > -np.inf)
        rows[peaks[:, 0] == -np.inf] = 0.0
        sums = np.log(np.exp(rows) @ np.ones((rows.shape[1], 1)))
        rows -= sums
        message = (peaks + sums).reshape([n for n in graph.cards[[*clique.neighbours]] if n > 1])
        first = min(clique.neighbours, key=rank.__getitem__, default=None)
        waiting[first].append(LogTable(clique.neighbours, message))
        yield LogTable(clique.scope, table)
    if any(constant.logs == -np.inf for constant in waiting[None]):
        raise ImpossibleEvidence("the network has no distribution: every world has weight 0")
