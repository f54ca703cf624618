"""The guided engine: how a stretch of time is shared among a guide, its waves and its samples.

It works in rounds, each about four times as long as the last and the last ending at the deadline.
A round builds the largest guide that its time and memory allow, tightens it for as long as that
narrows the gap faster than waves did, sends the widest wave that fits, and ends with samples.
"""

import math
from collections.abc import Callable

import numpy as np

from procnet.engine.reduced import Reduced
from procnet.engine.samples import Samples
from procnet.engine.waves import Waves
from procnet.minterms.trace import Tracer
from procnet.plan.buckets import Buckets, eliminate
from procnet.plan.search import OrderSearch
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Finding
from procnet.runtime.options import Options
from procnet.tables.guide import Guide, GuidePlan, rough_price

_FIRST_ROUND_SECONDS = 0.01
_GROWTH = 4
_GUIDE_SHARE, _WAVE_SHARE = 0.6, 0.85
"""When in a round the guide must be ready, and the bounding waves over."""
_PASSES = 8
"""The work on a guide, in first passes, that its size is chosen to leave room for."""
_GUIDE_MEMORY = 0.75


class Guided:
    def __init__(
        self, problem: Reduced, search: OrderSearch, options: Options, tracer: Tracer | None = None
    ) -> None:
        self._problem, self._search, self._tracer = problem, search, tracer
        self._most_entries = options.guide or 1 << 30
        self._rng, self._samples = np.random.default_rng(options.seed), Samples()
        self._known = Finding()
        self._guide: Guide | None = None
        self._waves: Waves | None = None
        self._entries, self._pace, self._slowness = 0.0, 0.0, 1.0
        self._next: Callable[[Budget], Finding | None] = self._begin_round
        self._start = self._length = self._since = self._priced = 0.0
        self._bound, self._wave_rate = math.inf, 0.0
        self._progress = True
        self.end = math.inf
        """When the engine's time is up, if that is before the budget's."""
        self.stalled = False
        """Whether a whole round found no room for a larger guide or a wider wave."""

    @property
    def resting(self) -> bool:
        """Whether a round has just ended."""
        return self._next == self._begin_round

    def release(self) -> None:
        """Give back all memory, and start the next round from nothing."""
        self._guide = self._waves = None
        self._entries, self._next = 0.0, self._begin_round

    def step(self, budget: Budget) -> Finding | None:
        finding = self._next(budget)
        if finding is None:
            return None
        if finding.estimate and finding.estimate.log2 is None and self._samples.waves:
            finding = finding._replace(estimate=None)  # A sample is a better guess.
        self._known = self._known.meet(finding)
        return finding

    def _until(self, share: float, budget: Budget) -> float:
        return self._start + share * self._length - budget.now

    def _begin_round(self, budget: Budget) -> None:
        left = min(self.end, budget.horizon) - budget.now
        least = max(_FIRST_ROUND_SECONDS, self._length * _GROWTH / 2)
        rounds = max(math.floor(math.log(max(left * 0.75 / least, 1), _GROWTH)), 0)
        self._start, self._length = budget.now, left * 0.75 / _GROWTH**rounds if rounds else left
        self.stalled, self._progress = not self._progress, False
        buckets = self._larger_guide(budget)
        if buckets is not None:
            self._guide = self._waves = None  # Two guides would not fit.
            plan = GuidePlan(self._problem.graph, buckets)
            self._guide = Guide(plan, np.zeros(len(buckets.order), np.int64), budget.workers.count)
            self._bound, self._pace, self._progress = math.inf, 0.7, True
        self._since, self._priced, self._next = budget.now, 0.0, self._work_on_guide

    def _larger_guide(self, budget: Budget) -> Buckets | None:
        """Bisect on the size. It must be well above the last, to be worth starting again."""
        seconds = _GUIDE_SHARE * self._length * budget.workers.count**0.5 / self._slowness
        order, outline, kept = self._search.order, self._search.outline, self._problem.kept
        unsolved = np.ones_like(kept) if self._most_entries == 1 else kept
        low, high = math.log2(max(2 * self._entries, 2)), math.log2(self._most_entries)
        if self._entries >= self._most_entries:
            return None
        best, bits = None, min(low if self._entries else 6, high)
        for _ in range(6):
            buckets = eliminate(outline, order, limit=2.0**bits, unsolved=unsolved)
            budget.charge(1e-4 + 2e-7 * len(buckets.sizes))
            price, memory = rough_price(buckets)
            whole = buckets.solved.all()
            fits = (
                price * (1 if whole else _PASSES) < seconds
                and memory < _GUIDE_MEMORY * budget.memory
            )
            if fits or (best is None and not self._entries):
                best, low = buckets, bits
            else:
                high = bits
            if best is None or not (fits or bits > low) or whole or high - low < 0.5:
                break
            spare = min(seconds / (price * _PASSES), _GUIDE_MEMORY * budget.memory / memory)
            bits = min(bits + max(round(math.log2(spare)), 1), high) if fits else (low + high) // 2
            if bits <= low:
                break
        if best is not None:
            self._entries = self._most_entries if low >= math.log2(self._most_entries) else 2.0**low
        return best

    def _work_on_guide(self, budget: Budget) -> Finding | None:
        """Finish the pass under way, and decide on another."""
        guide = self._guide
        assert guide is not None
        while not guide.done:
            if budget.stop:
                return None
            seconds = guide.advance(budget.workers)
            budget.charge(seconds)
            self._priced += seconds
        took, gain = budget.now - self._since, self._bound - guide.bound
        if self._priced > 0.02:
            self._slowness = took / self._priced
        if guide.bound == NOTHING:
            return Finding(NOTHING, NOTHING, exact=True)
        if self._priced:
            self._pace *= 0.5 if gain < 0 else 1.0
            self._gain_rate = abs(gain) / max(took, 1e-9)
            self._pass_seconds = took * (2.2 if self._bound == math.inf else 1)
        self._bound, self._since, self._priced = guide.bound, budget.now, 0.0
        room = guide.plan.memory + 8 * guide.plan.message_entries < budget.memory
        worthwhile = (
            self._gain_rate > self._wave_rate and gain > 1e-6
        ) or gain <= 0 < self._pace - 0.05
        in_time = self._pass_seconds < self._until(_GUIDE_SHARE, budget)
        if guide.plan.is_split and room and worthwhile and in_time:
            self._waves = None
            guide.tighten(self._pace)
        else:
            self._next = self._send_waves
        return Finding(upper=guide.bound).widened(guide.error)

    def _send_waves(self, budget: Budget) -> Finding | None:
        assert self._guide is not None
        if self._waves is None:
            self._waves = Waves(self._problem, self._guide, self._tracer)
        waves = self._waves
        if waves.resting:
            if not waves.begin_bounding(self._until(_WAVE_SHARE, budget), budget):
                self._next = self._send_samples
                return None
            self._progress, self._since = True, budget.now
        finding = waves.step(budget)
        gain = _gap(self._known) - _gap(self._known.meet(finding))
        if waves.resting and math.isfinite(gain):
            self._wave_rate = gain / max(budget.now - self._since, 1e-9) / _GROWTH**2
        return finding

    def _send_samples(self, budget: Budget) -> Finding | None:
        waves = self._waves
        assert waves is not None
        if waves.resting and not waves.begin_sample(self._until(1.0, budget), self._rng, budget):
            self._next = self._begin_round
            return None
        estimate = waves.step(budget).estimate
        if estimate is None:
            return None
        return Finding(estimate=self._samples.add(waves.sample_width, estimate))


def _gap(finding: Finding) -> float:
    return float(finding.upper) - float(finding.lower)
