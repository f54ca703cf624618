"""The zeros of a graph's tables, as clauses.

A *literal* is twice a Boolean variable's number, plus 1 for true. A variable of two states is
Boolean as it is. One of more has a new Boolean variable for each state, of which exactly one holds
(by Sinz's sequential encoding). Each clause forbids a cube of zeros that is as large as can be.
"""

from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Ints, owners, spans, starts_of
from procnet.core.logs import LOG_ZERO
from procnet.model.factor_graph import FactorGraph
from procnet.plan.hypergraph import Scopes
from procnet.solvers.logic.cubes import cubes_of

Clauses = Scopes
"""A ragged array with a row of literals for each clause."""
CONTRADICTION = Clauses(np.zeros(2, np.int64), np.zeros(0, np.int64))


class Encoding(NamedTuple):
    """Its solutions are the worlds that have any weight."""

    variables: int
    """How many Boolean variables there are. The graph's own numbers come first."""
    states: Ints
    """The literal of each state of each variable."""
    clauses: Clauses
    tables: Ints
    """The table that each clause comes from, or -1 if it only ties a variable's states together."""

    def truths(self, cards: Ints, world: Ints) -> Flags:
        truths, literals = (
            np.zeros(self.variables, np.bool_),
            self.states[starts_of(cards)[:-1] + world],
        )
        truths[literals >> 1] = literals & 1
        return truths

    def world(self, cards: Ints, truths: Flags) -> Ints:
        """The state of each variable in a solution."""
        holds = truths[self.states >> 1] == self.states & 1
        return np.add.reduceat(holds * spans(0 * cards, cards), starts_of(cards)[:-1])


def encode(graph: FactorGraph) -> Encoding:
    cards = graph.cards
    states = 2 * np.repeat(np.arange(len(cards)), cards) + spans(0 * cards, cards)
    many = np.repeat(cards > 2, cards)
    states[many] = 2 * (len(cards) + np.arange(many.sum())) + 1
    cubes = cubes_of(graph, np.where(graph.zeros, LOG_ZERO, 0.0))
    ties = _exactly_one(Scopes(starts_of(cards[cards > 2]), states[many]))
    return Encoding(
        len(cards) + 2 * int(many.sum()),
        states,
        cubes.clauses(states).followed_by(ties),
        np.append(cubes.tables, np.full(ties.rows, -1)),
    )


def clauses_of(*columns: Ints) -> Clauses:
    """Clauses of one length, each with a literal from every column."""
    return Clauses(len(columns) * np.arange(len(columns[0]) + 1), np.column_stack(columns).ravel())


def uses_of(rows: Scopes, count: int) -> Scopes:
    """For each of so many literals or variables, the rows that have it."""
    starts = starts_of(np.bincount(rows.variables, minlength=count))
    return Scopes(starts, owners(rows.starts)[np.argsort(rows.variables, kind="stable")])


def _exactly_one(groups: Clauses) -> Clauses:
    """Each literal gets a new variable, which holds if it or an earlier one of its group does."""
    literals, group = groups.variables, owners(groups.starts)
    so_far = literals + 2 * len(literals)
    later = np.flatnonzero(group[1:] == group[:-1]) + 1
    return (
        groups.followed_by(clauses_of(literals ^ 1, so_far))
        .followed_by(clauses_of(so_far[later - 1] ^ 1, so_far[later]))
        .followed_by(clauses_of(so_far[later - 1] ^ 1, literals[later] ^ 1))
    )
