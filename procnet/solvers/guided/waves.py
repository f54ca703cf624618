"""The waves on one guide: how wide each can be, in the time, work and memory that are left.

While nothing has been shed, a wave takes up the minterms that the last one held. After that only
a fresh start can win the shed mass back, and holding costs more than it gains. A wave for
marginals always starts fresh, because the backward pass follows a single wave.

Several waves can be under way at once. A narrow one is followed down the line by the next wider
one, and equal sampled waves go in groups, with one for each thread. Each is reported in its turn.
"""

import math

import numpy as np

from procnet.core import costs
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget, Stop
from procnet.network.guided import Shard, wire
from procnet.network.pipeline import Pipeline
from procnet.network.residuals import merging
from procnet.network.tasks import drive
from procnet.network.trace import Tracer
from procnet.network.wave import Wave
from procnet.solvers.guided.samples import WAVES
from procnet.solvers.guided.subtrees import Subtrees
from procnet.solvers.guided.sweep import WaveSweep
from procnet.solvers.reduction import Reduced
from procnet.tables.guide import Guide

_GROWTH = 4
_CLOSING = 0.75
_LANE_CHILDREN = 1 << 17
"""A lane's batch and hash table stay in cache up to about here."""
_LEAST_SHARED = 1 << 13
"""A lane of fewer minterms is done before another thread would wake."""
_FREE_WIDTH = 512
"""A narrower wave is hardly quicker, since most of its time goes on waking the nodes."""
_MOST_LANES = 128
_MOST_RECORD = 1 << 29
"""Bytes. Running a stretch again is no dearer than touching more fresh memory."""
_MOST_HELD = 1 << 12
_LEAST_MERGED = 1 << 13
"""A narrower wave takes too little time to pay for finding the keys that leave the same problem."""
_LEAST_SECONDS = 1e-5
"""A clock stands still while a kernel loads, so a wave can seem to have taken no time."""


class Waves:
    def __init__(self, problem: Reduced, guide: Guide, tracer: Tracer | None, shard: Shard) -> None:
        self._problem, self._guide, self._tracer = problem, guide, tracer
        guide.settle()
        self._remembered = problem.targets.tolist() if problem.joint else []
        self._wiring = wire(guide, self._remembered, leading=[*shard]).confined(shard)
        self.may_merge = False
        """Whether wide waves are to merge the minterms that leave the same problem."""
        self._count = max(len(self._wiring.nodes), 1)
        self._cards = guide.fit.parts["card"] if self._wiring.nodes else np.ones(1, np.int64)
        self._sweep: WaveSweep | None = None
        self._behind: list[WaveSweep] = []
        """The sweeps that were begun with that one, and follow it."""
        self._widths: list[int] = []
        """Of all the waves that were begun together."""
        self.width = self.sample_width = self._samples_left = 0
        self.limit: Stop | None = None
        """What stands in the way of a wider wave, if more time would not help."""
        self.closing, self._gap = False, math.inf
        """Whether the last wave left a much smaller gap than the one before."""
        self._took: float = 0.0
        passes = 2.5 if problem.downward else 1
        self._fixed = passes * (
            self._count * costs.HOP + guide.plan.program.seconds * problem.downward * 3
        )
        self._each = passes * self._count * costs.MINTERM
        """A wave takes a fixed time, and so much more for each minterm of its width."""

    @property
    def resting(self) -> bool:
        return self._sweep is None or (self._sweep.done and not self._behind)

    @property
    def flow(self) -> list[tuple[int, int, float]]:
        """For each node: its variable, the minterms that it has sent, and the mass left with it."""
        assert self._sweep is not None
        pipeline, root = self._sweep.pipeline, self._guide.bound
        left = zip(self._wiring.nodes, pipeline.left_behind().tolist(), strict=True)
        return [
            (node.variable, pipeline.sent_by[place], root + mass)
            for place, (node, mass) in enumerate(left)
        ]

    def begin_bounding(self, seconds: float, budget: Budget) -> bool:
        """Begin a wider wave, if there is room for one. The first is always begun."""
        widest = self._widest(seconds, 0.75 * budget.work_left, budget)
        if not self.width:
            width = max(min(self._widest(math.inf, budget.work_left / 8, budget), _FREE_WIDTH), 1)
            width = 1 if self._tracer or self._count < 32 else width
        elif widest >= 1.5 * self.width:
            # Grow so that the last wave is the widest that fits, and takes most of the time.
            steps = math.floor(math.log(max(0.75 * widest / (2 * self.width), 1), _GROWTH))
            width = int(0.75 * widest / _GROWTH**steps) if steps else widest
            if self.closing and self._gap < 1:  # The next may well be the last that is needed.
                width = min(width, 3 * self.width)
        else:
            by_memory = self._widest(math.inf, math.inf, budget) < 1.5 * self.width
            by_work = self._widest(math.inf, 0.75 * budget.work_left, budget) < 1.5 * self.width
            self.limit = "memory" if by_memory else "work" if by_work else None
            return False
        if self.may_merge and width >= _LEAST_MERGED:
            problem = self._problem
            seeded = Subtrees(self._guide, problem.targets).seeded if problem.downward else []
            self._wiring, self.may_merge = merging(self._wiring, self._remembered, seeded), False
        widths = [width]
        if _GROWTH * width <= _FREE_WIDTH and 2 * _GROWTH * width <= widest:
            widths.append(_GROWTH * width)
        self.width = widths[-1]
        holds = not self._problem.downward and self.width <= _MOST_HELD
        holds &= 20 * self.width * self._entry_bytes * self._count < self._room(budget)
        last = self._sweep.pipeline if self._sweep else None
        resumes = holds and last and last.wave.draws is None and not last.ledger.shed
        shared = last if resumes else self._wiring.pipeline() if holds else None
        self._begin([self._wave(each, holds, None, budget) for each in widths], shared, budget)
        return True

    def begin_sample(self, seconds: float, rng: np.random.Generator, budget: Budget) -> bool:
        """Begin the next of a set of equal sampled waves that fills the time, until it is done."""
        if not self._samples_left:
            count = int(min(max(seconds / (2 * self._fixed), 1), WAVES))
            self.sample_width = self._widest(seconds / count, budget.work_left / count / 2, budget)
            self._samples_left = count + 1
        left, width = self._samples_left - 1, self.sample_width
        if not left or not width or seconds < self._fixed / 2:
            self._samples_left = 0
            return False
        # A group ends all at once, so the last waves go singly: a deadline then cuts off only one.
        fit = self._widest(math.inf, math.inf, budget) // width
        if self._problem.downward:  # Each keeps a record, of every node if that fits.
            fit = min(fit, int(self._record_room(budget) / self._record_bytes(width)))
        group = max(min(budget.workers.count, left // 2, fit), 1) if width >= _LEAST_SHARED else 1
        self._samples_left -= group
        draws = rng.random((group, self._count)).tolist()
        self._begin([self._wave(width, False, each, budget) for each in draws], None, budget)
        return True

    def step(self, budget: Budget) -> SumBounds:
        """Work until the foremost wave is done, or the budget says stop."""
        assert self._sweep is not None
        if self._sweep.done and self._behind:
            self._sweep = self._behind.pop(0)
        sweep, start = self._sweep, budget.now
        drive([each.pipeline for each in (sweep, *self._behind)], budget)
        bounds = sweep.step(budget)
        self._took += budget.now - start
        if sweep.done and sweep.pipeline.wave.draws is None:
            self.closing, self._gap = bounds.gap < _CLOSING * self._gap < math.inf, bounds.gap
        if self.resting:
            took, width = self._took / len(self._widths), sum(self._widths) / len(self._widths)
            if self._each * width > self._fixed:
                self._each = max(took - self._fixed, took / 2, _LEAST_SECONDS) / width
            else:
                self._fixed = max(took - self._each * width, took / 2, _LEAST_SECONDS)
        return bounds

    @property
    def _entry_bytes(self) -> int:
        return 8 * self._wiring.words + 8

    def _room(self, budget: Budget) -> float:
        taken = 8 * self._guide.plan.entries + self._problem.bookkeeping
        taken += 2 * self._problem.graph.values.nbytes  # The simplified tables, and their logs.
        return max(budget.memory - taken, budget.memory / 8) * 0.8

    def _record_room(self, budget: Budget) -> float:
        return min(self._room(budget) / 2, _MOST_RECORD)

    def _record_bytes(self, width: int) -> int:
        return self._count * width * self._entry_bytes

    def _widest(self, seconds: float, work: float, budget: Budget) -> int:
        batches = 3 * float(self._cards.max()) + 4
        if self._problem.downward:
            batches = 2 * (batches + 2 * math.sqrt(self._count))
        by_memory = max(self._room(budget) / (batches * self._entry_bytes), 1)
        by_time = (seconds - self._fixed) / max(self._each, 1e-12)
        by_time = max(by_time, _FREE_WIDTH * (seconds > self._fixed / 2))
        return max(
            int(min(by_time, by_memory, work / self._count, _MOST_LANES * _LANE_CHILDREN)), 0
        )

    def _wave(self, width: int, holds: bool, draws: list[float] | None, budget: Budget) -> Wave:
        threads = budget.threads  # A wave outlasts its turn, and may get more than it has now.
        lanes = math.ceil(width * self._cards.mean() / _LANE_CHILDREN / threads) * threads
        lanes = max(min(lanes, width // _LEAST_SHARED, _MOST_LANES), 1)
        keep_every, watcher = 0, None
        if self._problem.downward:
            fits = self._record_bytes(width) < self._record_room(budget)
            keep_every = 1 if fits else math.isqrt(self._count)
        if self._tracer and draws is None:
            watcher, lanes = self._tracer.watcher(self._wiring, self._guide.bound), 1
        return Wave(width // lanes, 16 * width * holds // lanes, lanes, draws, keep_every, watcher)

    def _begin(self, waves: list[Wave], shared: Pipeline | None, budget: Budget) -> None:
        """Each wave starts afresh, unless they are to share a pipeline and what it holds."""
        self._took, self._widths = 0.0, [wave.quota * wave.lanes for wave in waves]
        pipelines = [shared or self._wiring.pipeline() for _ in waves]
        for pipeline, wave in zip(pipelines, waves, strict=True):
            pipeline.begin(wave)
        self._sweep, *self._behind = (
            WaveSweep(self._problem, self._guide, self._wiring, pipeline, self._room(budget) / 2)
            for pipeline in ([shared] if shared else pipelines)
        )
