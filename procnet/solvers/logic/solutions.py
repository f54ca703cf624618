"""Finding a solution, or proving that there is none.

The SAT solver takes turns with a walk and, on a small formula, with a search that looks ahead.
"""

import math
from collections.abc import Generator

import numpy as np

from procnet._native.jit import loading
from procnet._native.sat import SatSolver
from procnet.arrays import Flags, Ints
from procnet.core import costs
from procnet.core.workers import TURN_SECONDS
from procnet.model.factor_graph import FactorGraph
from procnet.solvers.logic.encoding import Clauses, encode
from procnet.solvers.logic.walk import RandomWalk

EASY_CONFLICTS = 2000
_LOOKS_AT_ONCE = 4_000_000
_WALKING_TURNS, _LATER = 30, 4
"""After so many turns, only one in a few includes a walk."""


class SolutionFinder:
    """Each search yields the prices of its steps, and returns None if there is no solution."""

    def __init__(self, clauses: Clauses, variables: int, rng: np.random.Generator) -> None:
        self.solver = SatSolver(variables, np.unique(clauses.variables >> 1))
        self._clauses, self._loading, self._rng = clauses, self.solver.load(*clauses), rng

    @property
    def _suits_looking_ahead(self) -> bool:
        lengths = np.diff(self._clauses.starts)
        short = np.count_nonzero((lengths > 2) & (lengths <= 7))
        return bool(len(self.solver.variables) < 1000 and 2 * short > len(lengths))

    def find(self, aim: Flags) -> Generator[float, None, Flags | None]:
        """One that is near the `aim`, unless it is hard to find any."""
        yield from self._loading
        solver, walk, descent, turns = self.solver, None, None, 0
        solver.prefer(aim)
        while (found := solver.solve()) is None:
            yield (price := solver.bill())
            turns += 1
            if 1 < turns < _WALKING_TURNS or not turns % _LATER:
                walk = walk or RandomWalk(self._clauses, aim)
                walk.go_on(_LOOKS_AT_ONCE, self._rng)
                yield costs.CLAUSE_LOOK * _LOOKS_AT_ONCE
                if walk.solution is not None:
                    return walk.solution
            if solver.conflicts > EASY_CONFLICTS and self._suits_looking_ahead:
                with loading.excused():
                    from procnet.solvers.andor.descent import Descent

                descent = descent or Descent(self._clauses, aim)
                for _ in range(math.ceil(price / TURN_SECONDS)):
                    descent.go_on(TURN_SECONDS)
                    yield TURN_SECONDS
                    if descent.is_refuted or descent.solution is not None:
                        return descent.solution
        solution = solver.solution(aim) if found else None
        yield solver.bill()
        return solution


class WorldFinder:
    """The same for the worlds of a graph that have any weight."""

    def __init__(self, graph: FactorGraph, rng: np.random.Generator) -> None:
        self._cards, self._encoding = graph.cards, encode(graph)
        self._finder = SolutionFinder(self._encoding.clauses, self._encoding.variables, rng)

    def find(self, aim: Ints) -> Generator[float, None, Ints | None]:
        solution = yield from self._finder.find(self._encoding.truths(self._cards, aim))
        return None if solution is None else self._encoding.world(self._cards, solution)
