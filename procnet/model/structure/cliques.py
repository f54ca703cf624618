"""Triangulation by elimination: each variable in turn makes its remaining neighbours a clique."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_COUNTED = 64
"""A hub with more neighbours is scored by their number, which keeps a star linear."""


class Clique(NamedTuple):
    """A variable, and its neighbours at the time when it is eliminated."""

    variable: int
    neighbours: tuple[int, ...]

    @property
    def scope(self) -> tuple[int, ...]:
        return (*self.neighbours, self.variable)


def eliminated(
    count: int, scopes: Iterable[Sequence[int]], order: Iterable[int] | None = None
) -> Iterator[Clique]:
    """The cliques in the order given, or else by least fill. Lazy, so that pricing can stop it."""
    near: list[set[int]] = [set() for _ in range(count)]
    for scope in scopes:
        for variable in scope:
            near[variable].update(other for other in scope if other != variable)
    for variable in _by_least_fill(near) if order is None else order:
        for other in near[variable]:
            near[other] |= near[variable]
            near[other] -= {variable, other}
        yield Clique(variable, tuple(sorted(near[variable])))


class CliqueTree(NamedTuple):
    """A junction tree for each component of a graph."""

    homes: dict[int, Clique]
    """For each variable, in the order of elimination, a maximal clique that holds its own."""
    edges: list[tuple[Clique, Clique]]


def clique_tree(cliques: Iterable[Clique]) -> CliqueTree:
    homes: dict[int, Clique] = {}
    edges = []
    given = list(cliques)
    rank = {clique.variable: place for place, clique in enumerate(given)}
    below: dict[int, list[Clique]] = {variable: [] for variable in rank}
    for clique in given:
        # A clique is not maximal just when it is all the neighbours of one below it.
        children = below[clique.variable]
        larger = (homes[c.variable] for c in children if len(c.neighbours) == len(clique.scope))
        home = homes[clique.variable] = next(larger, clique)
        edges += [(homes[c.variable], home) for c in children if homes[c.variable] is not home]
        if clique.neighbours:
            below[min(clique.neighbours, key=rank.__getitem__)].append(clique)
    return CliqueTree(homes, edges)


def _by_least_fill(near: list[set[int]]) -> Iterator[int]:
    """The next variable to go. The caller updates `near` between one and the next."""

    def score(variable: int) -> tuple[int, int, int]:
        around = near[variable]
        missing = len(around) * (len(around) - 1)
        if len(around) <= _COUNTED:
            missing -= sum([len(around & near[other]) for other in around])
        return missing, len(around), -variable

    scores = {variable: score(variable) for variable in range(len(near))}
    heap = sorted(scores.values())
    while scores:
        best = heapq.heappop(heap)
        if scores.get(variable := -best[2]) == best:
            del scores[variable]
            yield variable
            for other in near[variable]:
                scores[other] = score(other)
                heapq.heappush(heap, scores[other])
