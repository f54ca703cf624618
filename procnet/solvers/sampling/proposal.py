"""Whole worlds drawn from a guide: exactly if it splits no bucket, and otherwise with weights."""

import math

import numpy as np

from procnet.arrays import Flags, Floats, Ints, Words, row_sums, starts_of
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.model.factor_graph import FactorGraph
from procnet.plan.buckets import Buckets, eliminate
from procnet.plan.hypergraph import Hypergraph, flagged, hypergraph_of
from procnet.solvers.sampling.conditionals import Conditionals, along_buckets, redraw
from procnet.solvers.sampling.lanes import Worlds
from procnet.tables.guide import Guide, GuidePlan

SMALLEST = 64.0
"""The largest product of a guide that costs next to nothing."""


def whole_hypergraph(graph: FactorGraph) -> Hypergraph:
    none = flagged([], len(graph.cards))
    return hypergraph_of(graph, none, ~none)


def all_buckets(hypergraph: Hypergraph, order: Ints, limit: float = math.inf) -> Buckets:
    """With none solved, so that the guide keeps every message."""
    return eliminate(hypergraph, order, limit=limit, unsolved=np.ones(len(order), np.bool_))


def widen(worlds: Worlds, cards: Ints, alive: Flags) -> Worlds:
    """Number the states as they were before all but the `alive` ones were removed, in place."""
    starts = starts_of(cards)
    if not alive.all():
        left = row_sums(starts, alive).astype(np.int64)
        narrowed = np.flatnonzero(left < cards)
        states = np.flatnonzero(alive) - np.repeat(starts[:-1], left)
        worlds[narrowed] = states[starts_of(left)[narrowed, None] + worlds[narrowed]]
    return worlds


class Proposal:
    """Call `build` until it is true, and then `draw` from any thread.

    The order of the buckets is `causal` if it has children before their parents.
    """

    def __init__(
        self,
        graph: FactorGraph,
        buckets: Buckets,
        threads: int,
        passes: int = 1,
        causal: bool = False,
    ) -> None:
        plan = GuidePlan(graph, buckets)
        if causal:
            plan.favour_leaves()
        self.exact, self._passes = bool(buckets.is_whole), passes if not buckets.is_whole else 1
        self.guide = Guide(plan, np.zeros(len(graph.cards), np.int64), threads)
        self._steps: Conditionals | None = None

    @property
    def impossible(self) -> bool:
        return self.guide.bound == LOG_ZERO

    @property
    def seconds(self) -> float:
        """The price of one world, once it is built."""
        assert self._steps is not None
        return float(self._steps.prices.sum())

    def build(self, budget: Budget) -> bool:
        """Work for one short turn, and say whether it is finished."""
        guide = self.guide
        if not guide.done:
            budget.charge(guide.advance(budget.workers))
        elif self._passes > 1 and not self.impossible:
            self._passes -= 1
            guide.tighten(0.5)
        elif self._steps is None:
            guide.settle()
            self._steps = along_buckets(guide)
        return self._steps is not None

    def draw(self, count: int, counter: Words) -> tuple[Worlds, Floats]:
        """Worlds, and log2 weights whose mean is Z. A dead end has no weight."""
        steps = self._steps
        assert steps is not None
        worlds = np.zeros((len(steps.cards), count), np.uint32)
        weights = np.full(count, self.guide.bound)
        redraw(steps, 0, len(steps.variables), worlds, weights, counter)
        return worlds, weights
