"""A *specialist* is a technique that sums one kind of logical model exactly, and no other.

Every portfolio loads this module, so a specialist's own are imported only when it begins.
"""

from abc import abstractmethod
from collections.abc import Generator

from procnet.core import costs
from procnet.core.attempt import EXCLUSIVE, Attempt, Bid
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.errors import InputError
from procnet.solvers.andor.bidding import LITERAL_BYTES, MOSTLY_LOGIC, most_literals, part_of_logic
from procnet.solvers.workspace import Workspace

Steps = Generator[SumBounds | None, None, SumBounds | None]
"""They return None if the model is not of their kind."""

_MOST_LITERALS = 300_000
_DEAR_SECONDS = 3.0
"""Cheaper tables are left to themselves."""


class Specialist(Attempt):
    method: str
    needs: str
    """The kind of model, in words for the user."""
    memory_part: float
    """Of the run's memory, under `auto`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self._is_chosen = workspace, workspace.options.method == self.method
        self._logic: float | None = None
        self._literals, self._is_over = 0.0, False
        self._steps: Steps | None = None

    @abstractmethod
    def steps(self, memory: float, budget: Budget) -> Steps: ...

    @abstractmethod
    def claim(self, budget: Budget) -> tuple[float, bool]:
        """Its weight, and whether it should have the machine if the model is mostly logic."""

    def bid(self, known: SumBounds, budget: Budget) -> Bid | None:
        workspace, whole = self.workspace, budget.whole
        if self._is_chosen and workspace.problem.joint:
            raise InputError(f"the method {self.method} gives no joint tables")
        if self._is_over or workspace.summing or workspace.problem.joint:
            return None
        if self._is_chosen:
            return EXCLUSIVE
        if workspace.price(budget) < min(whole.left, _DEAR_SECONDS):
            return None
        if self._logic is None:
            self._logic = part_of_logic(workspace.problem.graph)
            self._literals = most_literals(workspace.problem) if self._logic else 0.0
        memory = self._memory(budget)
        weight, goes_alone = self.claim(budget)
        if not weight or not 0 < self._literals < min(_MOST_LITERALS, memory / LITERAL_BYTES):
            return None
        if goes_alone and self._logic > MOSTLY_LOGIC:
            return EXCLUSIVE
        return Bid(weight, memory, narrows=False)

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        if self._steps is None:
            self._literals = most_literals(self.workspace.problem)
            if LITERAL_BYTES * self._literals > self._memory(budget):
                return SumBounds(stop="memory")
            self._steps = self.steps(self._memory(budget), budget)
            budget.charge(costs.SEARCH_LITERAL * self._literals)
        try:
            return next(self._steps)
        except StopIteration as end:
            bounds: SumBounds | None = end.value
        if bounds and bounds.stop:  # It starts again if the run is given more.
            self._steps = None
            return bounds
        if bounds is None and self._is_chosen:
            raise InputError(f"the method {self.method} needs {self.needs}")
        self._is_over = True
        return bounds and bounds._replace(notes={"method": self.method})

    def _memory(self, budget: Budget) -> float:
        return budget.whole.memory * (0.9 if self._is_chosen else self.memory_part)
