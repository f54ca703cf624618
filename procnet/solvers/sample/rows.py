"""Independent rows from a posterior: exact where the tables fit, and otherwise with weights.

The variables that bear on the evidence come from a `Source`. The rest are barren, and follow
parents first at no cost in width, so a Bayesian network's prior is always exact.

Each block of rows has its own random numbers. So a seed gives the same rows on any number of
threads, and asking for more rows only adds to them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.options import Options
from procnet.errors import ImpossibleEvidence, InputError
from procnet.plan.hypergraph import prune_barren
from procnet.plan.problem import Problem
from procnet.solvers.reduction import is_plannable, reduce
from procnet.solvers.sample.choice import source_for
from procnet.solvers.sampling.ancestral import draw, recipe_of, room_for
from procnet.solvers.sampling.lanes import Worlds, fresh_counter
from procnet.solvers.sampling.proposal import widen

_BLOCK_STATES = 1 << 18


class DrawnBlock(NamedTuple):
    worlds: Worlds
    weights: Floats
    """In log2."""


class RowStream:
    """Making one builds its tables. It raises ImpossibleEvidence if they show that Z is 0."""

    def __init__(self, problem: Problem, options: Options, budget: Budget) -> None:
        if not is_plannable(problem, options.room(budget.memory), with_guide=True):
            raise InputError("there are too many tables to plan for: give it more memory")
        graph, observed = problem.graph, problem.observed
        self._seed, self._budget = options.seed, budget
        lanes = max(_BLOCK_STATES // (len(observed) + graph.cards.max(initial=1)), 16)
        self.dead_ends = 0
        tables, barren = prune_barren(graph, observed >= 0)
        reduction = reduce(problem._replace(targets=tuple(np.flatnonzero(~barren).tolist())))
        if reduction is None:
            raise ImpossibleEvidence
        self.source = source_for(reduction, options, budget)
        self.exact, self._lanes = self.source.exact, min(int(lanes), self.source.lanes)
        self._recipe = recipe_of(graph, observed, ~tables, barren)
        self._reduction = reduction

    def blocks(self, count: int) -> Iterator[DrawnBlock]:
        """So many rows in all. Only the time that goes on dead ends and dives is limited."""
        budget, number, wanted = self._budget, 0, count
        spare, lanes = max(budget.left, budget.horizon / 2), self._lanes
        while count:
            threads = min(budget.workers.count, math.ceil(count / lanes))
            start = budget.now
            try:
                blocks = budget.workers.map(self._block, range(number, number + threads))
            except TimeoutError:
                raise InputError(
                    f"only {wanted - count:,} of {wanted:,} rows were found in time: the"
                    " constraints are hard to meet. Allow more time, or list solutions with `solve`"
                ) from None
            budget.charge(2e-8 * blocks[0].worlds.shape[0] * lanes + 1e-4)
            number, dead = number + threads, sum(lanes - len(at.weights) for at in blocks)
            self.dead_ends += dead
            spare -= (budget.now - start) * dead / (lanes * threads)
            budget.pause()  # The reader may be slow.
            for worlds, weights in blocks:
                if taken := min(count, len(weights)):
                    count -= taken
                    yield DrawnBlock(worlds[:, :taken], weights[:taken])
            budget.resume()
            if count and dead and spare < 0:
                raise InputError(
                    f"only {wanted - count:,} of {wanted:,} rows were found in time, among"
                    f" {self.dead_ends:,} dead ends: the evidence and constraints may be"
                    " impossible, or need more time or memory"
                )

    def _block(self, number: int) -> DrawnBlock:
        rng = np.random.default_rng([self._seed, number])
        worlds, weights = self.source.draw(self._lanes, rng)
        if weights.min() == LOG_ZERO:
            worlds, weights = worlds.compress(weights > LOG_ZERO, 1), weights[weights > LOG_ZERO]
        cards = self._reduction.source.cards
        worlds = widen(worlds[: len(cards)], cards, self._reduction.alive)
        draw(self._recipe, room_for(self._recipe, worlds, fresh_counter(rng)), len(weights), False)
        return DrawnBlock(worlds, weights)
