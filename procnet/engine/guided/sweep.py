"""One wave, from the first node to a finding: forward, and for marginals back and then down."""

import numpy as np

from procnet.arrays import Floats, spans, starts_of
from procnet.engine.exact.slices import Exact, Slicing
from procnet.engine.guided.subtrees import Subtrees
from procnet.engine.reduced import Reduced
from procnet.minterms.guided import Wiring
from procnet.minterms.tally import COMPLETED, MISSING, Tally
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Estimate, Finding, bounded, solved
from procnet.runtime.pipeline import Pipeline
from procnet.runtime.tasks import drive
from procnet.tables.contraction import ROUNDING
from procnet.tables.guide import Guide


class Sweep:
    """Given a pipeline on which a wave has begun. `memory` is for the pass into the subtrees."""

    def __init__(
        self, problem: Reduced, guide: Guide, wiring: Wiring, pipeline: Pipeline, memory: float
    ) -> None:
        self._problem, self._guide, self._wiring = problem, guide, wiring
        self.pipeline, self._memory = pipeline, memory
        self.done = False
        self._error = guide.error
        self._tally: Tally | None = None
        self._subtrees = Subtrees(guide, problem.targets) if problem.downward else None
        self._below: list[Floats] = []
        """The solved targets' shares of the completed mass, and then of the missing mass."""
        self._descent: Slicing | Exact | None = None

    def step(self, budget: Budget) -> Finding:
        """A sampled wave's finding has an estimate and no bounds."""
        pipeline = self.pipeline
        if not pipeline.idle:
            drive(pipeline, budget)
        if pipeline.idle and pipeline.ledger.completed > NOTHING and self._subtrees is not None:
            if self._tally is None:
                self._tally = Tally(self._wiring, pipeline, set(self._subtrees.seeded))
                return self._finding(with_shares=False)
            passes = (1 + (self._tally.missing > NOTHING)) * (len(self._subtrees.targets) > 0)
            while not self._tally.done or len(self._below) < passes:
                if budget.stop:
                    return self._finding(with_shares=False)
                if self._tally.done:
                    self._descend(self._subtrees, self._tally, budget)
                else:
                    self._tally.advance(budget)
        self.done = pipeline.idle
        return self._finding(self.done and pipeline.ledger.completed > NOTHING)

    def _descend(self, subtrees: Subtrees, tally: Tally, budget: Budget) -> None:
        descent = self._descent
        if descent is None:
            seeds = {table: flows[len(self._below)] for table, flows in tally.seeds.items()}
            self._descent = Slicing(*subtrees.problem(seeds))
        elif isinstance(descent, Slicing):
            budget.charge(descent.advance(self._memory))
            self._descent = descent if descent.tape is None else Exact(descent)
        elif (finding := descent.step(budget)) and finding.exact:
            assert descent.shares is not None
            self._below.append(descent.shares)
            self._error += finding.upper - finding.lower
            self._descent = None

    def _finding(self, with_shares: bool) -> Finding:
        pipeline, root = self.pipeline, self._guide.bound
        completed = root + pipeline.ledger.completed
        shares, placed, unplaced = None, np.zeros(1), np.ones(1)
        if with_shares and self._tally is not None:
            shares, placed, unplaced = self._marginals(self._tally)
        elif with_shares and self._problem.joint and len(self._problem.targets):
            shares = self._joint()
        if pipeline.wave.draws is not None:
            return Finding(estimate=Estimate(completed, None, shares) if self.done else None)
        missing = root + pipeline.ledger.missing(pipeline.held)
        error = self._error + 4 * ROUNDING * pipeline.sent * self._problem.graph.cards.max(
            initial=1
        )
        finding = bounded(completed, missing, error, shares, placed, unplaced)
        if shares is None:
            return finding._replace(exact=finding.exact and self.done, estimate=finding.estimate)
        if finding.exact:
            return finding
        # A component that the guide solved whole owes nothing to the minterms.
        apart, alone = solved(0.0, shares, error), np.broadcast_to(np.isnan(unplaced), shares.shape)
        for ours, theirs in zip(finding[2:4], apart[2:4], strict=True):
            assert ours is not None and theirs is not None
            ours[alone] = theirs[alone]
        return finding._replace(estimate=Estimate(None, None, shares))

    def _marginals(self, tally: Tally) -> tuple[Floats, Floats, Floats]:
        """The arguments of `bounded`. Nothing is unplaced in a solved component: that is NaN."""
        assert self._subtrees is not None
        cards, targets = self._problem.graph.cards, self._problem.targets
        starts = starts_of(cards[targets])
        first = np.zeros(len(cards), np.int64)
        first[targets] = starts[:-1]
        shares, placed, unplaced = np.zeros((3, starts[-1]))
        for variable in tally.flows.keys() & set(targets.tolist()):
            states = slice(first[variable], first[variable] + cards[variable])
            shares[states], placed[states] = tally.flows[variable]
            unplaced[states] = tally.unplaced[variable]
        if self._below:
            below, buckets = self._subtrees.targets, self._guide.plan.buckets
            states_below = spans(first[below], cards[below])
            hosts = np.append(buckets.variable, -1)[buckets.consumer[self._subtrees.tops]].tolist()
            after = [tally.flows[host][MISSING].sum() if host >= 0 else 0.0 for host in hosts]
            before = [tally.unplaced.get(host, np.nan) for host in hosts]
            shares[states_below] = self._below[COMPLETED]
            placed[states_below] = self._below[-1] * np.repeat(after, cards[below])
            unplaced[states_below] = np.repeat(before, cards[below])
        return shares, placed, unplaced

    def _joint(self) -> Floats:
        """The targets were never forgotten, so the sink has the completed mass by their states."""
        targets, (keys, masses) = self._problem.targets, self.pipeline.results()
        shares = np.zeros(self._problem.graph.cards[targets])
        states = tuple(self._wiring.slots.states(keys, target) for target in targets)
        shares[states] = np.exp2(masses - self.pipeline.ledger.completed)
        return shares.ravel()
