"""A guide for maximising. It is tuned warm, where beliefs are smooth, and used cold.

The shifts of a bucket cancel whatever they are, so those that were learnt at one heat are sound at
any other. Every pass ends in a true bound.
"""

import math

import numpy as np

from procnet.arrays import Ints
from procnet.engine.explain.goal import Goal
from procnet.plan.buckets import Buckets
from procnet.runtime.budget import Budget
from procnet.tables.guide import Guide, rough_price

PASS_PRICE = 2.5
"""Of a later pass, in first passes."""
_PACE = 0.6
_LAST_HEAT = 0.08
"""As a fraction of the first."""


def largest_buckets(
    goal: Goal, order: Ints, seconds: float, memory: float, most: float, budget: Budget
) -> Buckets:
    """The largest guide whose first pass fits, or else the smallest. Doubles, and then bisects."""
    low, high = 1, math.ceil(math.log2(min(most, 1 << 30))) + 1
    best, bits = None, min(8, high - 1)
    while high - low > 1:
        buckets = goal.buckets(order, min(2.0**bits, most))
        budget.charge(1e-4 + 2e-7 * len(buckets.sizes))
        price, size = rough_price(buckets)
        if price > seconds or size > memory:
            high = bits
        elif is_whole(buckets):
            return buckets
        else:
            best, low = buckets, bits
        bits = min(2 * low + 6, (low + high) // 2)
    return best or goal.buckets(order, min(2, most))


def is_whole(buckets: Buckets) -> bool:
    return bool(np.diff(buckets.variable).all())


def finish_pass(guide: Guide, budget: Budget) -> bool:
    """Whether the pass was finished before the budget said stop."""
    while not guide.done and not budget.stop:
        budget.charge(guide.advance(budget.workers))
    return guide.done


def new_guide(goal: Goal, buckets: Buckets, states: Ints, heat: float, budget: Budget) -> Guide:
    budget.charge(3e-4 + 1e-6 * len(buckets.sizes))
    return Guide(goal.plan(buckets, heat), states, budget.workers.count)


class Cooling:
    """`passes` warm passes from `heat` down, and then a cold one."""

    def __init__(self, goal: Goal, buckets: Buckets, heat: float, passes: int, budget: Budget):
        self._goal, self._buckets = goal, buckets
        self._heats = (heat * np.geomspace(_LAST_HEAT, 1, passes)).tolist()
        self._cold = not passes
        self.guide = self._fresh(self._heats.pop() if passes else 0.0, budget)

    def next_pass(self, hurry: bool, budget: Budget) -> bool:
        """Begin another pass, unless the cold one is over. In a `hurry` it is the cold one."""
        if self._cold:
            return False
        fit = self.guide.fit
        if self._heats and not hurry:
            variables = self._buckets.variable[self.guide.plan.messages]
            fit.parts["heat"] = self._goal.heats(self._heats.pop())[variables]
            self.guide.tighten(_PACE)
            return True
        shifts, shares = fit.shifts, fit.parts["share"]
        del self.guide, fit  # Two guides would not fit.
        self.guide, self._cold = self._fresh(0.0, budget), True
        self.guide.fit.shifts[:], self.guide.fit.parts["share"] = shifts, shares
        return True

    def _fresh(self, heat: float, budget: Budget) -> Guide:
        states = np.zeros(len(self._goal.chosen), np.int64)
        return new_guide(self._goal, self._buckets, states, heat, budget)
