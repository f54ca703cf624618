"""How the time is shared among orders, guides, waves and local search.

It goes in rounds, each a few times as long as the last. A round improves the order and, if the
exact guide is then cheap, ends the matter with it. Otherwise it climbs from the best assignment,
balances the tables, builds the largest guide that fits, and sends waves that are pruned by what has
been found. While the gap is hardly closing a proof is far off, and climbing gets more of the time.
"""

import math
from collections.abc import Callable

import numpy as np

from procnet.arrays import Ints
from procnet.engine.explain.appraisal import Appraiser
from procnet.engine.explain.balance import Balance, peaks_of
from procnet.engine.explain.beam import Beam, Course, course_of
from procnet.engine.explain.climbing import Climber
from procnet.engine.explain.descent import descend
from procnet.engine.explain.goal import Goal, goal_of
from procnet.engine.explain.guides import fitting_buckets, new_guide
from procnet.engine.explain.landscape import landscape_of
from procnet.engine.explain.ranking import Ranking
from procnet.engine.fitting import finish_pass
from procnet.engine.reduced import Reduction
from procnet.minterms.trace import Tracer
from procnet.plan.buckets import Buckets
from procnet.plan.order import min_fill
from procnet.plan.search import OrderSearch
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import HOP_SECONDS, MINTERM_SECONDS, Budget
from procnet.runtime.options import Options
from procnet.tables.guide import Guide, rough_price

_FIRST_ROUND_SECONDS = 0.05
_GROWTH = 3
_ORDER_SHARE, _BALANCE_SHARE, _GUIDE_SHARE, _WAVE_SHARE, _APPRAISAL_SHARE = (
    0.05,
    0.2,
    0.2,
    0.25,
    0.3,
)
_CLIMB_SHARE, _LONG_CLIMB_SHARE = 0.3, 1.0
_CLOSING = 0.6
"""A gap is closing if a round leaves less than this much of it."""
_GUIDE_MEMORY = 0.6


class Search:
    def __init__(self, reduction: Reduction, ranking: Ranking, options: Options) -> None:
        self._goal = goal = goal_of(reduction)
        self._ranking, self._land = ranking, landscape_of(goal.graph)
        self._tracer = options.trace and Tracer(options.trace, reduction.variables())
        self._most_entries = options.guide or math.inf
        self._waves_only = bool(options.method == "minterms" or options.guide or options.trace)
        self._climbs = not self._waves_only and bool(goal.chosen.any())
        self._sums = bool(goal.summed.any())
        self._orders = OrderSearch(goal.outline, goal.chosen & self._sums, options.seed)
        self._climber = Climber(goal, self._land, ranking, options.seed)
        self._appraiser = Appraiser(reduction, ranking, options)
        self._balance = Balance(goal, self._land) if goal.chosen.any() and not self._sums else None
        self._balanced, self._relaxation, self._gap = goal, math.inf, math.inf
        self._order, self._climb_share = self._orders.order, _CLIMB_SHARE
        self._building: tuple[Goal, Guide] | None = None
        self._course: Course | None = None
        self._beam: Beam | None = None
        self._next: Callable[[Budget], None] = self._begin_round
        self._length = self._end = self._since = self._guide_price = 0.0
        self._width = self._sent = 0
        self._each = MINTERM_SECONDS
        self._progress = True
        self.stalled = False
        """Whether a whole round found no room for a larger guide or a wider wave."""
        self.method = "minterms"

    def step(self, budget: Budget) -> None:
        budget.charge(1e-5)
        self._next(budget)

    def _enter(self, phase: Callable[[Budget], None], share: float, budget: Budget) -> None:
        self._next, self._end = phase, budget.now + share * self._length

    def _begin_round(self, budget: Budget) -> None:
        gap = self._ranking.standing.upper - self._ranking.floor
        closing = gap < _CLOSING * self._gap or gap == math.inf
        self._gap, self._climb_share = gap, _CLIMB_SHARE if closing else _LONG_CLIMB_SHARE
        length = max(_GROWTH * self._length, _FIRST_ROUND_SECONDS)
        left = budget.left / (1 - _CLIMB_SHARE + self._climb_share)
        self._length = length if 2 * length < left else max(left, 0.001)
        self.stalled, self._progress = not (self._progress or self._climbs), False
        self._enter(self._search_orders, _ORDER_SHARE, budget)

    def _search_orders(self, budget: Budget) -> None:
        orders = self._orders
        affordable = budget.now + orders.round_seconds < self._end
        if not orders.resting or (affordable and orders.tree.seconds > orders.round_seconds):
            budget.charge(orders.advance(budget.workers.map, budget.workers.count))
            return
        self._order = self._best_order()
        buckets = self._goal.buckets(self._order)
        price, size = rough_price(buckets)
        fits = price < min(self._length, budget.left / 3 + 0.01) and size < budget.memory
        if fits and self._most_entries == math.inf:
            self.method = "minterms" if self._waves_only else "exact"
            self._begin_guide(self._goal, buckets, budget)
        else:
            self._enter(self._climb, self._climb_share * self._climbs, budget)

    def _best_order(self) -> Ints:
        """The search says nothing about the order among the chosen, if others are summed."""
        order, chosen = self._orders.order, self._goal.chosen
        if not self._sums:
            return order
        late = min_fill(self._goal.outline, chosen.astype(np.int64))
        return np.concatenate([order[~chosen[order]], late[chosen[late]]])

    def _climb(self, budget: Budget) -> None:
        if (start := budget.now) >= self._end:
            self._enter(self._balance_tables, _BALANCE_SHARE, budget)
        elif self._sums and self._appraise(budget, promising=True):
            self._climber.bill(budget.now - start)
        else:
            self._climber.step(self._climb_share * self._length, self._room(budget), budget)

    def _balance_tables(self, budget: Budget) -> None:
        """Balancing ends for good when a round of it takes little off the gap."""
        if self._balance and budget.now < self._end:
            self._balance.advance(self._end - budget.now, budget)
            return
        if self._balance:
            self._balanced, before = self._balance.balanced(), self._relaxation
            self._relaxation = peaks_of(self._balanced)
            gap = before - self._ranking.floor if self._ranking.floor > NOTHING else 0.0
            self._balance = None if before - self._relaxation < 1e-3 * gap + 1e-9 else self._balance
        seconds, memory = _GUIDE_SHARE * self._length / 2, _GUIDE_MEMORY * budget.memory
        goal = self._balanced
        buckets = fitting_buckets(goal, self._order, seconds, memory, self._most_entries, budget)
        if (
            self._course is None
            or self._balance
            or rough_price(buckets)[0] > 1.5 * self._guide_price
        ):
            self._begin_guide(goal, buckets, budget)
        else:
            self._enter(self._send_waves, _GUIDE_SHARE + _WAVE_SHARE, budget)

    def _begin_guide(self, goal: Goal, buckets: Buckets, budget: Budget) -> None:
        self._course = None  # Two guides would not fit.
        self._building = goal, new_guide(goal, buckets, np.zeros_like(self._order), budget)
        self._guide_price, self._progress = rough_price(buckets)[0], True
        self._next = self._build_guide

    def _build_guide(self, budget: Budget) -> None:
        assert self._building is not None
        (goal, guide), ranking = self._building, self._ranking
        if finish_pass(guide, budget) is None:
            return
        bound, error, self._building = guide.bound, guide.error + goal.error, None
        if bound == NOTHING:
            ranking.bound_all(NOTHING)
            return
        ranking.allow(error)
        ranking.bound_all(bound + error)
        if guide.plan.buckets.is_whole and not self._waves_only:
            states = descend(goal, guide, np.zeros(len(goal.chosen), np.int64))
            ranking.offer_one(states, bound, error)
            if ranking.standing.exact:
                return
        self._course, self._width = course_of(goal, guide, ranking.top > 1), 0
        self._enter(self._send_waves, _WAVE_SHARE, budget)

    def _send_waves(self, budget: Budget) -> None:
        course = self._course
        assert course is not None
        nodes = max(len(course.wiring.nodes), 1)
        if self._beam is None:
            width = self._next_width(course, nodes, budget)
            if width <= self._width:
                self._progress |= self._width < course.widest(self._room(budget))
                self._enter(self._settle, _APPRAISAL_SHARE, budget)
                return
            self._beam = Beam(course, self._ranking, width, self._tracer, budget.workers.count)
            self._width, self._progress = width, True
            self._since, self._sent = budget.now, budget.minterms
        if self._beam.step(budget):
            sent = budget.minterms - self._sent
            if sent > 1000 * nodes:
                self._each = (budget.now - self._since) / sent
            full = self._beam.was_full
            if not course.weighs and (course.guide.plan.buckets.is_whole or not full):
                self._width *= full  # A wider wave would only offer the same doubtful candidates.
                self._enter(self._settle, _APPRAISAL_SHARE, budget)
            self._beam = None

    def _next_width(self, course: Course, nodes: int, budget: Budget) -> int:
        """An exact guide needs no more than the top. Otherwise, all that fits the time."""
        top, fits = self._ranking.top, course.widest(self._room(budget))
        if course.guide.plan.buckets.is_whole:
            return min(max(top, 2 * self._width), fits)
        seconds = self._end - budget.now - nodes * HOP_SECONDS
        widest = int(min(seconds / self._each, budget.work_left / 2) / nodes)
        if not self._width:
            return min(max(min(widest, 256), widest // 8, top), fits)
        return min(widest, fits) if widest > 2 * self._width else 0

    def _settle(self, budget: Budget) -> None:
        if budget.now > self._end or not self._appraise(budget, promising=False):
            self._next = self._begin_round

    def _appraise(self, budget: Budget, promising: bool) -> bool:
        busy = self._appraiser.step(_APPRAISAL_SHARE * self._length / 2, promising, budget)
        self._progress |= busy
        return busy

    def _room(self, budget: Budget) -> float:
        taken = 8 * self._course.guide.plan.entries if self._course else 0
        return 0.8 * max(budget.memory - taken, budget.memory / 8)
