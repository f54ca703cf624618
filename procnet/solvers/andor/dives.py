"""Worlds with weights, by dives that never meet a dead end.

A dive takes the variables in turn. Where both values still have a model it chooses by chance, and
divides its weight by that chance. This is Knuth's estimator on a tree that a SAT solver prunes: see
Gogate and Dechter, "SampleSearch: Importance Sampling in Presence of Determinism" (2011).
"""

from typing import NamedTuple

import numpy as np

from procnet._native.jit import inner_loop, kernel
from procnet.arrays import Flags, Floats, Ints, Records
from procnet.core import costs
from procnet.core.workers import TURN_SECONDS
from procnet.errors import ImpossibleEvidence
from procnet.plan.order import ranks_of
from procnet.solvers.andor.components import Graph
from procnet.solvers.andor.layout import SearchLayout, cleared
from procnet.solvers.andor.learning import LOW, Learner, backtrack
from procnet.solvers.andor.witness import REFUTED, SATISFIED, UNDECIDED, begin, is_full, satisfy

_ROOT, _OPEN, _RIVAL, _OWN = range(4)
"""What a dive is at: a first model, the next variable, the test of the value that the witness does
not have, or the other value."""
_CROWDED = -1
"""Beside the outcomes of a test: it needs room to learn."""
_POSITION = np.dtype([(name, np.int64) for name in ("stage", "place", "level")])


class _Course(NamedTuple):
    position: Records
    """One record."""
    order: Ints
    live: Ints
    pieces: Ints
    """The whole formula, unpacked and packed."""
    wishes: Flags
    """The value that each variable takes if it has the choice."""
    chose: Flags


class Dive(NamedTuple):
    truths: Flags
    chose: Flags
    """Which variables could have had the other value."""


def first_chances(layout: SearchLayout) -> Floats:
    """That each variable is true if it has the choice, by the weights alone.

    A state competes with those of its group that a dive comes to later.
    """
    chances, weights = layout.formula.chances, layout.formula.weights
    groups = layout.hard.take(layout.exclusive).sorted_by(ranks_of(_order(layout)).repeat(2))
    for group in range(groups.rows):
        states = groups.of(group)[::-1]
        chances[states >> 1] = np.exp2(weights[states] - np.logaddexp2.accumulate(weights[states]))
    return chances


def _order(layout: SearchLayout) -> Ints:
    return np.argsort(-layout.graph.priority, kind="stable")


class Diver:
    """What it learns makes later dives quicker, but a dive's end depends on its wishes alone."""

    def __init__(self, layout: SearchLayout, solver: Learner, memory: float) -> None:
        self._graph, self._solver, self._memory = layout.graph, solver, memory
        pieces, live = layout.whole[1:], np.zeros(layout.words, np.int64)
        live[pieces >> 32] = pieces & LOW
        flags = np.zeros((2, layout.variable_count), np.bool_)
        self._course = _Course(np.zeros(1, _POSITION), _order(layout), live, pieces, *flags)

    def begin(self, wishes: Flags) -> None:
        """The last dive must have ended."""
        self._course.wishes[:], self._course.chose[:] = wishes, False

    def advance(self) -> tuple[float, Dive | None]:
        """Work for a moment. Return the price, and the dive if that has ended it."""
        state = self._solver.state[0]
        effort = int(state["effort"])
        limit = effort + int(TURN_SECONDS / costs.SEARCH_EFFORT)
        outcome = _dive(self._graph, self._solver, self._course, limit)
        price = costs.SEARCH_CALL + costs.SEARCH_EFFORT * (int(state["effort"]) - effort)
        if outcome == REFUTED:
            raise ImpossibleEvidence
        if outcome == SATISFIED:
            truths = self._solver.variables["witness"][:-1] > 0
            return price, Dive(truths, self._course.chose.copy())
        if outcome == _CROWDED:
            self._solver = cleared(self._solver, self._memory)
        return price, None


@kernel
def _dive(graph: Graph, solver: Learner, course: _Course, effort: int) -> int:
    return _go_down(graph, solver, course, effort)


@inner_loop
def _go_down(graph: Graph, solver: Learner, course: _Course, effort: int) -> int:
    """Once every variable is assigned, the witness is the world."""
    at = course.position[0]
    while at.place < len(course.order):
        variable = course.order[at.place]
        own = 2 * variable + solver.variables[variable].witness
        if at.stage == _OPEN:
            if solver.truth[own]:
                at.place += 1
                continue
            at.stage, at.level = _RIVAL, at.level + 1
            begin(solver, own ^ 1)
        adopts = at.stage != _RIVAL or course.wishes[variable] != own & 1
        outcome = satisfy(graph, solver, course.live, course.pieces, at.level, effort, adopts)
        if outcome == UNDECIDED:
            return _CROWDED if is_full(solver) else UNDECIDED
        if outcome == REFUTED and at.stage == _ROOT:
            return REFUTED
        course.chose[variable] |= at.stage == _RIVAL and outcome == SATISFIED
        at.stage = _OPEN if adopts and outcome == SATISFIED else _OWN
        if at.stage == _OWN:
            backtrack(solver, at.level - 1)
            begin(solver, own)
    backtrack(solver, 0)
    at.place = at.level = 0
    return SATISFIED
