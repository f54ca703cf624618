"""Branch and bound over the rules of decisions that cannot be settled one at a time.

A *history* is a joint state of the decisions and all that they know. A branch allows only some
actions in some *cells* of the rules. Its bound relaxes two things: each decision may look at the
whole history so far, and the limit on risk becomes a price on it. Backward induction solves that.
No policy beats `upper`, which is the best bound of any branch, open or closed.
"""

import heapq
import math
from itertools import count
from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Floats, Ints
from procnet.queries.decide.agenda import Known
from procnet.queries.decide.policy import Choices
from procnet.queries.decide.sums import GAIN, MASS, RISK, ROUNDING, Sums

_CLOSE = 1 + 2.0**-40
"""A branch whose bound is within this factor of the best policy is closed."""
_MOST_PRICES = 30
_BRANCH_BYTES = 400

Restriction = tuple[int, int, int, bool, "Restriction"] | None
"""A decision, a cell, an action, whether that is required or forbidden, and those before it."""


class _Level(NamedTuple):
    card: int
    cells: Ints
    """The cell of the decision's rule for each history before it."""
    known: tuple[int, ...]
    shape: tuple[int, ...]


class Course(NamedTuple):
    """An action for each history at each level, and the histories that those lead to."""

    actions: list[Ints]
    reached: list[Ints]
    ends: Ints
    gain: float
    risk: float


class PolicySearch:
    """It takes the most hopeful reading of the sums. `limit` is the most risk to be taken."""

    def __init__(self, sums: Sums, known: Known, limit: float) -> None:
        self._sums, self._decisions, self._limit = sums, list(known), limit
        self._gain, self._risk = sums.upper[GAIN].ravel(), sums.lower[RISK].ravel()
        if limit == 0:
            self._gain, self._risk = np.where(self._risk > 0, -np.inf, self._gain), 0 * self._risk
        self._mass = sums.upper[MASS].ravel() + 1e-300
        self._levels = [_level(sums, decision, seen) for decision, seen in known.items()]
        self.best: Course | None = None
        self._rules: list[Ints] = []
        self._closed, self._ticket = -math.inf, count(1)
        self._open: list[tuple[float, int, Restriction]] = [(-math.inf, 0, None)]
        self.passes = 0
        """Over the table, for the price of the work."""

    @property
    def done(self) -> bool:
        return not self._open

    @property
    def upper(self) -> float:
        return max(self._closed, -self._open[0][0]) if self._open else self._closed

    @property
    def memory(self) -> int:
        return _BRANCH_BYTES * len(self._open)

    def policy(self) -> dict[int, Choices]:
        """The best so far."""
        assert self.best is not None
        policy = {}
        for decision, level, rule in zip(self._decisions, self._levels, self._rules, strict=True):
            ends = self.best.ends[self._sums.arises.ravel()[self.best.ends]]
            arises = np.zeros(len(rule), np.bool_)
            arises[level.cells[ends // (len(self._gain) // len(level.cells))]] = True
            choices = Choices(level.known, rule.reshape(level.shape), arises.reshape(level.shape))
            policy[decision] = choices
        return policy

    def advance(self) -> None:
        """Close the most promising branch, or split it."""
        negated, ticket, restriction = heapq.heappop(self._open)
        bound, courses = self._relax(self._allowed(restriction))
        bound = min(bound, -negated)
        for course in courses:
            self._offer([votes.argmax(1) for votes in self._votes([course])], not ticket)
        split = self._disputed(courses) if courses and bound > self._enough else None
        if split is None:
            self._closed = max(self._closed, bound)
        else:
            for required in (False, True):
                branch = (-bound, -next(self._ticket), (*split, required, restriction))
                heapq.heappush(self._open, branch)
        if self._open and -self._open[0][0] <= self._enough:
            self._closed, self._open = self.upper, []

    @property
    def _enough(self) -> float:
        return -math.inf if self.best is None else self.best.gain * _CLOSE + 1e-280

    def _allowed(self, restriction: Restriction) -> list[Flags]:
        allowed = [np.ones((math.prod(at.shape), at.card), np.bool_) for at in self._levels]
        while restriction:
            level, cell, action, required, restriction = restriction
            allowed[level][cell] &= (np.arange(self._levels[level].card) == action) == required
        return allowed

    def _relax(self, allowed: list[Flags]) -> tuple[float, list[Course]]:
        """A bound, and the courses that attain it: one, or one on each side of the limit."""
        bound, bold = self._induce(self._gain, allowed)
        if bound == -math.inf:
            return bound, []
        bound *= 1 + ROUNDING
        if bold.risk <= self._limit:
            return bound, [bold]
        safe = self._induce(-self._risk, allowed)[1]
        if safe.risk > self._limit:
            return -math.inf, []
        for _ in range(_MOST_PRICES):  # At this price the two are equally good.
            price = min(max(bold.gain - safe.gain, 0.0) / (bold.risk - safe.risk), 1e200)
            value, found = self._induce(self._gain - price * self._risk, allowed)
            rounding = ROUNDING * (abs(value) + 3 * price * self._limit)
            bound = min(bound, value + price * self._limit + rounding)
            if value <= safe.gain - price * safe.risk + rounding or bound <= self._enough:
                break
            safe, bold = (found, bold) if found.risk <= self._limit else (safe, found)
        return bound, [safe, bold]

    def _induce(self, scores: Floats, allowed: list[Flags]) -> tuple[float, Course]:
        actions: list[Ints] = []
        for level, permitted in zip(self._levels[::-1], allowed[::-1], strict=True):
            table = scores.reshape(len(level.cells), level.card, -1).sum(2)
            table = np.where(permitted[level.cells], table, -np.inf)
            actions.insert(0, table.argmax(1))
            scores = table.max(1)
        return float(scores.sum()), self._follow(actions)

    def _follow(self, actions: list[Ints]) -> Course:
        self.passes += 1
        reached, histories, size = [], np.zeros(1, np.int64), 1
        for level, chosen in zip(self._levels, actions, strict=True):
            fan = len(level.cells) // size
            reached.append((histories[:, None] * fan + np.arange(fan)).ravel())
            histories = reached[-1] * level.card + chosen[reached[-1]]
            size = len(level.cells) * level.card
        gain, risk = float(self._gain[histories].sum()), float(self._risk[histories].sum())
        return Course(actions, reached, histories, gain, risk)

    def _votes(self, courses: list[Course]) -> list[Floats]:
        """For each cell and action, the mass of the histories in which it is taken."""
        tables = [np.zeros((math.prod(at.shape), at.card)) for at in self._levels]
        for actions, reached, ends, _, _ in courses:
            for level, votes, chosen, at in zip(
                self._levels, tables, actions, reached, strict=True
            ):
                masses = self._mass[ends].reshape(len(at), -1).sum(1)
                np.add.at(votes, (level.cells[at], chosen[at]), masses)
        return tables

    def _disputed(self, courses: list[Course]) -> tuple[int, int, int] | None:
        """The cell with the most mass behind a second action, if there is one."""
        split, most = None, 0.0
        for level, votes in enumerate(self._votes(courses)):
            seconds = np.sort(votes, axis=1)[:, -2]
            if seconds[cell := int(seconds.argmax())] > most:
                split, most = (level, cell, int(votes[cell].argmax())), seconds[cell]
        return split

    def _offer(self, rules: list[Ints], climb: bool) -> None:
        """Keep a policy if it is the best so far, and then improve one rule at a time."""
        found = self._follow([rule[at.cells] for at, rule in zip(self._levels, rules, strict=True)])
        if found.risk > self._limit or found.gain <= self._enough:
            return
        self.best, self._rules = found, rules
        for number in range(len(rules) if climb or self._limit == 0 else 0):
            self._offer(self._improved(number), climb)

    def _improved(self, number: int) -> list[Ints]:
        """The best policy, with one rule replaced by the best answer to the others."""
        gains = self._gain
        for other, (level, rule) in enumerate(zip(self._levels, self._rules, strict=True)):
            taken = (rule[level.cells, None] == np.arange(level.card)) | (other == number)
            gains = np.where(taken[..., None], gains.reshape(*taken.shape, -1), 0.0)
        level = self._levels[number]
        table = np.zeros((math.prod(level.shape), level.card))
        np.add.at(table, level.cells, gains.reshape(len(level.cells), level.card, -1).sum(2))
        self.passes += len(self._levels)
        return [*self._rules[:number], table.argmax(1), *self._rules[number + 1 :]]


def _level(sums: Sums, decision: int, seen: tuple[int, ...]) -> _Level:
    place, shape = sums.axes.index(decision), sums.arises.shape
    before = dict(zip(sums.axes[:place], shape, strict=False))
    known = tuple(at for at in before if at in seen)
    own = [card if at in seen else 1 for at, card in before.items()]
    cells = np.broadcast_to(np.arange(math.prod(own)).reshape(own), shape[:place]).ravel()
    return _Level(shape[place], cells, known, tuple(before[at] for at in known))
