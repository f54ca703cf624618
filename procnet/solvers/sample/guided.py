"""What rows are drawn from: exact tables, a shortlist of worlds, or the largest guide that fits.

Every size is chosen by prices, so that a seed gives the same rows whatever the machine's mood.
"""

import math
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from procnet.arrays import Floats, Ints
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.options import Options
from procnet.model.factor_graph import FactorGraph
from procnet.plan.buckets import Buckets
from procnet.plan.hypergraph import flagged
from procnet.plan.search import OrderSearch
from procnet.solvers.guided.cost_shifting import LATER_PASS, largest_buckets
from procnet.solvers.sample.top_worlds import TopWorlds, widest_wave
from procnet.solvers.sampling.lanes import Worlds, fresh_counter
from procnet.solvers.sampling.proposal import SMALLEST, Proposal, all_buckets, whole_hypergraph
from procnet.tables.guide import rough_price

MOST_LANES = 4096
_PASSES, _CAUSAL_PASSES = 4, 12
_PRICE_SHARE, _MEMORY_SHARE = 0.2, 0.75
"""For the guide. The rest of the time is for a slow machine, and for dead ends."""
_CAUSAL_SHARE, _CAUSAL_MEMORY = 0.25, 0.3
"""Of the time, for the last wave on the causal order, and of the guides' memory, for each there."""
_FIRST_SECONDS, _GROWTH, _NARROWEST = 0.02, 4, 64
_GOAL, _TRUSTED, _USEFUL, _HOPELESS = 0.01, 0.05, 0.5, 0.999
"""Shares of Z that a shortlist may leave out."""
_TRIAL_ROWS, _TRIAL_SHARE, _FEWEST_FOUND = 256, 0.02, 30
_SEARCH_GAIN = 100


class Source(Protocol):
    """Of the worlds of one graph. Several threads may draw at once."""

    @property
    def exact(self) -> bool: ...

    @property
    def lanes(self) -> int:
        """The most worlds that should be asked for at once."""

    def effective(self, rows: float) -> float:
        """What rows are worth, given what their weights say."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Worlds, Floats]:
        """Independent worlds, and log2 weights whose mean is Z. A dead end has no weight."""


class Guided(NamedTuple):
    """With a shortlist, the guide is drawn from only for the worlds that are not on it."""

    proposal: Proposal
    top_worlds: TopWorlds | None = None

    @property
    def exact(self) -> bool:
        return self.proposal.exact if self.top_worlds is None else self.top_worlds.is_whole

    @property
    def lanes(self) -> int:
        return MOST_LANES

    @property
    def impossible(self) -> bool:
        empty = (
            self.top_worlds is not None and self.top_worlds.is_whole and not self.top_worlds.size
        )
        return empty or self.proposal.impossible

    @property
    def unlisted(self) -> float:
        """The most of Z that only the guide can reach."""
        return 1.0 if self.top_worlds is None else self.top_worlds.unlisted

    def effective(self, rows: float) -> float:
        """The rows may all miss what is unlisted."""
        return rows / (1 + rows * self.top_worlds.unlisted**2) if self.top_worlds else rows

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Worlds, Floats]:
        if (top_worlds := self.top_worlds) is None:
            return self.proposal.draw(count, fresh_counter(rng))
        worlds, unlisted = top_worlds.draw(rng.random(count)), top_worlds.unlisted
        weights = np.full(count, top_worlds.mass - math.log2(1 - unlisted))
        if len(lanes := np.flatnonzero(rng.random(count) < unlisted)):
            others, logs = self.proposal.draw(len(lanes), fresh_counter(rng))
            worlds[:, lanes] = others
            weights[lanes] = np.where(
                top_worlds.holds(others), LOG_ZERO, logs - math.log2(unlisted)
            )
        return worlds, weights


class GuideChoice:
    """The choice among guides. No variable of the graph may have been summed out."""

    def __init__(
        self, graph: FactorGraph, causal_order: Ints | None, options: Options, budget: Budget
    ) -> None:
        self._graph, self._causal_order, self._budget = graph, causal_order, budget
        self._hypergraph, self._seed = whole_hypergraph(self._graph), options.seed
        self._most = options.guide or 2.0**60
        self._seconds, self._memory = _PRICE_SHARE * budget.horizon, _MEMORY_SHARE * budget.memory
        self._search = OrderSearch(
            self._hypergraph, flagged([], len(self._graph.cards)), self._seed
        )

    @property
    def price(self) -> float:
        """Of exact tables, on the best order so far."""
        return self._search.tree.seconds

    @property
    def is_dear(self) -> bool:
        """Whether no search for an order is likely to make exact tables fit."""
        return self.price > _SEARCH_GAIN * self._seconds

    @cached_property
    def fits(self) -> bool:
        """Whether a guide that splits no bucket does, but for a limit that the user has set."""
        price, memory = rough_price(all_buckets(self._hypergraph, self._order, self._most))
        return price < self._seconds and memory < self._memory

    def choose(self) -> Guided:
        order = self._order
        if self.fits:
            buckets = all_buckets(self._hypergraph, order, self._most)
        else:
            buckets = self._largest(order, self._seconds, self._memory, _PASSES)
        causal = None if buckets.is_whole else self._causal_source()
        if causal and (causal.exact or causal.impossible or causal.unlisted < _TRUSTED):
            return causal
        if causal and rough_price(buckets)[1] > (room := (1 - _CAUSAL_MEMORY) * self._memory):
            buckets = self._largest(order, self._seconds, room, _PASSES)
        searched = Guided(self._built(buckets, _PASSES))
        if causal and not searched.impossible and self._worth(causal) > 2 * self._worth(searched):
            return causal
        return searched

    def finds_worlds(self, source: Guided) -> bool:
        """Whether a short trial gives more than a few rows."""
        rng, found = np.random.default_rng(self._seed), 0
        price = _TRIAL_ROWS * source.proposal.seconds + 1e-4
        for _ in range(int(_TRIAL_SHARE * self._budget.horizon / price) + 1):
            self._budget.charge(price)
            found += int(np.count_nonzero(source.draw(_TRIAL_ROWS, rng)[1] > LOG_ZERO))
            if found >= _FEWEST_FOUND:
                return True
        return False

    @cached_property
    def _order(self) -> Ints:
        budget, search = self._budget, self._search
        search.roomy = budget.memory / 40
        while not budget.stop and search.is_worth_more(4 * search.tree.seconds, self._seconds / 2):
            budget.charge(search.advance())
        return search.order

    def _causal_source(self) -> Guided | None:
        """Ever larger guides and wider waves, for as long as a shortlist may come of them."""
        if (order := self._causal_order) is None:
            return None
        source, least, last = None, _USEFUL, _CAUSAL_SHARE * self._budget.horizon
        rounds = int(math.log(max(last / _FIRST_SECONDS, 1), _GROWTH))
        for seconds in [last / _GROWTH**later for later in range(rounds, -1, -1)]:
            width = widest_wave(self._graph.cards, seconds, self._memory / 2)
            if width < _NARROWEST or self._budget.stop:
                continue
            proposal = self._causal_proposal(order, seconds / 2)
            if proposal.exact or proposal.impossible:
                return Guided(proposal)
            found = TopWorlds(proposal.guide, width, self._budget)
            if found.unlisted < least:
                source, least = Guided(proposal, found), found.unlisted
            elif least == _USEFUL:
                source = Guided(proposal)
            # A wave that ends full has found the mass to be spread over more worlds than it holds.
            if least < _GOAL or (found.unlisted > _HOPELESS and found.size >= width):
                break
        return source

    def _causal_proposal(self, order: Ints, seconds: float) -> Proposal:
        """Its first weights are often better than those that tuning leads to."""
        buckets = self._largest(order, seconds, _CAUSAL_MEMORY * self._memory, _CAUSAL_PASSES)
        both = [self._built(buckets, passes, causal=True) for passes in (1, _CAUSAL_PASSES)]
        return min(both, key=lambda proposal: proposal.guide.bound)

    def _largest(self, order: Ints, seconds: float, memory: float, passes: int) -> Buckets:
        def split(limit: float) -> Buckets:
            return all_buckets(self._hypergraph, order, min(max(limit, SMALLEST), self._most))

        first_pass = seconds / (1 + LATER_PASS * (passes - 1))
        return largest_buckets(split, self._most, first_pass, memory, self._budget)

    def _built(self, buckets: Buckets, passes: int, causal: bool = False) -> Proposal:
        """If the time runs out first, the smallest guide on the same order."""
        budget, smallest = self._budget, min(SMALLEST, self._most)
        proposal = Proposal(self._graph, buckets, budget.workers.count, passes, causal)
        may_shrink = buckets.products.max(initial=0) > smallest
        while not proposal.build(budget):
            if budget.stop and may_shrink:
                buckets, may_shrink = all_buckets(self._hypergraph, buckets.order, smallest), False
                proposal = Proposal(self._graph, buckets, 1, causal=causal)
        return proposal

    def _worth(self, source: Guided) -> float:
        """How many exact rows a trial is worth."""
        _, logs = source.draw(_TRIAL_ROWS, np.random.default_rng(self._seed))
        if logs.max() == LOG_ZERO:
            return 0.0
        weights = np.exp2(logs - logs.max())
        return source.effective(float(weights.sum() ** 2 / (weights @ weights)))
