"""Tables of any size as weighted clauses over Boolean variables.

Each table is divided by its largest entry and covered by *cubes* of equal entries. A cube of zeros
is a hard clause. Any other is a soft clause, whose *penalty* multiplies the worlds that break it.
So a search sees when a table has ceased to matter. A variable of two states is Boolean as it is.
One of more has a Boolean variable for each state, and an *exclusive* clause: exactly one holds.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Floats, Ints, spans, starts_of
from procnet.core.logs import LOG_ZERO
from procnet.model.factor_graph import FactorGraph
from procnet.plan.hypergraph import Scopes, flagged
from procnet.solvers.logic.cubes import cubes_of
from procnet.solvers.logic.rewriting import Rewriter
from procnet.solvers.restoration import states_of
from procnet.solvers.sampling.lanes import Worlds


class WeightedClauses(NamedTuple):
    """A literal is twice its variable, plus 1 for true. Weights are base-2 logarithms."""

    weights: Floats
    """Of each literal."""
    clauses: Scopes
    penalties: Floats
    exclusive: Flags
    states: Ints
    """The literal of each state of each variable of the graph, which must have several."""
    scale: float
    """What multiplies every world."""
    error: float

    def only(self, clauses: Ints) -> "WeightedClauses":
        return self._replace(
            clauses=self.clauses.take(clauses),
            penalties=self.penalties[clauses],
            exclusive=self.exclusive[clauses],
        )

    def with_hard(self, clauses: Scopes, exclusive: bool = False) -> "WeightedClauses":
        return self._replace(
            clauses=self.clauses.followed_by(clauses),
            penalties=np.append(self.penalties, np.full(clauses.rows, LOG_ZERO)),
            exclusive=np.append(self.exclusive, np.full(clauses.rows, exclusive)),
        )

    def worlds(self, cards: Ints, truths: Flags) -> Worlds:
        """From rows of truths. A variable that the formula does not have is in its first state."""
        digits, owner = spans(0 * cards, cards), np.repeat(np.arange(len(cards)), cards)
        worlds = np.zeros((len(cards), len(truths)), np.uint32)
        for digit in range(1, cards.max(initial=0)):
            places = np.flatnonzero((digits == digit) & (self.states >= 0))
            worlds[owner[places]] += truths.T[self.states[places] >> 1] * np.uint32(digit)
        return worlds

    def weigh(self, truths: Flags) -> Floats:
        """Of each row, which must meet the hard clauses."""
        soft = self.only(np.flatnonzero(self.penalties > LOG_ZERO))
        starts, literals = soft.clauses
        holds = np.logical_or.reduceat(truths[:, literals >> 1] == literals & 1, starts[:-1], 1)
        own = np.where(truths, self.weights[1::2], self.weights[::2]).sum(axis=1)
        return np.asarray(self.scale + own + ~holds @ soft.penalties)

    @property
    def chances(self) -> Floats:
        """That each variable is true, by its weights alone."""
        return np.exp2(self.weights[1::2] - np.logaddexp2(self.weights[::2], self.weights[1::2]))

    def renumbered(self, order: Ints) -> "WeightedClauses":
        """With just these variables, in this order."""
        old, new = (2 * order[:, None] + np.arange(2)).ravel(), np.full(len(self.weights) + 1, -1)
        new[old] = np.arange(len(old))
        clauses = self.clauses._replace(variables=new[self.clauses.variables])
        return self._replace(weights=self.weights[old], clauses=clauses, states=new[self.states])


def formula_of(graph: FactorGraph, targets: Ints) -> WeightedClauses:
    cards, sizes = graph.cards, np.diff(graph.table_starts)
    firsts = starts_of(np.where(cards > 2, cards, cards - 1))
    card, state = np.repeat(cards, cards), spans(0 * cards, cards)
    states = 2 * np.repeat(firsts[:-1], cards) + np.where(card > 2, 2 * state + 1, state)
    states[card == 1] = -1
    with np.errstate(divide="ignore", invalid="ignore"):
        in_logs = np.repeat(graph.in_logs, sizes)
        logs = np.where(in_logs, graph.values / math.log(2), np.log2(graph.values))
    peaks = np.maximum.reduceat(logs, graph.table_starts[:-1])
    peaks[peaks == LOG_ZERO] = 0.0
    extremes = np.maximum.reduceat(np.abs(np.nan_to_num(logs, neginf=0)), graph.table_starts[:-1])
    logs -= np.repeat(peaks, sizes)
    cubes = cubes_of(graph, logs)
    clauses = cubes.clauses(states)
    penalties = logs[cubes.entries]
    unary = (np.diff(clauses.starts) == 1) & (penalties > LOG_ZERO)
    weights = np.zeros(2 * firsts[-1])
    np.add.at(weights, clauses.variables[clauses.starts[:-1][unary]] ^ 1, penalties[unary])
    most_added = np.bincount(clauses.variables[clauses.starts[:-1][unary]]).max(initial=0)
    operations = 4 * firsts[-1] + graph.table_count + 1
    error = 2.0**-50 * (float(extremes.sum()) * (2 + int(most_added)) + int(operations))
    formula = WeightedClauses(
        weights, clauses, penalties, unary & False, states, math.fsum(peaks), error
    )
    formula = formula.only(np.flatnonzero(~unary))
    formula = formula.with_hard(Scopes(starts_of(cards[cards > 2]), states[card > 2]), True)
    return _unchained(formula, states[states_of(cards, targets)])


def _unchained(formula: WeightedClauses, wanted: Ints) -> WeightedClauses:
    """A graph keeps a long clause as a chain of gates, which this makes one clause again."""
    clauses, count = formula.clauses, len(formula.weights) // 2
    is_plain = (formula.penalties == LOG_ZERO) & ~formula.exclusive
    others = formula.only(np.flatnonzero(~is_plain))
    frozen = flagged(np.append(wanted, others.clauses.variables) >> 1, count)
    frozen |= formula.weights.reshape(-1, 2).any(axis=1)
    if frozen.all():
        return formula
    rewriter = Rewriter(clauses.take(np.flatnonzero(is_plain)), frozen)
    deque(rewriter.unchain(math.inf), 0)
    return others.with_hard(rewriter.clauses).renumbered(np.flatnonzero(~rewriter.roles.gone))
