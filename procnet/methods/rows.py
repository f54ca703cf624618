"""Independent rows from a posterior: exact where the tables fit, and otherwise with weights.

The variables that bear on the evidence are drawn from a guide. The rest are barren, and follow
parents first at no cost in width, so a Bayesian network's prior is always exact.

The guide's size is chosen by prices, and each block of rows has its own random numbers. So a seed
gives the same rows on any number of threads, and asking for more rows only adds to them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, row_sums, starts_of
from procnet.errors import ImpossibleEvidence, InputError
from procnet.methods.ancestral import draw, recipe_of, room_for
from procnet.methods.lanes import Worlds, fresh_counter
from procnet.methods.proposal import SMALLEST, Proposal, all_buckets, whole_outline
from procnet.model.factor_graph import FactorGraph
from procnet.plan.outline import flagged, prune_barren
from procnet.plan.problem import Problem
from procnet.plan.search import OrderSearch
from procnet.plan.simplify import simplify
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import Budget
from procnet.runtime.options import Options
from procnet.tables.guide import rough_price

_BLOCK_STATES = 1 << 18
_PASSES = 4
_PRICE_SHARE = 0.2
"""Of the time, for the price of the guide. The rest is for a slow machine, and for dead ends."""


class Block(NamedTuple):
    worlds: Worlds
    weights: Floats
    """In log2."""


class RowSource:
    """Making one builds its tables. It raises ImpossibleEvidence if they show that Z is 0."""

    def __init__(self, problem: Problem, options: Options, budget: Budget) -> None:
        graph, observed = problem.graph, problem.observed
        self._seed, self._budget = options.seed, budget
        self._lanes = min(
            max(_BLOCK_STATES // (len(observed) + graph.cards.max(initial=1)), 16), 4096
        )
        self.dead_ends = 0
        tables, barren = prune_barren(graph, observed >= 0)
        simplified = simplify(graph, observed, ~barren)
        if simplified is None:
            raise ImpossibleEvidence
        self._proposal = _proposal_for(simplified.graph, options, budget)
        if self._proposal.impossible:
            raise ImpossibleEvidence
        self.exact = self._proposal.exact
        self._recipe = recipe_of(graph, observed, ~tables, barren)
        starts, alive = starts_of(graph.cards), simplified.alive
        left = row_sums(starts, alive).astype(np.int64)
        self._narrowed: Ints = np.flatnonzero(left < graph.cards)
        self._firsts = starts_of(left)[self._narrowed, None]
        self._live_states = np.flatnonzero(alive) - np.repeat(starts[:-1], left)

    def blocks(self, count: int) -> Iterator[Block]:
        """So many rows in all. Only the time that goes on dead ends is charged to the budget."""
        budget, number, wanted = self._budget, 0, count
        spare, lanes = max(budget.left, budget.horizon / 2), int(self._lanes)
        while count:
            threads = min(budget.workers.count, math.ceil(count / lanes))
            start = budget.now
            blocks = budget.workers.map(self._block, range(number, number + threads))
            budget.charge(2e-8 * blocks[0].worlds.shape[0] * lanes + 1e-4)
            number, dead = number + threads, sum(lanes - len(at.weights) for at in blocks)
            self.dead_ends += dead
            spare -= (budget.now - start) * dead / (lanes * threads)
            for worlds, weights in blocks:
                if taken := min(count, len(weights)):
                    count -= taken
                    yield Block(worlds[:, :taken], weights[:taken])
            if count and dead and spare < 0:
                raise InputError(
                    f"only {wanted - count:,} of {wanted:,} rows were found in time, among"
                    f" {self.dead_ends:,} dead ends: the evidence and constraints may be"
                    " impossible, or need more time or memory"
                )

    def _block(self, number: int) -> Block:
        counter = fresh_counter(np.random.default_rng([self._seed, number]))
        worlds, weights = self._proposal.draw(self._lanes, counter)
        if weights.min() == NOTHING:
            worlds, weights = worlds.compress(weights > NOTHING, 1), weights[weights > NOTHING]
        worlds[self._narrowed] = self._live_states[self._firsts + worlds[self._narrowed]]
        draw(self._recipe, room_for(self._recipe, worlds, counter), len(weights), False)
        return Block(worlds, weights)


def _proposal_for(graph: FactorGraph, options: Options, budget: Budget) -> Proposal:
    """The exact one if it fits, or the largest that does, or the smallest if time runs out."""
    outline, seconds = whole_outline(graph), _PRICE_SHARE * budget.horizon
    search = OrderSearch(outline, flagged([], len(graph.cards)), options.seed)
    search.roomy = budget.memory / 40
    while not budget.stop and not (
        search.resting and search.spent > min(search.tree.seconds, seconds / 4)
    ):
        budget.charge(search.advance())
    order, most = search.order, options.guide or math.inf

    def fits(limit: float, passes: int) -> bool:
        price, memory = rough_price(all_buckets(outline, order, limit))
        return passes * price < seconds and memory < 0.75 * budget.memory

    limit = smallest = min(SMALLEST, most)
    if fits(most, 1):
        limit = most
    else:
        while 4 * limit < most and not budget.stop and fits(4 * limit, 2 * _PASSES):
            limit *= 4
    proposal = Proposal(graph, all_buckets(outline, order, limit), budget.workers.count, _PASSES)
    while not proposal.build(budget):
        if budget.stop and limit > smallest:
            limit, proposal = smallest, Proposal(graph, all_buckets(outline, order, smallest), 1)
    return proposal
