"""Choosing and building a guide that maximises."""

import math

import numpy as np

from procnet.arrays import Ints
from procnet.engine.explain.goal import Goal
from procnet.plan.buckets import Buckets
from procnet.runtime.budget import Budget
from procnet.tables.guide import Guide, GuidePlan, rough_price


def largest_buckets(
    goal: Goal, order: Ints, seconds: float, memory: float, most: float, budget: Budget
) -> Buckets:
    """The largest guide that fits, or else the smallest. Doubles, and then bisects."""
    low, high = 1, math.ceil(math.log2(min(most, 1 << 30))) + 1
    best, bits = None, min(8, high - 1)
    while high - low > 1:
        buckets = goal.buckets(order, min(2.0**bits, most))
        budget.charge(1e-4 + 2e-7 * len(buckets.sizes))
        price, size = rough_price(buckets)
        if price > seconds or size > memory:
            high = bits
        elif np.diff(buckets.variable).all():  # Nothing was split.
            return buckets
        else:
            best, low = buckets, bits
        bits = min(2 * low + 6, (low + high) // 2)
    return best or goal.buckets(order, min(2, most))


def finish_pass(guide: Guide, budget: Budget) -> bool:
    """Whether the pass was finished before the budget said stop."""
    while not guide.done and not budget.stop:
        budget.charge(guide.advance(budget.workers))
    return guide.done


def new_guide(goal: Goal, buckets: Buckets, states: Ints, budget: Budget) -> Guide:
    budget.charge(3e-4 + 1e-6 * len(buckets.sizes))
    plan = GuidePlan(goal.graph, buckets, np.where(goal.chosen, 0.0, 1.0))
    return Guide(plan, states, budget.workers.count)
