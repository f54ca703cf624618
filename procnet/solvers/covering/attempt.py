"""The technique `covering`: each of a few long clauses must be satisfied by one of many parts.

Tables need a bit for every clause beside a part's own variables. But a part can mostly satisfy only
a few sets of the clauses, and then it is far quicker to list those, and to sum over their unions.
Every portfolio loads this module, so the rest is imported only when it begins.
"""

from collections.abc import Generator

from procnet._native.jit import loading
from procnet.core import costs
from procnet.core.attempt import EXCLUSIVE, Attempt, Bid
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.errors import InputError
from procnet.solvers.andor.bidding import LITERAL_BYTES, MOSTLY_LOGIC, most_literals, part_of_logic
from procnet.solvers.workspace import Workspace

_WEIGHT, _MOST_LITERALS = 40.0, 100_000
_MEMORY_PART, _MOST_BYTES = 0.25, 1 << 30
_DEAR_SECONDS = 3.0
"""Cheaper tables are left to themselves."""
_MOST_ALONE = 0.1
"""Of the run's time, on a model that is mostly logic."""
_UNSUITED = "the method covering needs many small parts that only a few long clauses tie together"


class Covering(Attempt):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._is_over = workspace, False
        self._logic: float | None = None
        self._literals = 0.0
        self._steps: Generator[None, None, SumBounds | None] | None = None

    def bid(self, known: SumBounds, budget: Budget) -> Bid | None:
        workspace, whole = self._workspace, budget.whole
        is_alone = workspace.options.method == "covering"
        if is_alone and workspace.problem.joint:
            raise InputError("the method covering gives no joint tables")
        if is_alone:
            return None if self._is_over else EXCLUSIVE
        if self._is_over or workspace.summing or workspace.problem.joint:
            return None
        if workspace.price(budget) < min(whole.left, _DEAR_SECONDS):
            return None
        if self._logic is None:
            self._logic = part_of_logic(workspace.problem.graph)
            self._literals = most_literals(workspace.problem) if self._logic else 0.0
        memory = min(_MEMORY_PART * whole.memory, _MOST_BYTES)
        if not 0 < self._literals < min(_MOST_LITERALS, memory / LITERAL_BYTES):
            return None
        if self._logic > MOSTLY_LOGIC and budget.now < _MOST_ALONE * whole.horizon:
            return EXCLUSIVE
        return Bid(_WEIGHT, memory, parallel=False, narrows=False)

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        if self._steps is None:
            self._literals = most_literals(self._workspace.problem)
            if LITERAL_BYTES * self._literals > budget.memory:
                return SumBounds(stop="memory")
            with loading.excused():
                from procnet.solvers.covering.sums import covered_sum

            self._steps = covered_sum(self._workspace.problem, budget)
            budget.charge(costs.SEARCH_LITERAL * self._literals)
        try:
            next(self._steps)
        except StopIteration as end:
            bounds: SumBounds | None = end.value
            if bounds and bounds.stop:  # It starts again if the run is given more.
                self._steps = None
                return bounds
            if bounds is None and self._workspace.options.method == "covering":
                raise InputError(_UNSUITED) from None
            self._is_over = True
            return bounds and bounds._replace(notes={"method": "covering"})
        return None
