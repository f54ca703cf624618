"""The technique `draws`: a circuit's marginals from exact, independent worlds.

Where a count is easy only because logic removes the gates, their marginals can be far harder. But
worlds are as easy to draw as to count, and the gates follow from them. Every portfolio loads this
module, so the sampler is imported only when it begins.
"""

from collections.abc import Iterator
from contextlib import suppress

from procnet._native.jit import loading
from procnet.core.attempt import EXCLUSIVE, Attempt, Bid
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.core.risk import Risk
from procnet.errors import ImpossibleEvidence
from procnet.plan.simplify import is_mostly_rules
from procnet.solvers.workspace import Workspace

_WEIGHT, _MEMORY_PART = 7.0, 0.1
_TRIAL_PART, _MOST_ALONE = 0.03, 0.3
"""Of the run's time, with a confidence: to find out whether it applies, and then to draw."""


class ExactDraws(Attempt):
    def __init__(self, workspace: Workspace, risk: Risk) -> None:
        self._workspace, self._risk, problem = workspace, risk, workspace.problem
        suits = problem.downward and workspace.options.policy.logic > 0
        self._applies = suits and is_mostly_rules(problem.graph)
        self._steps: Iterator[SumBounds | None] | None = None
        self._has_drawn = False

    def bid(self, known: SumBounds, budget: Budget) -> Bid | None:
        workspace, whole = self._workspace, budget.whole
        if not self._applies or workspace.summing or workspace.price(budget) < whole.left:
            return None
        alone = (_MOST_ALONE if self._has_drawn else _TRIAL_PART) * whole.horizon
        if self._risk.allowed and budget.now < alone:
            return EXCLUSIVE
        return Bid(_WEIGHT, _MEMORY_PART * whole.memory, narrows=False)

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        if self._steps is None:
            with loading.excused():
                from procnet.solvers.sample.marginals import sampled_marginals

            memory = _MEMORY_PART * budget.whole.memory
            self._steps = sampled_marginals(self._workspace, self._risk, memory, budget)
        with suppress(StopIteration, ImpossibleEvidence):  # The others will prove that too.
            bounds = next(self._steps)
            self._has_drawn |= bounds is not None
            return bounds
        self._applies = False
        return None
