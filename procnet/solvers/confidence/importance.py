"""The technique `importance`: intervals on Z and the marginals from weights with a known maximum.

Likelihood weighting is the first proposal. Ever larger guides then take over the variables that
bear on the evidence, while they are worth their price: the intervals depend on how many worlds can
be drawn, over how far the largest possible weight is above Z. No world counts until that is chosen.
"""

import math

import numpy as np

from procnet.arrays import Ints
from procnet.core.attempt import Bid
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.options import Options
from procnet.core.risk import Risk
from procnet.plan.hypergraph import prune_barren
from procnet.plan.order import min_fill
from procnet.plan.problem import Problem
from procnet.solvers.confidence.bidding import Reports, claim
from procnet.solvers.graphs import IMPOSSIBLE, is_moderate
from procnet.solvers.reduction import Reduction, reduce
from procnet.solvers.sampling.ancestral import LaneRoom, draw, recipe_of
from procnet.solvers.sampling.proposal import Proposal, all_buckets, whole_hypergraph, widen
from procnet.solvers.sampling.samplers import Weighting
from procnet.solvers.sampling.tally import WeightTally, count
from procnet.tables.guide import rough_price

_FIRST_LIMIT, _GROWTH, _PASSES, _PASS_PRICE = 256.0, 8, 4, 30
"""A guide with so many passes takes about so many times the rough price of its first."""
_GUIDE_PART, _GUIDE_BYTES = 0.05, 1 << 25
_MOST_TABLES = 20_000
"""No guide on a larger model comes near enough to its Z."""
_TRIAL_SECONDS, _HOPELESS_BITS = 0.05, 40.0


class Importance(Weighting):
    def __init__(self, problem: Problem, options: Options, risk: Risk) -> None:
        super().__init__(problem, options, risk)
        graph = problem.network.graph
        self._memory = _GUIDE_BYTES + 100 * len(graph.values) + 4096 * min(len(graph.cards), 4096)
        self._core: Reduction | None = None
        self._proposal: Proposal | None = None
        self._candidate: Proposal | None = None
        self._limit, self._reports = _FIRST_LIMIT, Reports()
        """The size of the next guide to try, or 0 once the proposal is chosen."""
        self._mass_rate = self._effective_rate = math.inf
        """For each second: the sum of weights over their maximum, and the effective samples."""

    def bid(self, known: SumBounds, budget: Budget) -> Bid | None:
        if not (self._risk.allowed and self._mass_rate):
            return None
        seconds = self._seconds + budget.threads * max(budget.left, 0.0) + 1e-9
        width = 30 / (self._mass_rate * seconds) + 7 / math.sqrt(self._effective_rate * seconds)
        weight = claim(known, width, 3 * width if width < 3 else math.inf)
        return Bid(weight, self._memory, narrows=False) if weight else None

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        if not self._threads:
            if not is_moderate(self._problem.graph):
                self._mass_rate = 0.0
                return None
            budget.charge(1e-3 + 2e-7 * len(self._problem.network.graph.values))
            return self._prepare(budget, budget.whole.memory / 4)
        if self._limit:
            return self._try_guides(budget)
        price = self._price * self._turn(budget.workers, 1 << 62)
        self._seconds += price
        budget.charge(price / min(budget.workers.count, len(self._threads)))
        if not self._reports.is_due(self._samples, budget.left):
            return None
        totals = self._totals()
        if self._seconds > min(_TRIAL_SECONDS + budget.horizon / 100, 1.0) or totals.peak < -99:
            self._mass_rate = max(2.0**totals.peak * totals.mass, 1e-30) / self._seconds
            self._effective_rate = max(totals.mass**2, 1) / max(totals.squares, 1) / self._seconds
        return self._report(totals)._replace(notes=None)

    def _try_guides(self, budget: Budget) -> SumBounds | None:
        candidate, core = self._candidate, self._core
        if core is None:
            return self._find_core(budget)
        graph = core.problem.graph
        if candidate is None:
            buckets = all_buckets(whole_hypergraph(graph), self._order, self._limit)
            seconds, memory = rough_price(buckets)
            budget.charge(5e-6 * graph.table_count)
            dear = _PASS_PRICE * seconds > _GUIDE_PART * budget.left or memory > _GUIDE_BYTES
            if dear and (self._limit > _FIRST_LIMIT or memory > _GUIDE_BYTES):
                self._limit = 0.0
            else:
                self._candidate = Proposal(graph, buckets, 1, _PASSES, self._causal)
        elif candidate.build(budget):
            if candidate.impossible:
                return IMPOSSIBLE
            self._judge(candidate, core)
        return None

    def _find_core(self, budget: Budget) -> SumBounds | None:
        """The part of the model that bears on the evidence. The rest follows parents first."""
        problem = self._problem
        graph, observed = problem.graph, problem.observed
        tables, barren = prune_barren(graph, observed >= 0)
        if not 0 < tables.sum() <= _MOST_TABLES:
            self._limit = 0.0
            return None
        budget.charge(2e-5 * int(tables.sum()))
        core = reduce(
            Problem(problem.network, problem.evidence, tuple(np.flatnonzero(~barren).tolist()))
        )
        if core is None:
            return IMPOSSIBLE
        needed, unasked = prune_barren(graph, problem.wanted | (observed >= 0))
        self._rest = recipe_of(graph, observed, needed & ~tables, barren & ~unasked)
        order, none = core.causal_order(), np.zeros(len(graph.cards), np.int64)
        self._core, self._causal = core, order is not None
        self._order: Ints = (
            min_fill(whole_hypergraph(core.problem.graph), none) if order is None else order
        )
        return None

    def _judge(self, candidate: Proposal, core: Reduction) -> None:
        """Take a guide if it is the best yet. Go on only while there may be much more to gain."""
        bound, price = candidate.guide.bound, candidate.seconds + self._rest.seconds + 2e-8
        trial = candidate.draw(self._lanes, self._threads[0][0].counter)[1]
        slack = bound - float(np.logaddexp2.reduce(trial)) + math.log2(self._lanes)
        if bound + math.log2(price) < self._scale + math.log2(self._price):
            self._proposal, self._scale, self._price = candidate, bound, price
            self._error = core.error + candidate.guide.error
        is_done = candidate.exact or not 3 < slack < _HOPELESS_BITS
        self._candidate, self._limit = None, 0.0 if is_done else self._limit * _GROWTH

    def _draw(self, room: LaneRoom, tally: WeightTally, worlds: int) -> None:
        if self._proposal is None or self._core is None:
            return super()._draw(room, tally, worlds)
        for first in range(0, worlds, self._lanes):
            drawn, weights = self._proposal.draw(min(self._lanes, worlds - first), room.counter)
            is_alive = weights > LOG_ZERO
            if alive := int(is_alive.sum()):
                drawn = drawn if alive == len(weights) else drawn[:, is_alive]
                room.worlds[:, :alive] = widen(drawn, self._core.source.cards, self._core.alive)
                draw(self._rest, room, alive, False)
                room.weights[:alive] = np.minimum(weights[is_alive] - self._scale, 0.0)
                count(self._marginals, room, tally, alive)
        return None

    def _doubt(self, effective: float, leverage: float) -> str | None:
        """Worlds that no sample has met could hold much, unless the weights near their maximum."""
        if self._mass_rate * self._seconds < 50 or effective < 50 or self._mass_rate == math.inf:
            return "a few samples hold most of the weight, so the estimate may be far off"
        return None
