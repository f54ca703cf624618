"""Graphs as maps of a small distribution, whose independencies are tested on its numbers."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import combinations
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from procnet.arrays import Floats
from procnet.errors import InputError
from procnet.model.names import quoted
from procnet.model.network import Network
from procnet.model.structure.graphs import digraph, graph
from procnet.model.structure.links import Links, Model
from procnet.model.structure.products import conditionals, priced_cliques, product
from procnet.model.structure.separation import separations, subsets

if TYPE_CHECKING:
    import networkx as nx

MOST_WORLDS = 2**16
"""The most joint states of a distribution that is tested on its numbers."""

MOST_AXES = 16
"""And the most variables, since those with one state add no worlds."""

TOLERANCE = 1e-9
"""Probabilities count as equal if their ratio is this close to 1."""

_Triple = tuple[int, int, tuple[int, ...]]


def minimal_imap(distribution: Network, order: Sequence[str] | None = None) -> "nx.Graph[str]":
    """An I-map from which no edge can go: directed along `order`, or else undirected."""
    joint = _Joint(distribution)
    if order is None:
        return graph(distribution.names, _undirected(joint, distribution.names))
    places = _permutation(distribution, order, "the order")
    arcs = []
    for count, child in enumerate(places):
        parents = places[:count]
        for candidate in places[:count]:
            rest = [parent for parent in parents if parent != candidate]
            if joint.independent([child], set(places[:count]) - set(rest), rest):
                parents = rest
        arcs += [(parent, child) for parent in parents]
    return digraph(distribution.names, arcs)


def is_imap(model: Model, distribution: Network) -> bool:
    """Whether every independency of the model's graph holds in the distribution."""
    claims, joint = _claims(model, distribution), _Joint(distribution)
    return all(joint.independent([x], [y], given) for x, y, given in claims)


def is_perfect_map(model: Model, distribution: Network) -> bool:
    """Whether the model's graph has just the independencies of the distribution."""
    return _claims(model, distribution) == _Joint(distribution).independencies()


class _Joint:
    """The whole distribution, in logarithms so that a rare world still counts."""

    def __init__(self, network: Network) -> None:
        tables, self.count = network.graph, len(network.names)
        cards = [len(variable.states) for variable in network.variables]
        if self.count > MOST_AXES or prod(cards) > MOST_WORLDS:
            raise InputError(
                f"a distribution can be tested on its numbers only up to {MOST_AXES}"
                f" variables and {MOST_WORLDS:,} joint states"
            )
        hidden = range(self.count, len(tables.cards))
        cliques = priced_cliques(tables, "the joint distribution", [*hidden, *range(self.count)])
        visible = list(conditionals(tables, cliques))[len(hidden) :]
        self.logs = product(tables, range(self.count), visible).reshape(cards)
        self._marginal = lru_cache(maxsize=1024)(self._summed)

    def independent(self, x: Collection[int], y: Collection[int], given: Collection[int]) -> bool:
        both, left, right, neither = (
            self._marginal(frozenset((*kept, *given))) for kept in ((*x, *y), x, y, ())
        )
        # The relative part allows for rounding in the logarithms of extreme weights.
        return bool(np.allclose(both + neither, left + right, rtol=1e-14, atol=TOLERANCE))

    def independencies(self) -> set[_Triple]:
        return {
            (x, y, given)
            for given in subsets(self.count)
            for x, y in combinations([each for each in range(self.count) if each not in given], 2)
            if self.independent([x], [y], given)
        }

    def _summed(self, kept: frozenset[int]) -> Floats:
        axis = next((axis for axis in range(self.count) if axis not in kept), None)
        if axis is None:
            return self.logs
        return np.asarray(np.logaddexp.reduce(self._marginal(kept | {axis}), axis, keepdims=True))


def _undirected(joint: _Joint, names: Sequence[str]) -> list[tuple[int, int]]:
    everything = set(range(joint.count))
    edges = list(combinations(range(joint.count), 2))
    spare = [(x, y) for x, y in edges if joint.independent([x], [y], everything - {x, y})]
    if not spare or joint.logs.min() > -np.inf:
        return [edge for edge in edges if edge not in spare]
    # With zeros, edges that can each go alone may not all go together.
    true = joint.independencies()
    for edge in spare:
        rest = [other for other in edges if other != edge]
        if all(claim in true for claim in separations(Links(names, None, rest))):
            edges = rest
    return edges


def _claims(model: Model, distribution: Network) -> set[_Triple]:
    """The graph's separations, by the positions of the variables in the distribution."""
    links = Links.of(model)
    places = _permutation(distribution, links.names, "the graph")
    claims = set()
    for x, y, given in separations(links):
        first, second = sorted((places[x], places[y]))
        claims.add((first, second, tuple(sorted(places[each] for each in given))))
    return claims


def _permutation(network: Network, names: Iterable[str], owner: str) -> list[int]:
    places = [network.index(name) for name in names]
    if sorted(places) != list(range(len(network.names))):
        raise InputError(f"{owner} must have each of {quoted(network.names)} once")
    return places
