"""One wave that maximises: it offers what completes, and bounds all that does not.

A minterm's mass is at least the weight of any assignment that extends it. So what was neither
offered nor beaten by an equal key weighs at most the heaviest that was shed, pruned or left over.

For the one best assignment keys forget and merge, and the winner is traced back through the record.
For several, or where the guide only bounds the sums, each key remembers its whole assignment.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from procnet.arrays import Ints, Words
from procnet.engine.explain.goal import Goal
from procnet.engine.explain.ranking import Ranking, spare_candidates
from procnet.minterms.guided import Wiring, wire
from procnet.minterms.trace import Tracer
from procnet.runtime import tasks
from procnet.runtime.batch import NOTHING, Batch, heaviest, indexed
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Finding, solved
from procnet.runtime.pipeline import Node, Wave, whole
from procnet.tables.guide import Guide

_LANE_WIDTH = 1 << 14
_MOST_LANES = 128


class Course(NamedTuple):
    """A finished guide, with a node for each chosen variable."""

    goal: Goal
    guide: Guide
    wiring: Wiring
    merges: bool
    weighs: bool
    """Whether every sum is solved, so that a completed mass is a true weight."""

    def assignments(self, keys: Words) -> Ints:
        """Of keys that have forgotten nothing."""
        states = np.zeros((len(keys), len(self.goal.chosen)), np.int64)
        for node in self.wiring.nodes:
            states[:, node.variable] = self.wiring.slots.states(keys, node.variable)
        return states

    def widest(self, memory: float) -> int:
        """The width of a wave that fits in so many bytes."""
        batches = 4 * int(self.goal.graph.cards.max(initial=1)) + 4
        batches += len(self.wiring.nodes) * self.merges
        return max(int(memory / (batches * (8 * self.wiring.words + 8))), 1)


def course_of(goal: Goal, guide: Guide, several: bool) -> Course:
    buckets = guide.plan.buckets
    weighs = bool(goal.chosen[buckets.variable[~buckets.solved]].all())
    merges = weighs and not several
    wiring = wire(guide, () if merges else np.flatnonzero(goal.chosen).tolist())
    # The summed variables come below all the chosen, and their messages stay in the mass.
    nodes = [node for node in wiring.nodes if goal.chosen[node.variable]]
    nodes = nodes if merges else [node._replace(forgets=False) for node in nodes]
    return Course(goal, guide, wiring._replace(nodes=nodes), merges, weighs)


class _Pruned(NamedTuple):
    """A node that drops the children which cannot beat the floor."""

    node: Node
    floor: float

    @property
    def forgets(self) -> bool:
        return self.node.forgets

    def extend(self, batch: Batch) -> Batch:
        children = self.node.extend(batch)
        rows = (children.masses > self.floor).nonzero()[0]
        if len(rows) == children.size:
            return children
        return Batch(children.keys.take(rows, 0), children.masses.take(rows))


class Beam:
    def __init__(
        self, course: Course, ranking: Ranking, width: int, tracer: Tracer | None, threads: int
    ) -> None:
        self._course, self._ranking = course, ranking
        guide, wiring = course.guide, course.wiring
        self._root, self._error = guide.bound, guide.error + course.goal.error
        ranking.allow(self._error)
        self._floor = ranking.floor - 2 * self._error - self._root
        nodes: Sequence[Node] = tracer.watching(wiring, self._root) if tracer else wiring.nodes
        if self._floor > NOTHING:
            nodes = [_Pruned(node, self._floor) for node in nodes]
        self._pipeline = wiring.pipeline(maximise=True)
        self._pipeline.nodes = nodes
        # A lane has a quota of its own, so only a single lane is sure to keep the heaviest.
        shared = not (guide.plan.buckets.is_whole or tracer) and width >= _LANE_WIDTH
        lanes = min(threads * max(width // (threads * _LANE_WIDTH), 1), _MOST_LANES)
        lanes = lanes if shared else 1
        self._pipeline.begin(Wave(width // lanes, 0, lanes, None, int(course.merges)))
        self._trail: _Trail | None = None

    @property
    def was_full(self) -> bool:
        """Whether a wider wave would have taken more."""
        return bool(self._pipeline.ledger.shed)

    def step(self, budget: Budget) -> bool:
        """Work until the budget says stop, or the wave is over and has been reported."""
        pipeline, course = self._pipeline, self._course
        if not pipeline.idle:
            tasks.drive(pipeline, budget)
            if not pipeline.idle:
                return False
        results, left_over = pipeline.results(), NOTHING
        if not course.merges:
            left_over = self._offer(results)
        elif results.size:
            self._trail = self._trail or _Trail(course, results.keys)
            while self._trail.node:
                if budget.stop:
                    return False
                released = whole(pipeline.record[self._trail.node - 1])[0]
                self._trail.step_back(released)
                budget.charge(3e-5 + 1e-8 * released.size)
            left_over = float(results.masses[0])
            self._ranking.offer_one(self._trail.states, self._root + left_over, self._error)
        unseen = max(pipeline.ledger.missing(pipeline.held), left_over, self._floor)
        self._ranking.bound_unseen(self._root + unseen + self._error)
        return True

    def _offer(self, results: Batch) -> float:
        """Offer the heaviest results, and return the heaviest of the rest."""
        course, error = self._course, self._error
        doubtful = 0 if course.weighs else spare_candidates(len(course.goal.chosen))
        kept, rest = heaviest(results, self._ranking.top + doubtful)
        weights = [
            solved(mass, None, error) if course.weighs else Finding(upper=mass).widened(error)
            for mass in (self._root + kept.masses).tolist()
        ]
        self._ranking.offer(course.assignments(kept.keys), weights)
        return float(rest.masses.max(initial=NOTHING))


class _Trail:
    """The way back from the sink: at each node, the heaviest child that has the winner's key."""

    def __init__(self, course: Course, key: Words) -> None:
        self._nodes, self._key = course.wiring.nodes, key
        self.node = len(self._nodes)
        self.states = np.zeros(len(course.goal.chosen), np.int64)

    def step_back(self, released: Batch) -> None:
        self.node -= 1
        node = self._nodes[self.node]
        masses = node.weigh(released)
        masses[node.follow(released, masses, indexed(self._key)) < 0] = NOTHING
        self.states[node.variable], row = divmod(int(masses.argmax()), released.size)
        self._key = released.keys[row : row + 1]
