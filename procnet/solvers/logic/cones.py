"""The marginals of a circuit, a group of targets at a time.

Logic removes a variable that the others define only if nobody asks about it. So a circuit whose
count is easy may be hard with all its marginals, and easy again with those of any few gates, which
keep just their own cones. The count goes first. Then groups grow while tables solve them quickly,
and shrink when not. A target that is too dear by itself waits until the others are done.
"""

import math
from collections.abc import Generator, Iterator

import numpy as np

from procnet.arrays import Ints, spans, starts_of
from procnet.core.attempt import EXCLUSIVE, Attempt, Bid
from procnet.core.bounds import Estimate, SumBounds
from procnet.core.budget import Budget
from procnet.core.workers import TURN_SECONDS
from procnet.plan.simplify import is_mostly_rules
from procnet.solvers.exact.slices import Exact, Slicing
from procnet.solvers.planning import charged, simplified_by_logic, suits_logic
from procnet.solvers.workspace import Workspace

_FEWEST_TARGETS, _FIRST_GROUPS, _GROWTH = 16, 16, 1.5
_LOGIC_SECONDS, _SUM_SECONDS = 1.0, 0.15
"""The most that a group may take at first."""
_PATIENCE = 8
"""For the targets that had to wait, its sum may take so many times more."""
_SEARCH_GAIN = 1e3
"""The most that a short search takes off the price of a first order."""
_WEIGHT, _LATE_WEIGHT = 40.0, 4.0
"""While it may finish in time, and once it cannot."""
_DEAR_SECONDS = 1.0
"""Cheaper tables are left to themselves."""
_TRIAL_SECONDS, _MOST_ALONE = 0.15, 0.4
"""Where tables do not fit, it has the machine for so long, and then while it promises to finish
within this part of the run."""

_Solved = tuple[Ints, SumBounds]
_Lane = Iterator[_Solved | None]


class Cones(Attempt):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, reduced = workspace, workspace.problem
        self._problem = problem = workspace.reduction.original
        suits = reduced.downward and len(reduced.targets) >= _FEWEST_TARGETS
        suits = suits and workspace.options.policy.logic > 0 and is_mostly_rules(reduced.graph)
        self._unsolved = len(reduced.targets) if suits else 0
        self._starts = starts_of(problem.network.graph.cards[list(problem.targets)])
        self._marginals = np.full(self._starts[-1] if suits else 0, np.nan)
        self._lanes: list[_Lane] = []
        """The count, and then a part of the targets for each thread."""
        self._has_count = False

    def bid(self, known: SumBounds, budget: Budget) -> Bid | None:
        workspace, whole = self._workspace, budget.whole
        is_cheap = workspace.may_solve and workspace.price(budget) < _DEAR_SECONDS
        if not self._unsolved or workspace.summing or is_cheap:
            return None
        done = len(workspace.problem.targets) - self._unsolved
        to_come = budget.now * self._unsolved / (done + self._unsolved / 20)
        if workspace.price(budget) > whole.left:
            is_promising = self._has_count and budget.now + to_come < _MOST_ALONE * whole.horizon
            if budget.now < min(_TRIAL_SECONDS, whole.horizon / 20) or is_promising:
                return EXCLUSIVE
        return Bid(_LATE_WEIGHT if to_come > 2 * whole.left else _WEIGHT, math.inf, narrows=False)

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        def work(lane: _Lane) -> list[_Solved] | None:
            """None once the lane has ended."""
            end = budget.now + TURN_SECONDS
            for solved in lane:
                if solved or budget.stop or budget.now > end:
                    return [solved] if solved else []
            return None

        self._lanes = self._lanes or [self._count(budget)]
        running, news = self._lanes[: budget.workers.count], None
        for lane, results in zip(running, budget.workers.map(work, running), strict=True):
            self._lanes.remove(lane)
            self._lanes += [] if results is None else [lane]
            for solved in results or ():
                news = (news or SumBounds()).meet(self._taken_in(*solved, budget))
        if not self._lanes:
            self._unsolved = 0
        return news

    def _taken_in(self, group: Ints, bounds: SumBounds, budget: Budget) -> SumBounds:
        """Targets are known by their places among the problem's."""
        reduction = self._workspace.reduction
        if self._has_count:
            return reduction.select(self._with_group(group, bounds))
        waiting = np.flatnonzero(np.isin(self._problem.targets, reduction.problem.targets))
        # Threads would race for the clock of a run that must repeat.
        parts = np.array_split(waiting, 1 if budget.repeatable else budget.threads)
        size = len(waiting) / _FIRST_GROUPS
        self._lanes = [self._groups(part, size, budget) for part in parts]
        self._has_count = True
        return bounds._replace(exact=False, notes=None).widened(reduction.error)

    def _count(self, budget: Budget) -> _Lane:
        nobody = np.zeros(0, np.int64)
        if suits_logic(self._workspace.reduction, _LOGIC_SECONDS, budget.memory):
            bounds = yield from self._solve(nobody, _SUM_SECONDS, budget)
            yield bounds and (nobody, bounds)

    def _groups(self, waiting: Ints, size: float, budget: Budget) -> _Lane:
        later, allowed = waiting[:0], _SUM_SECONDS
        while len(waiting):
            group = waiting[: max(int(size), 1)]
            if bounds := (yield from self._solve(group, allowed, budget)):
                waiting, size = waiting[len(group) :], _GROWTH * len(group) + 1
                yield group, bounds
            elif len(group) == 1:
                waiting, later = waiting[1:], np.append(later, group)
            else:
                size = len(group) / 3
            if not len(waiting) and allowed < budget.whole.left:
                waiting, later, allowed = later, waiting, _PATIENCE * allowed

    def _solve(
        self, group: Ints, allowed: float, budget: Budget
    ) -> Generator[None, None, SumBounds | None]:
        """The exact answer for these targets alone, unless it is too dear or there is no world."""
        targets = tuple(self._problem.targets[place] for place in group.tolist())
        start = self._workspace.reduction._replace(original=self._problem._replace(targets=targets))
        smaller = yield from charged(simplified_by_logic(start, _LOGIC_SECONDS), budget)
        if smaller is None:
            return None
        reduction, search = smaller.planned(self._workspace.options.seed)
        if search.tree.seconds < _SEARCH_GAIN * allowed:
            search.run(allowed / 5)
        budget.charge(search.spent)
        slicing = Slicing(reduction.problem, search.tree)
        while slicing.program is None and slicing.seconds < allowed:
            budget.charge(slicing.advance(0.9 * budget.memory / budget.threads))
        if slicing.program is None:
            return None
        exact = Exact(slicing)
        while not ((bounds := exact.step(budget)) and bounds.exact):
            yield None
        return reduction.restore(bounds) if bounds.upper > -math.inf else None

    def _with_group(self, group: Ints, bounds: SumBounds) -> SumBounds:
        """A group's exact answer, as bounds on the whole problem."""
        assert bounds.estimate is not None
        places = spans(self._starts[group], np.diff(self._starts)[group])
        lower, upper = np.zeros_like(self._marginals), np.ones_like(self._marginals)
        lower[places], upper[places] = bounds.lower_marginals, bounds.upper_marginals
        self._marginals[places] = bounds.estimate.marginals
        self._unsolved -= len(group)
        if self._unsolved:
            return SumBounds(bounds.lower, bounds.upper, lower, upper)
        estimate = Estimate(bounds.estimate.log2, None, self._marginals)
        notes: dict[str, object] = {"method": "cones"}
        return SumBounds(bounds.lower, bounds.upper, lower, upper, estimate, True, notes=notes)
