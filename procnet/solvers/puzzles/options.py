"""A formula as a puzzle, whose solutions are sets of *options*, which are literals.

A binary clause is a conflict between two options. A longer clause must be a *group*: options that
all conflict with each other, of which a solution so has exactly one. A variable with one option is
false in that unless it is chosen. Any other has both its literals as a group of their own.
"""

from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Floats, Ints
from procnet.core.logs import LOG_ZERO
from procnet.plan.hypergraph import Scopes, flagged
from procnet.solvers.andor.formula import WeightedClauses, formula_of
from procnet.solvers.logic.encoding import clauses_of
from procnet.solvers.reduction import Reduced
from procnet.solvers.restoration import states_of

_MOST_OPTIONS = 4096


class Puzzle(NamedTuple):
    formula: WeightedClauses
    options: Ints
    groups: Scopes
    """Of options, by their places."""
    conflicts: Flags
    """A square. An option conflicts with itself, so that it is chosen only once."""
    wanted: Ints
    """The literal of each state of each target."""

    @property
    def defaults(self) -> Floats:
        """For each option, the weight of its opposite if that holds by default, and otherwise 0."""
        is_option = flagged(self.options, len(self.formula.weights))
        return np.where(is_option[self.options ^ 1], 0.0, self.formula.weights[self.options ^ 1])

    def marginals(self, chances: Floats) -> Floats:
        """From those of the options. A default has its rivals' sum, since 1 - p would cancel."""
        by_literal = np.zeros(len(self.formula.weights))
        for members in map(self.groups.of, range(self.groups.rows)):
            own = np.pad(chances[members], 1)
            rivals = np.cumsum(own)[:-2] + np.cumsum(own[::-1])[::-1][2:]
            by_literal[self.options[members] ^ 1] = rivals
        by_literal[self.options] = chances
        return by_literal[self.wanted]


def puzzle_of(problem: Reduced, lanes: int, memory: float) -> Puzzle | None:
    """None unless only single variables have weights, and all long clauses are groups."""
    formula = formula_of(problem.graph, problem.targets)
    clauses, count = formula.clauses, len(formula.weights)
    lengths = np.diff(clauses.starts)
    if (formula.penalties > LOG_ZERO).any() or lengths.min(initial=2) < 2:
        return None
    pairs = clauses.take(np.flatnonzero(lengths == 2)).variables.reshape(-1, 2) ^ 1
    groups = clauses.take(np.flatnonzero(lengths > 2))
    is_grouped = flagged(groups.variables, count)
    is_option = is_grouped | flagged(pairs.ravel(), count)
    is_single = is_grouped & ~is_option[np.arange(count) ^ 1]
    both = 2 * np.flatnonzero(~is_single.reshape(-1, 2).any(axis=1))
    is_option[both] = is_option[both + 1] = True
    options, places = np.flatnonzero(is_option), np.cumsum(is_option) - 1
    if not 0 < len(options) <= _MOST_OPTIONS:
        return None

    groups = groups.followed_by(clauses_of(both, both + 1))
    groups = groups._replace(variables=places[groups.variables])
    if len(options) * (2 * len(options) + 8 * groups.rows * lanes) > memory:
        return None
    is_exclusive = np.append(formula.exclusive[lengths > 2], np.ones(len(both), np.bool_))
    conflicts = np.eye(len(options), dtype=np.bool_)
    conflicts[tuple(places[pairs].T)] = conflicts[tuple(places[pairs].T[::-1])] = True
    for group in np.argsort(~is_exclusive, kind="stable").tolist():
        square = np.ix_(groups.of(group), groups.of(group))
        if not is_exclusive[group] and not conflicts[square].all():
            return None
        conflicts[square] = True
    wanted = formula.states[states_of(problem.graph.cards, problem.targets)]
    return Puzzle(formula, options, groups, conflicts, wanted)
