"""The technique `covering`: each of a few long clauses must be satisfied by one of many parts.

Tables need a bit for every clause beside a part's own variables. But a part can mostly satisfy only
a few sets of the clauses, and then it is far quicker to list those, and to sum over their unions.
"""

from procnet._native.jit import loading
from procnet.core.budget import Budget
from procnet.solvers.specialist import Specialist, Steps

_WEIGHT, _MOST_ALONE = 20.0, 0.1
"""The second is a part of the run's time."""


class Covering(Specialist):
    method, needs = "covering", "many small parts that only a few long clauses tie together"
    memory_part = 0.25

    def claim(self, budget: Budget) -> tuple[float, bool]:
        return _WEIGHT, budget.now < _MOST_ALONE * budget.whole.horizon

    def steps(self, memory: float, budget: Budget) -> Steps:
        with loading.excused():
            from procnet.solvers.covering.sums import covered_sum

        return covered_sum(self.workspace.problem, memory, budget)
