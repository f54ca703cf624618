"""The guided engine: how a stretch of time is shared among guides, waves and samples.

It works in rounds, each about four times as long as the last and the last ending at the deadline.
A round has up to four phases, and each hands the time that it does not need to the next:

    lower guide    only for Z, on tables with no zeros, and while it keeps up with the waves
    upper guide    the largest that fits, tightened for as long as that narrows the gap
    waves          ever wider, up to the widest that fits
    samples        the estimate. They get the waves' time where those complete next to nothing

A Bayesian network has a second order to offer, children before parents. It is far wider than the
searched one, but where faults are rare its guide is far tighter. The first rounds are run with
each, and the rest with the one that gave the lower upper bound.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from procnet.engine.fitting import Fitting, largest_buckets
from procnet.engine.reduced import Reduction
from procnet.engine.samples import Samples
from procnet.engine.waves import Waves
from procnet.minterms.trace import Tracer
from procnet.plan.buckets import Buckets, eliminate
from procnet.plan.search import OrderSearch
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import HOP_SECONDS, Budget, Stop
from procnet.runtime.finding import Finding
from procnet.runtime.options import Options
from procnet.tables.guide import Guide, GuidePlan, rough_price

_FIRST_ROUND_SECONDS, _TABLE_SECONDS = 0.01, 5e-6
_GROWTH = 4
_LOWER_SHARE, _UPPER_SHARE, _WAVE_SHARE = 0.4, 0.55, 0.55
"""The part of what is left of a round that each phase may take."""
_LOWER_PASSES, _UPPER_PASSES = 36, 9
"""The work on a guide, in first passes, that its size is chosen to leave room for."""
_GUIDE_MEMORY = 0.75
_FIRST_ENTRIES = 1 << 10
_AUDITION_SECONDS = 0.25
_FAR = 10
"""A gap of so many bits is not about to close."""

_Phase = Callable[["Guided", Budget], Finding | None]
"""Not a bound method, whose cycle would keep the guide in memory after the run."""


class Guided:
    def __init__(
        self,
        reduction: Reduction,
        search: OrderSearch,
        options: Options,
        tracer: Tracer | None = None,
    ) -> None:
        self._problem = problem = reduction.problem
        self._search, self._tracer, self._causal_order = (
            search,
            tracer,
            cache(reduction.causal_order),
        )
        self._causal, self._uppers = False, {False: math.inf, True: math.inf}
        """Whether this round uses the causal order, and the best upper bound from each order."""
        self._most_entries = options.guide or 1 << 30
        self._allowed = _FIRST_ENTRIES if options.method == "minterms" else math.inf
        """Asked for minterms, the guide grows by steps even where it could solve all at once."""
        self._rng, self._samples = np.random.default_rng(options.seed), Samples()
        self._known = Finding()
        self._fitting: Fitting | None = None
        self._waves: Waves | None = None
        self._next: _Phase = Guided._begin_round
        self._length = self._round_end = self._phase_end = 0.0
        self._slowness, self._progress = 1.0, True
        self._shortest = max(_FIRST_ROUND_SECONDS, _TABLE_SECONDS * problem.graph.table_count)
        self._by_waves = NOTHING
        self._waves_lead = False
        """Whether the last wave closed most of the gap that its guide had left."""
        graph = problem.graph
        zero = np.repeat(np.where(graph.in_logs, NOTHING, 0.0), np.diff(graph.table_starts))
        self._may_lower = not (len(problem.targets) or tracer or (graph.values == zero).any())
        self.end = math.inf
        """When the engine's time is up, if that is before the budget's."""
        self.stalled: Stop | None = None
        """What left no room for a larger guide or a wider wave in the last round, if not time."""
        self.flow: Sequence[tuple[int, int, float]] = ()
        """For each node of the last wave: its variable, the minterms sent, and the mass left."""

    @property
    def resting(self) -> bool:
        """Whether a round has just ended."""
        return self._next is Guided._begin_round

    def release(self) -> None:
        """Give back all memory, and start the next round from nothing."""
        self._fitting = self._waves = None
        self._next = Guided._begin_round

    def step(self, budget: Budget) -> Finding | None:
        finding = self._next(self, budget)
        if finding is None:
            return None
        estimate = finding.estimate
        if estimate and estimate.log2 is None and self._samples.waves:
            finding = finding._replace(estimate=None)  # A sample is a better guess.
        if estimate or not len(self._problem.targets):
            finding = finding.guessing(estimate.shares if estimate else None)
        self._known = self._known.meet(finding)
        self._uppers[self._causal] = min(self._uppers[self._causal], finding.upper)
        return finding

    @property
    def _gap(self) -> float:
        return float(self._known.upper) - float(self._known.lower)

    def _phase(self, work: _Phase, share: float, budget: Budget) -> float:
        """Enter a phase, and return the seconds that it has."""
        seconds = share * max(self._round_end - budget.now, 1e-4)
        self._next, self._phase_end = work, budget.now + seconds
        return seconds

    def _begin_round(self, budget: Budget) -> None:
        left = min(self.end, budget.horizon) - budget.now
        least = max(self._shortest, self._length * _GROWTH / 2)
        causal = self._uppers[True] < self._uppers[False]
        auditioning = self._length < _AUDITION_SECONDS or self._uppers[True] == math.inf
        if (
            auditioning
            and self._length
            and self._length < left / 4
            and self._causal_order() is not None
        ):
            causal = not self._causal
            least = self._length * 0.9 if causal else least
        if causal != self._causal:
            self._causal, self._fitting, self._waves = causal, None, None
        rounds = math.floor(math.log(max(left * 0.75 / least, 1), _GROWTH))
        self._length = left * 0.75 / _GROWTH**rounds if rounds else left
        self._round_end = budget.now + self._length
        self._progress = False
        if self._may_lower and self._gap > _FAR and self._length > self._shortest + 0.1:
            seconds = self._phase(Guided._fit_guide, _LOWER_SHARE, budget)
            self._build(self._buckets(seconds / _LOWER_PASSES, budget), True, budget)
        else:
            self._begin_upper_guide(budget)

    def _begin_upper_guide(self, budget: Budget) -> None:
        share = _UPPER_SHARE / 2.5 if self._waves_lead else _UPPER_SHARE
        seconds = self._phase(Guided._fit_guide, share, budget)
        buckets, last = self._buckets(seconds / _UPPER_PASSES, budget), self._fitting
        if last is not None and not last.guide.lower:
            before = last.guide.plan.buckets
            grows = buckets.products.max(initial=0) > before.products.max(initial=0)
            much_grows = rough_price(buckets)[0] > 1.5 * rough_price(before)[0]
            at_limit = buckets.products.max(initial=0) * 2 > self._most_entries
            if not (grows and (much_grows or at_limit)) and buckets.is_whole <= before.is_whole:
                return
        self._build(buckets, False, budget)
        self._progress = True

    def _buckets(self, seconds: float, budget: Budget) -> Buckets:
        order, kept = (
            self._causal_order() if self._causal else self._search.order,
            self._problem.kept,
        )
        assert order is not None
        unsolved = np.ones_like(kept) if self._most_entries == 1 else kept
        return largest_buckets(
            lambda limit: eliminate(self._search.outline, order, limit=limit, unsolved=unsolved),
            min(self._most_entries, self._allowed),
            seconds * budget.workers.count**0.5 / self._slowness,
            _GUIDE_MEMORY * budget.memory,
            budget,
        )

    def _build(self, buckets: Buckets, lower: bool, budget: Budget) -> None:
        self._fitting = self._waves = None  # Two guides would not fit.
        plan, states = GuidePlan(self._problem.graph, buckets), np.zeros_like(buckets.order)
        if self._causal and not lower:
            plan.favour_leaves()
        budget.charge(3e-4 + 1e-6 * len(buckets.sizes))
        self._fitting = Fitting(Guide(plan, states, budget.workers.count, lower=lower))

    def _fit_guide(self, budget: Budget) -> Finding | None:
        """Finish the pass under way, and decide on another."""
        fitting = self._fitting
        assert fitting is not None
        if not fitting.finish_pass(budget):
            return None
        guide, self._slowness = fitting.guide, fitting.slowness
        bound, error = guide.bound, guide.error
        if bound == NOTHING and not guide.lower:
            return Finding(NOTHING, NOTHING, exact=True)
        least_gain = max(min(self._gap, 100) / 400, 1e-3)
        if fitting.begin_pass(self._phase_end - budget.now, least_gain, budget):
            self._waves = None
        elif guide.lower:
            # It gains faster than the waves as rounds grow, so it may trail them a little.
            self._may_lower = self._by_waves - bound < self._gap / 3
            self._next = Guided._begin_upper_guide
        elif HOP_SECONDS * len(guide.plan.parts) > max(self._length / 3, 0.15):
            self._next = Guided._begin_round  # Even the narrowest wave would take too long.
        else:
            hopeless = self._problem.downward and self._gap > _FAR and self._by_waves > NOTHING
            hopeless &= not self._waves_lead
            self._phase(Guided._send_waves, _WAVE_SHARE / (3 if hopeless else 1), budget)
        return (Finding(lower=bound) if guide.lower else Finding(upper=bound)).widened(error)

    def _send_waves(self, budget: Budget) -> Finding | None:
        assert self._fitting is not None
        if self._waves is None:
            self._waves = Waves(self._problem, self._fitting.guide, self._tracer)
        waves = self._waves
        if waves.resting:
            # Where the gap is nearly closed, the bounds are as good as an estimate.
            end = (
                self._round_end
                if (self._gap < 0.1 or (self._waves_lead and self._gap < 3)) and self._samples.waves
                else self._phase_end
            )
            if not waves.begin_bounding(end - budget.now, budget):
                self._phase(Guided._send_samples, 1.0, budget)
                return None
            self._progress = True
        finding = waves.step(budget)
        if finding.upper <= self._known.upper:
            self.flow = waves.flow
        self._by_waves = max(self._by_waves, finding.lower)
        closed = self._fitting.guide.bound - finding.upper
        self._waves_lead = closed > float(finding.upper) - float(self._by_waves)
        return finding

    def _send_samples(self, budget: Budget) -> Finding | None:
        waves = self._waves
        assert waves is not None
        seconds = self._phase_end - budget.now
        if waves.resting and not waves.begin_sample(seconds, self._rng, budget):
            self._next, self.stalled = Guided._begin_round, None if self._progress else waves.limit
            self._allowed *= _GROWTH**2
            return None
        estimate = waves.step(budget).estimate
        return estimate and Finding(estimate=self._samples.add(waves.sample_width, estimate))
