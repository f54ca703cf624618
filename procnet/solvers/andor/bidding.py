"""When AND/OR search takes part in `auto`.

Every portfolio loads this module, so the search itself is imported only when it begins.
"""

from typing import TYPE_CHECKING

import numpy as np

from procnet._native.jit import loading
from procnet.core import costs
from procnet.core.attempt import EXCLUSIVE, Attempt, Bid
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.model.factor_graph import FactorGraph
from procnet.solvers.reduction import Reduced
from procnet.solvers.workspace import Workspace

if TYPE_CHECKING:
    from procnet.solvers.andor.counter import ModelCounter

LITERAL_BYTES = 150
"""What it takes to set up a search, for each variable of each entry that is not 1."""
MOSTLY_LOGIC = 0.8
"""Where so many of the tables are constraints, it takes turns with the search for a tree."""
_LEADING_WEIGHT, _TRIAL_WEIGHT, _LEAST_WEIGHT = 30.0, 3.0, 0.25
_TRIAL = 0.08
"""On another model it has a trial, for this part of the time by the part that is constraints."""
_HEAD_START, _DEAR_SECONDS = 0.15, 100.0
"""Where the first tree is so dear, the search begins with so many seconds."""
_CLOSING, _LOOKED_AT = 0.9, 256
_MOST_ALONE = 0.1
"""Of the run's time."""
_LOGIC_MEMORY, _OTHER_MEMORY, _MOST_BYTES = 0.4, 0.1, 1 << 31


class Counting(Attempt):
    """A search has no price beforehand, so it is given time by how much logic there is."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._counter: ModelCounter | None = None
        self._logic: float | None = None
        self._literals = self._memory = 0.0

    def bid(self, known: SumBounds, budget: Budget) -> Bid | None:
        workspace, policy = self._workspace, self._workspace.options.policy
        if workspace.summing or (price := workspace.price(budget)) < policy.prompt:
            self._counter = None
            return None
        if self._logic is None:
            self._logic = part_of_logic(workspace.problem.graph)
            self._literals = most_literals(workspace.problem) if self._logic else 0.0
        is_logic, whole = self._logic > MOSTLY_LOGIC, budget.whole
        part = _LOGIC_MEMORY if is_logic else _OTHER_MEMORY
        memory = self._memory = min(part * whole.memory, _MOST_BYTES)
        if not self._logic or LITERAL_BYTES * self._literals > memory / 2:
            return None
        if is_logic and budget.now < self._owed(price, whole.horizon):
            return EXCLUSIVE
        trial = whole.horizon * (1 if is_logic else _TRIAL * self._logic)
        if price * policy.margin < whole.left or costs.SEARCH_LITERAL * self._literals > trial / 3:
            return None
        may_finish = self._counter and self._counter.seconds_left < whole.left
        # Where marginals have begun to close without it, it is one technique among the others.
        if may_finish or (is_logic and _typical_width(known) > _CLOSING):
            return Bid(_LEADING_WEIGHT, memory, narrows=False)
        if budget.now < trial:
            return Bid(_TRIAL_WEIGHT, memory, narrows=False)
        return Bid(_LEAST_WEIGHT, memory)

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        if self._counter is None:
            with loading.excused():
                from procnet.solvers.andor import counter

            problem, world = self._workspace.problem, self._workspace.world
            options = self._workspace.options._replace(propagation="arc", caching=True)
            self._counter = counter.ModelCounter(problem, options, self._memory, world)
            budget.charge(costs.SEARCH_LITERAL * self._literals)
        if (bounds := self._counter.step(budget)) is None:
            return None
        return bounds._replace(notes={"method": "andor"} if bounds.exact else None)

    def _owed(self, price: float, horizon: float) -> float:
        """The seconds that it should have had to itself by now, beside the search for a tree."""
        searched = self._workspace.search_seconds
        owed = searched + _HEAD_START if price > _DEAR_SECONDS else searched / 2
        return min(owed, price / 4, _MOST_ALONE * horizon)


def _typical_width(known: SumBounds) -> float:
    """Of the marginals' intervals, or 1 if there are none."""
    if known.lower_marginals is None or known.upper_marginals is None:
        return 1.0
    some = slice(None, None, len(known.lower_marginals) // _LOOKED_AT + 1)
    widths = known.upper_marginals[some] - known.lower_marginals[some]
    return float(np.median(widths)) if len(widths) else 1.0


def part_of_logic(graph: FactorGraph) -> float:
    """Of the tables on several variables, the part that only rule out. Other zeros count little."""
    zeros, starts, links = graph.zeros, graph.table_starts[:-1], np.diff(graph.scope_starts) > 1
    if not zeros.any() or not links.any():
        return 0.0
    least = np.minimum.reduceat(np.where(zeros, np.inf, graph.values), starts)
    is_flat = least == np.maximum.reduceat(graph.values, starts)
    return float(np.maximum(is_flat, 0.05 * np.logical_or.reduceat(zeros, starts))[links].mean())


def most_literals(problem: Reduced) -> float:
    """The most that the problem's clauses can have."""
    graph, starts = problem.graph, problem.graph.table_starts
    peaks = np.maximum.reduceat(graph.values, starts[:-1]).repeat(np.diff(starts))
    entries = np.add.reduceat(graph.values != peaks, starts[:-1], dtype=np.int64)
    cards = graph.cards[problem.targets if problem.joint else []].astype(np.float64)
    return float(entries @ np.diff(graph.scope_starts) + 2 * cards.prod() * cards.sum())
