"""Choosing and building a guide that maximises."""

from functools import partial

import numpy as np

from procnet.arrays import Ints
from procnet.engine.explain.goal import Goal
from procnet.engine.fitting import largest_buckets
from procnet.plan.buckets import Buckets
from procnet.runtime.budget import Budget
from procnet.tables.guide import Guide, GuidePlan

_MOST_ENTRIES = 1 << 30


def fitting_buckets(
    goal: Goal, order: Ints, seconds: float, memory: float, most: float, budget: Budget
) -> Buckets:
    """The largest guide that fits, with no product of more than `most` entries."""
    if not len(goal.outline.scopes.variables):
        return goal.buckets(order)
    most = min(most, _MOST_ENTRIES)
    return largest_buckets(partial(goal.buckets, order), most, max(seconds, 0.0), memory, budget)


def new_guide(goal: Goal, buckets: Buckets, states: Ints, budget: Budget) -> Guide:
    budget.charge(3e-4 + 1e-6 * len(buckets.sizes))
    plan = GuidePlan(goal.graph, buckets, np.where(goal.chosen, 0.0, 1.0))
    return Guide(plan, states, budget.workers.count)
