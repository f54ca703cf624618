"""Bounds on a sum from waves of minterms, heaviest first, under a weighted mini-bucket guide.

While each wave closes the gap fast, they may run on past their round. Sampled waves then give an
estimate, and get the bounding waves' time where those complete next to nothing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from procnet.core import costs
from procnet.core.attempt import EXCLUSIVE, Bid
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.options import Options
from procnet.network.guided import Shard
from procnet.network.trace import Tracer
from procnet.plan.hypergraph import Hypergraph
from procnet.plan.simplify import rules_of
from procnet.solvers.guided.cost_shifting import CostShifting
from procnet.solvers.guided.guides import Guides
from procnet.solvers.guided.rounds import Phase, RoundLoop, Rounds
from procnet.solvers.guided.samples import SampledWaves
from procnet.solvers.guided.waves import Waves
from procnet.solvers.reduction import Reduced
from procnet.solvers.workspace import Workspace

FAR = 10
"""A gap of so many bits is not about to close."""

_GUIDE_PART, _WAVE_PART = 0.55, 0.55
"""The part of what is left of a round that each phase may take."""
_SHARED_GUIDE_PART = 0.7
"""Where workers share the waves, the guide gets more passes. It is no larger, since the worst of
theirs decides the bound, and one that is too large is left untuned."""
_PASSES = 9
"""The work on a guide, in first passes, that its size is chosen to leave room for."""
_FIRST_INTERVAL_SECONDS = 0.02
_BESIDE_SEARCH, _LEAST_INTERLUDE = 0.25, 1.0
"""A long search for a tree gives way to waves for this part of its time, a second at least."""
_MOSTLY_RULES = 0.8
_THIN = 3.0
"""With a gap of more bits, the worlds that a wave completes say little of the marginals."""


class SumRounds(Rounds):
    def __init__(
        self,
        problem: Reduced,
        hypergraph: Hypergraph,
        options: Options,
        tracer: Tracer | None = None,
    ) -> None:
        super().__init__()
        self._problem, self._guides = problem, Guides(problem, hypergraph, options)
        self._rng, self._samples = np.random.default_rng(options.seed), SampledWaves()
        self._options, self._tracer = options, tracer
        self._shifting: CostShifting | None = None
        self._waves: Waves | None = None
        self._proved = SumBounds()
        """By this attempt's guides and waves."""
        self._waves_lead = False
        """Whether the last wave closed most of the gap that its guide had left."""
        self.floor = LOG_ZERO
        """The best lower bound that any technique has given."""
        self.flow: Sequence[tuple[int, int, float]] = ()
        """For each node of the best wave: its variable, the minterms sent, and the mass left."""

    @property
    def cramped(self) -> bool:
        return self._waves is not None and self._waves.limit == "memory"

    def release(self) -> None:
        self._shifting = self._waves = None

    def hear(self, bounds: SumBounds) -> None:
        """Note what waves under the last guide have proved of the whole problem."""
        self._proved = self._proved.meet(SumBounds(bounds.lower, bounds.upper))
        if self._shifting is not None and self._shifting.guide.done:
            gained = self._shifting.guide.bound - bounds.upper
            self._waves_lead = gained > bounds.upper - self._proved.lower

    def step(self, budget: Budget) -> SumBounds | None:
        if (bounds := super().step(budget)) is None:
            return None
        estimate = bounds.estimate
        if estimate and estimate.log2 is None and (self._samples.waves or bounds.gap > _THIN):
            bounds = bounds._replace(estimate=None)
        if estimate or not len(self._problem.targets):
            bounds = bounds.guessing(estimate.marginals if estimate else None)
        return bounds

    @property
    def _gap(self) -> float:
        return self._proved.upper - max(self._proved.lower, self.floor)

    @property
    def _merges_residuals(self) -> bool:
        """It doubles the cost of a minterm, and under `auto` the search makes more of logic."""
        if self._options.allows_tables or self._tracer:
            return False
        graph = self._problem.graph
        return bool(rules_of(graph).sum() > _MOSTLY_RULES * (np.diff(graph.scope_starts) > 1).sum())

    def _begin_guide(self, budget: Budget) -> None:
        part = _GUIDE_PART / 2.5 if self._waves_lead else _GUIDE_PART
        seconds, guides = self._enter(Phase.GUIDE, part, budget), self._guides
        if self.route.cutset:
            self._enter(Phase.GUIDE, part * _SHARED_GUIDE_PART / _GUIDE_PART, budget)
        buckets = guides.largest(self.route, seconds / _PASSES, budget)
        last = self._shifting and self._shifting.guide.plan.buckets
        if not last or guides.is_worth_building(buckets, last):
            self.release()  # Two guides would not fit.
            self._shifting = guides.build(buckets, budget, causal=self.route.is_causal)
            self._progress = True

    def _build_guide(self, budget: Budget) -> SumBounds | None:
        """Finish the pass under way, and decide on another."""
        shifting, problem = self._shifting, self._problem
        assert shifting is not None
        if not shifting.finish_pass(budget):
            return None
        guide, self._guides.slowness = shifting.guide, shifting.slowness
        if guide.bound == LOG_ZERO:
            return SumBounds(LOG_ZERO, LOG_ZERO, exact=True)
        bounds = SumBounds(upper=guide.bound).widened(guide.error)
        seconds = min(self._phase_end, budget.horizon) - budget.now
        if shifting.begin_pass(seconds, least_gain(self._gap), budget):
            self._waves = None
        elif costs.HOP * len(guide.plan.parts) > max(self._length / 3, 0.15):
            self._end_round(None)  # Even the narrowest wave would take too long.
        elif problem.downward and problem.wave_bookkeeping > self._options.room(budget.memory):
            self.phase, self.stalled = None, "memory"
        else:
            self._begin_waves(budget)
        self._proved = self._proved.meet(bounds)
        return bounds

    def _confine(self, shard: Shard, budget: Budget) -> None:
        assert self._shifting is not None
        self._samples = SampledWaves()
        self._waves = Waves(self._problem, self._shifting.guide, None, shard)
        self._begin_waves(budget)

    def _begin_waves(self, budget: Budget) -> None:
        far = FAR < self._proved.gap < math.inf and not self._waves_lead
        part = _WAVE_PART / 3 if far and self._problem.downward else _WAVE_PART
        self._enter(Phase.WAVES, part, budget)

    def _send_waves(self, budget: Budget) -> SumBounds | None:
        assert self._shifting is not None
        guide = self._shifting.guide
        if (waves := self._waves) is None:
            waves = self._waves = Waves(self._problem, guide, self._tracer, {})
            waves.may_merge = self._merges_residuals
        if waves.resting:
            seconds = 0.7 * self.left(budget) if waves.closing else self._phase_end - budget.now
            if not waves.begin_bounding(seconds, budget):
                self._enter(Phase.CLOSING, 1.0, budget)
                return None
            self._progress = True
        bounds = waves.step(budget)
        if budget.paused and not waves.resting:
            return None
        if bounds.upper <= self._proved.upper:
            self.flow = waves.flow
        self.hear(bounds)
        return bounds

    def _close(self, budget: Budget) -> SumBounds | None:
        waves = self._waves
        assert waves is not None
        seconds = self._phase_end - budget.now
        if waves.resting and not waves.begin_sample(seconds, self._rng, budget):
            self._end_round(waves.limit)
            self._guides.allow_more()
            return None
        estimate = waves.step(budget).estimate
        return estimate and SumBounds(estimate=self._samples.add(waves.sample_width, estimate))


def least_gain(gap: float) -> float:
    """The bits that a pass over a guide must gain, for another to follow."""
    return max(min(gap, 100) / 400, 1e-3)


class SumWaves(RoundLoop[SumRounds]):
    """Before an exact sum that will take a while, an *interlude* of one round gives an interval."""

    def __init__(self, workspace: Workspace) -> None:
        reduction, options = workspace.reduction, workspace.options
        tracer = options.trace and Tracer(options.trace, reduction.variables())
        rounds = SumRounds(reduction.problem, workspace.search.hypergraph, options, tracer)
        super().__init__(workspace, rounds)

    def bid(self, known: SumBounds, budget: Budget) -> Bid | None:
        workspace = self._workspace
        if self._rounds.end < math.inf or self._interlude(budget):
            return EXCLUSIVE
        if workspace.options.method == "exact" or self._awaits_order(budget):
            return None
        return Bid(weight=3, memory=math.inf)

    def step(self, known: SumBounds, budget: Budget) -> SumBounds | None:
        workspace, rounds = self._workspace, self._rounds
        if rounds.end == math.inf and (seconds := self._interlude(budget)):
            rounds.end = budget.now + seconds
        rounds.floor = known.lower
        bounds = super().step(known, budget)
        hurried = workspace.options.method == "exact" and bounds is not None
        if self._is_resting or hurried:
            rounds.end = math.inf
        workspace.cramped = workspace.may_solve and bounds is not None and bounds.stop == "memory"
        if workspace.cramped:
            rounds.release()
        if bounds is None or bounds.stop:
            return bounds
        notes = {"method": "minterms", "flow": WaveAccount(rounds.flow, workspace.reduction.name)}
        return bounds._replace(notes=notes | (bounds.notes or {}))

    def _interlude(self, budget: Budget) -> float:
        """The seconds for which the waves should now go before the search for a tree, or 0."""
        workspace = self._workspace
        if workspace.summing or not self._is_resting:
            return 0.0
        if not workspace.wave_seconds:
            slow = workspace.price(budget) > workspace.options.policy.prompt
            return _FIRST_INTERVAL_SECONDS * (slow and workspace.search.spent > 0.02)
        owed = _BESIDE_SEARCH * workspace.search_seconds - workspace.wave_seconds
        is_due = owed > _LEAST_INTERLUDE and workspace.options.method != "exact"
        return owed if is_due and workspace.search.resting and workspace.wants_search(budget) else 0


@dataclass(frozen=True)
class WaveAccount:
    """The last wave's account by node, put into words only if somebody looks."""

    nodes: Sequence[tuple[int, int, float]]
    name: Callable[[int], str]

    def __iter__(self) -> Iterator[tuple[str, int, float]]:
        for variable, sent, mass in self.nodes:
            yield self.name(variable), sent, mass * math.log10(2)
