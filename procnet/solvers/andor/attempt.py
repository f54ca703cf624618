"""The method `andor`: simplify, find a heavy world to begin from, and search.

The search hands narrow components to tables, which it makes from its clauses. Large tables make
too many clauses for that, so there the whole problem goes to its own tables once they are quicker.
"""

import math

from procnet.core import costs
from procnet.core.attempt import Attempt
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.options import Options
from procnet.plan.problem import Problem
from procnet.solvers.andor.bidding import LITERAL_BYTES, most_literals
from procnet.solvers.andor.counter import NO_COUNTS, ModelCounter, uses_tables
from procnet.solvers.exact.slices import Exact, Slicing
from procnet.solvers.explain.goal import Goal
from procnet.solvers.explain.local_search import LocalSearch
from procnet.solvers.explain.potentials import potentials_of
from procnet.solvers.explain.ranking import Ranking
from procnet.solvers.planning import Planning, planning
from procnet.solvers.reduction import Planned

_LONG_RUN = 60.0
"""A longer run gives logic no more time."""
_TABLE_CLIMBING, _CLIMBING_PART = 1e-4, 0.03
"""The most seconds for finding a heavy world: for each table, and as a part of the run."""
_BLOCK_BYTES, _MANY_LITERALS = 1 << 22, 20_000


class AndOr(Attempt):
    def __init__(self, problem: Problem, options: Options) -> None:
        self._problem, self._options = problem, options
        self._planning: Planning | None = None
        self._planned: Planned | None = None
        self._climber: LocalSearch | None = None
        self._ranking, self._climbed = Ranking(1, math.inf), 0.0
        self._counter: ModelCounter | None = None
        self._exact: Exact | None = None
        self._literals = self._searched = 0.0
        self._counts = NO_COUNTS

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        if (planned := self._planned) is None:
            return self._plan(budget)
        if self._exact or self._hands_over(planned, budget):
            return self._eliminate(planned, budget)
        if self._counter is None:
            problem, options = planned.reduction.problem, self._options
            if LITERAL_BYTES * self._literals > options.room(budget.memory):
                return SumBounds(stop="memory", notes=NO_COUNTS)
            climbing = min(
                _TABLE_CLIMBING * problem.graph.table_count, _CLIMBING_PART * budget.left
            )
            if self._climbed < min(climbing, planned.seconds - 1e-4):
                self._climb(planned, budget)
                return None
            best, self._climber = self._ranking.standing.best, None
            world = best[0].states if best else None
            self._counter = ModelCounter(problem, options, budget.memory, world, is_alone=True)
        start, bounds = budget.now, self._counter.step(budget)
        self._searched += budget.now - start
        self._counts = (bounds and bounds.notes) or self._counts
        return bounds and planned.reduction.restore(bounds)

    def _hands_over(self, planned: Planned, budget: Budget) -> bool:
        """Whether the search, with its setting up, has taken longer than tables would."""
        options, search = self._options, planned.search
        if self._literals < _MANY_LITERALS or not uses_tables(options):
            return False
        waited, before = self._searched + costs.SEARCH_LITERAL * self._literals, search.spent
        search.run(waited / 4)
        budget.charge(search.spent - before)
        return Slicing(planned.reduction.problem, search.tree).seconds < waited

    def _eliminate(self, planned: Planned, budget: Budget) -> SumBounds | None:
        self._counter = None
        self._exact = self._exact or Exact(Slicing(planned.reduction.problem, planned.search.tree))
        bounds = planned.reduction.restore(self._exact.step(budget) or SumBounds())
        return bounds._replace(notes=self._counts | {"tables": 1})

    def _plan(self, budget: Budget) -> SumBounds | None:
        options, room = self._options, self._options.room(budget.memory)
        seconds = options.policy.logic * min(budget.left, _LONG_RUN)
        steps = self._planning or planning(self._problem, options, None, seconds, room)
        self._planning = None  # One that fails must not pass for finished.
        try:
            step = next(steps)
        except StopIteration as end:
            self._planned = end.value
            self._literals = most_literals(end.value.reduction.problem) if end.value else 0.0
            refuted = SumBounds(LOG_ZERO, LOG_ZERO, exact=True, notes=NO_COUNTS)
            return refuted if end.value is None else SumBounds(notes=NO_COUNTS)
        self._planning = steps
        if isinstance(step, SumBounds):
            return step._replace(notes=NO_COUNTS)
        budget.charge(step)
        return None

    def _climb(self, planned: Planned, budget: Budget) -> None:
        """A depth-first search's lower bound stays near the world that it begins at."""
        graph, start = planned.reduction.problem.graph, budget.now
        if self._climber is None:
            goal = Goal(graph, planned.search.hypergraph, graph.cards > 1)
            self._climber = LocalSearch(
                goal, potentials_of(graph), self._ranking, self._options.seed
            )
        self._climber.step(_BLOCK_BYTES, budget)
        self._climbed += budget.now - start
