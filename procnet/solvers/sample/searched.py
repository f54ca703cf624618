"""Sources for a model that is mostly logic: the trace of a search, and dives."""

import threading
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats
from procnet.core import costs
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.options import Options
from procnet.errors import ImpossibleEvidence
from procnet.solvers.andor.bidding import most_literals
from procnet.solvers.andor.counter import ModelCounter
from procnet.solvers.andor.dives import Dive, Diver, first_chances
from procnet.solvers.andor.formula import formula_of
from procnet.solvers.andor.layout import layout_of, new_solver
from procnet.solvers.andor.tree import branching
from procnet.solvers.reduction import Reduced
from procnet.solvers.sample.guided import MOST_LANES
from procnet.solvers.sampling.lanes import Worlds, fresh_counter

_MEMORY_PART = 0.75
_TUNING_PART, _MOST_ROUNDS, _ROUND_DIVES = 0.25, 40, 50
_HEAVY, _FADING, _PRIOR = 0.9, 0.9, 4.0
"""In tuning, no dive counts for more than this quantile, and a round for so much of the next. The
first chances count as so many dives."""
_EVEN = 0.5
"""Once the mean weight is this part of the largest, more tuning would only add noise."""
_OVERTIME = 0.25
"""Dives may take this part of the time, even if their preparation has left less."""


class Traced(NamedTuple):
    counter: ModelCounter
    log2: float
    exact: bool = True
    lanes: int = MOST_LANES

    def effective(self, rows: float) -> float:
        return rows

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Worlds, Floats]:
        return self.counter.draw(count, fresh_counter(rng)), np.full(count, self.log2)


def traced(problem: Reduced, options: Options, seconds: float, budget: Budget) -> Traced | None:
    """None unless the search ends in so many seconds. It goes by prices, so that it repeats."""
    setting_up = costs.SEARCH_LITERAL * most_literals(problem)
    if setting_up > seconds / 3:
        return None
    end, priced = budget.now + seconds, Budget(None, None, budget.memory, 1)
    options = options._replace(propagation="arc", caching=True, threads=1)
    counter = ModelCounter(problem, options, _MEMORY_PART * budget.memory, traces=True)
    budget.charge(setting_up)
    while budget.now < end and not budget.stop:
        start = priced.now
        bounds = counter.step(priced)
        budget.charge(priced.now - start)
        if bounds and bounds.upper == LOG_ZERO:
            raise ImpossibleEvidence
        if bounds and (bounds.exact or bounds.stop):
            return Traced(counter, bounds.lower) if bounds.exact else None
    return None


class Dived:
    """Each thread has a diver. A draw that goes on past the time raises TimeoutError."""

    exact, lanes = False, 1

    def __init__(self, problem: Reduced, options: Options, budget: Budget) -> None:
        formula = formula_of(problem.graph, problem.targets)
        order, priority, _ = branching(formula, True, options.seed)
        self._layout = layout_of(formula.renumbered(order), priority, order[:0], "arc")
        self._cards, self._budget = problem.graph.cards, budget
        self._chances = _guarded(first_chances(self._layout))
        self._own = threading.local()
        self._end = budget.now + max(budget.left, _OVERTIME * budget.horizon)
        with suppress(TimeoutError):
            self._tune(np.random.default_rng(options.seed))

    def effective(self, rows: float) -> float:
        return rows

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Worlds, Floats]:
        dives = _stacked([self._dive(rng) for _ in range(count)])
        return self._layout.formula.worlds(self._cards, dives.truths), self._weights(dives)

    def _tune(self, rng: np.random.Generator) -> None:
        """Move each chance towards what the heavier dives chose: the cross-entropy method."""
        budget, first = self._budget, self._chances
        end = budget.now + _TUNING_PART * (self._end - budget.now)
        true, either = np.zeros((2, len(first)))
        for _ in range(_MOST_ROUNDS):
            rows: list[Dive] = []
            while len(rows) < _ROUND_DIVES:
                if budget.now > end:
                    return
                rows.append(self._dive(rng))
            dives = _stacked(rows)
            logs = self._weights(dives)
            if np.exp2(logs - logs.max()).mean() > _EVEN:
                return
            weights = np.exp2(np.minimum(logs - np.quantile(logs, _HEAVY), 0.0))
            true = _FADING * true + weights @ (dives.chose & dives.truths)
            either = _FADING * either + weights @ dives.chose
            self._chances = _guarded((true + _PRIOR * first) / (either + _PRIOR))

    def _weights(self, dives: Dive) -> Floats:
        chances = np.where(dives.truths, self._chances, 1 - self._chances)
        drawn: Floats = (dives.chose * np.log2(chances)).sum(axis=1)
        return self._layout.formula.weigh(dives.truths) - drawn

    def _dive(self, rng: np.random.Generator) -> Dive:
        budget = self._budget
        if not hasattr(self._own, "diver"):
            if (solver := new_solver(self._layout)) is None:
                raise ImpossibleEvidence
            self._own.diver = Diver(self._layout, solver, budget.memory / 4 / budget.threads)
        diver: Diver = self._own.diver
        diver.begin(rng.random(len(self._chances)) < self._chances)
        while budget.now < self._end:
            price, dive = diver.advance()
            budget.charge(price / budget.threads)
            if dive is not None:
                return dive
        raise TimeoutError


def _guarded(chances: Floats) -> Floats:
    """A constraint can make the unlikelier value the better, so every other dive may try one."""
    least = 0.5 / (len(chances) + 1)
    return chances.clip(least, 1 - least)


def _stacked(dives: list[Dive]) -> Dive:
    """With a row for each."""
    return Dive(*map(np.array, zip(*dives, strict=True)))
