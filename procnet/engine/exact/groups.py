"""All marginals, a group of targets at a time.

With every variable a target nothing is barren, and the whole can be far wider than the ancestors
of any few. So a group whose exact plan is too dear for its part of the time is halved, and halved
again. A single target that is still too dear is left to the anytime engine.
"""

import numpy as np

from procnet.arrays import spans, starts_of
from procnet.engine.exact.slices import Exact, Slicing
from procnet.engine.reduced import Reduction, plan
from procnet.plan.outline import prune_barren
from procnet.plan.problem import Problem
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Estimate, Finding

_TIME_SHARE = 0.7
_PLAN_SECONDS = 0.01
"""About what it costs to plan one more group."""


class Groups:
    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._seed = problem, seed
        targets, cards = np.array(problem.targets), problem.network.graph.cards
        _, barren = prune_barren(problem.graph, problem.observed >= 0)
        self._first = dict(zip(problem.targets, starts_of(cards[targets]).tolist(), strict=False))
        groups = (targets[barren[targets]].tolist(), targets[~barren[targets]].tolist())
        self.pending: list[list[int]] = [group for group in groups if group]
        self.pending *= bool(barren[targets].any())
        self._shares = np.full(problem.share_count, np.nan)
        self._running: tuple[Reduction, Exact] | None = None
        self._spent = 0.0

    def step(self, budget: Budget) -> Finding | None:
        start = budget.now
        finding = self._begin(budget) if self._running is None else self._go_on(budget)
        self._spent += budget.now - start
        if self._running is None and self._spent > _TIME_SHARE * budget.horizon:
            self.pending = []
        return finding

    def _begin(self, budget: Budget) -> Finding | None:
        group, waiting = self.pending[-1], sum(map(len, self.pending))
        planned = plan(self._problem._replace(targets=tuple(group)), self._seed)
        if planned is None:
            return Finding(NOTHING, NOTHING, exact=True)
        reduction, search = planned
        fair = _TIME_SHARE * budget.left * len(group) / waiting
        search.run(min(fair / 10, 0.1))
        budget.charge(search.spent + _PLAN_SECONDS / 5)
        slicing = Slicing(reduction.problem, search.tree)
        core = self._spent == 0  # The ancestors of the evidence are in every group.
        if slicing.seconds < (
            fair if len(group) == 1 or core else min(fair, 10 * _PLAN_SECONDS * len(group))
        ):
            self._running = reduction, Exact(slicing)
        elif core and len(self.pending) > 1:
            self.pending = []
        else:
            halves = [group[len(group) // 2 :], group[: len(group) // 2]]
            self.pending[-1:] = halves if len(group) > 1 else []
        return None

    def _go_on(self, budget: Budget) -> Finding | None:
        assert self._running is not None
        reduction, exact = self._running
        finding = exact.step(budget)
        if finding is None or not finding.exact:
            return None
        group, self._running = self.pending.pop(), None
        finding = reduction.restore(finding)
        if finding.upper == NOTHING:
            return finding
        assert finding.estimate is not None
        firsts = np.array([self._first[target] for target in group])
        places = spans(firsts, self._problem.network.graph.cards[group])
        lower, upper = np.zeros_like(self._shares), np.ones_like(self._shares)
        lower[places], upper[places] = finding.lower_shares, finding.upper_shares
        self._shares[places] = finding.estimate.shares
        whole = not np.isnan(self._shares).any()
        estimate = Estimate(finding.estimate.log2, None, self._shares if whole else None)
        return Finding(finding.lower, finding.upper, lower, upper, estimate, whole)
