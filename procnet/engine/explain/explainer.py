"""A problem whose targets are to be maximised, and all that has been found and proved so far."""

import math

import numpy as np

from procnet.arrays import Ints
from procnet.engine.explain.goal import original_states
from procnet.engine.explain.ranking import Ranking, Standing
from procnet.engine.explain.search import Search
from procnet.engine.inquiry import at_first_sight
from procnet.engine.reduced import Reduction, reduce
from procnet.errors import InputError
from procnet.plan.problem import Problem
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import Budget, Stop
from procnet.runtime.options import Options

_METHODS = ("auto", "exact", "minterms")


class Explainer:
    """A Solver, but for its `answer`. See `Ranking` for the `grain`."""

    def __init__(self, problem: Problem, top: int, options: Options, grain: float = 0.0) -> None:
        if options.method not in _METHODS:
            raise InputError(
                f"the method {options.method!r} cannot maximise: use {', '.join(_METHODS)}"
            )
        self.problem, self._options = problem, options
        self._ranking = Ranking(top, at_first_sight(problem._replace(targets=())).upper, grain)
        self._reduction: Reduction | None = None
        self._search: Search | None = None

    @property
    def standing(self) -> Standing:
        return self._ranking.standing

    @property
    def error(self) -> float:
        """How far simplification can have moved any weight."""
        return self._reduction.error if self._reduction else 0.0

    @property
    def notes(self) -> dict[str, object]:
        return {"method": self._search.method if self._search else "exact"}

    def states(self, standing: Standing) -> Ints:
        """The targets' states, with a row for each of the best."""
        if self._reduction is None or not standing.best:
            return np.zeros((0, len(self.problem.targets)), np.int64)
        return original_states(self._reduction, np.array([at.states for at in standing.best]))

    def step(self, budget: Budget) -> bool:
        before = self.standing
        if self._search is not None:
            self._search.step(budget)
        elif reduction := reduce(self.problem, keep_all=self._options.guide == 1):
            self._reduction = reduction
            self._ranking.allow(reduction.error)
            self._search = Search(reduction, self._ranking, self._options)
        else:
            self._ranking.bound_all(NOTHING)
        after = self.standing
        return (before.best, before.upper, before.proved) != (after.best, after.upper, after.proved)

    def verdict(self, tol: float) -> Stop | None:
        """Within `tol`, nothing left out beats the last, and each weight is that narrow."""
        standing, slack = self.standing, math.log2(1 + tol)
        if standing.exact:
            return "exact"
        best = standing.best
        if (
            len(best) == self._ranking.top
            and standing.rival - best[-1].weight.lower <= slack
            and all(at.weight.upper - at.weight.lower <= slack for at in best)
        ):
            return "tolerance"
        return "memory" if self._search and self._search.stalled else None
