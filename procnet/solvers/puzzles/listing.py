"""Every solution of a puzzle, depth first: Knuth's Algorithm X, on sets of bits.

A node takes the open group that has the fewest live options for how often it has run out of them
(Boussemart, Hemery, Lecoutre and Saïs, 2004). Each thread has a *lane*. Near the root the lanes all
go the same way, and from there they take the subtrees in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from procnet._native.intrinsics import count_ones, lowest_one
from procnet._native.jit import inlined, kernel
from procnet.arrays import Flags, Floats, Ints, Records, owners
from procnet.core import costs
from procnet.core.bounds import SumBounds, solved
from procnet.core.logs import LOG_ZERO, total
from procnet.core.workers import TURN_SECONDS, Workers
from procnet.solvers.andor.masses import ONE, ZERO, from_logs, log_of, plus, times
from procnet.solvers.graphs import IMPOSSIBLE
from procnet.solvers.puzzles.options import Puzzle
from procnet.tables.contraction import ROUNDING

_SHARED = 2.0**-12
"""A node that stands for more of the tree is visited by all lanes."""
_LEVEL = np.dtype(
    [("path", np.complex128), ("below", np.complex128), ("part", np.float64)]
    + [(name, np.int64) for name in ("option", "open", "branches")]
)
"""The mass of the options so far, and of the solutions found below. `part` is of the whole tree, if
all branches were alike. It came by the `option`, and has so many groups `open`. Until it is
opened, its `branches` are -1."""
_STATE = np.dtype(
    [(name, np.int64) for name in ("depth", "turn", "nodes")] + [("progress", np.float64)]
)


class _Rules(NamedTuple):
    groups: Ints
    conflicts: Ints
    """Each has a row of words, with a bit for each option."""
    weights: Records
    lanes: int


class _Lane(NamedTuple):
    state: Records
    """One record. A subtree is its own when the `turn` is 0."""
    levels: Records
    live: Ints
    untried: Ints
    open_groups: Ints
    """Each has a row for each level."""
    failures: Floats
    """Of each group, from 1."""
    masses: Records
    """Of the solutions that have each option."""


class Listing:
    def __init__(self, puzzle: Puzzle, lanes: int) -> None:
        groups, defaults = puzzle.groups, puzzle.defaults
        members = np.zeros((groups.rows, len(puzzle.options)), np.bool_)
        members[owners(groups.starts), groups.variables] = True
        weights = from_logs(puzzle.formula.weights[puzzle.options] - defaults)
        self._rules = _Rules(_words(members), _words(puzzle.conflicts), weights, lanes)
        self._puzzle, self._scale = puzzle, puzzle.formula.scale + math.fsum(defaults)
        self._lanes = [_new_lane(self._rules, turn) for turn in range(lanes)]

    @property
    def progress(self) -> float:
        return float(np.mean([lane.state["progress"] for lane in self._lanes]))

    def advance(self, workers: Workers) -> float:
        """Give a turn to as many of the hindmost lanes as there are threads. Return the price."""
        going = [lane for lane in self._lanes if lane.state["depth"] >= 0]
        going = sorted(going, key=lambda lane: lane.state["progress"][0])[: workers.count]
        most = int(TURN_SECONDS / costs.PUZZLE_WORD)
        efforts = workers.map(lambda lane: _search(self._rules, lane, most), going)
        return costs.SEARCH_CALL + costs.PUZZLE_WORD * max(efforts)

    def bounds(self) -> SumBounds:
        """Until the end, only Z from below."""
        lanes, formula = self._lanes, self._puzzle.formula
        stacks = (lane.levels["below"][: max(lane.state["depth"][0], 0) + 1] for lane in lanes)
        mass = total([log_of(each) for stack in stacks for each in stack.tolist()])
        nodes = sum(int(lane.state["nodes"][0]) for lane in lanes)
        terms = nodes + len(formula.weights) + np.abs(formula.weights).sum() + abs(self._scale)
        error = formula.error + 8 * ROUNDING * float(terms)
        if any(lane.state["depth"] >= 0 for lane in lanes):
            return SumBounds(lower=mass + self._scale).widened(error)
        if mass == LOG_ZERO:
            return IMPOSSIBLE
        logs = np.array([[*map(log_of, lane.masses.tolist())] for lane in lanes])
        marginals = self._puzzle.marginals(np.exp2(logs - mass).sum(axis=0))
        error += 8 * ROUNDING * 1000  # For the logarithm of the rarest marginal that is not tiny.
        return solved(mass + self._scale, marginals if len(marginals) else None, error)


def _words(rows: Flags) -> Ints:
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view("<i8").astype(np.int64)


def _new_lane(rules: _Rules, turn: int) -> _Lane:
    (count, words), state = rules.groups.shape, np.zeros(1, _STATE)
    height = min(count, len(rules.weights)) + 1
    levels, (live, untried) = np.zeros(height, _LEVEL), np.zeros((2, height, words), np.int64)
    open_groups = np.zeros((height, count), np.int64)
    levels[0], state["turn"] = (ONE, ZERO, 1.0, 0, count, -1), turn
    live[0], open_groups[0] = -1, np.arange(count)
    return _Lane(state, levels, live, untried, open_groups, np.ones(count), 0 * rules.weights)


@kernel
def _search(rules: _Rules, lane: _Lane, most: int) -> int:
    """Go on for about so much effort, and return how much."""
    state, effort = lane.state[0], 0
    while state.depth >= 0 and effort < most:
        level = lane.levels[state.depth]
        if level.branches < 0:
            effort += 20 + (level.open + 2) * (rules.groups.shape[1] + 3)
            _open(rules, lane, state.depth)
        if not _descend(rules, lane, state.depth):
            if state.depth:
                above = lane.levels[state.depth - 1]
                above.below = plus(above.below, level.below)
                lane.masses[level.option] = plus(lane.masses[level.option], level.below)
            state.depth -= 1
    return effort


@inlined
def _open(rules: _Rules, lane: _Lane, depth: int) -> None:
    """Choose a node's group. A solution, a dead end and another lane's subtree have no branches."""
    state, level, live = lane.state[0], lane.levels[depth], lane.live[depth]
    is_shared, is_own = level.part > _SHARED, True
    if depth and lane.levels[depth - 1].part > _SHARED and not (is_shared and level.open):
        is_own, state.turn = state.turn == 0, (state.turn + 1) % rules.lanes
    best, least, level.branches = 0, np.inf, 0
    for group in lane.open_groups[depth, : level.open if is_own else 0]:
        count = 0
        for word in range(len(live)):
            count += count_ones(np.uint64(rules.groups[group, word] & live[word]))
        score = count if is_shared else count / lane.failures[group]
        if count < 2 or score < least:
            best, least, level.branches = group, score, count
            if count < 2:
                lane.failures[group] += count == 0
                break
    for word in range(len(live) if level.branches else 0):
        lane.untried[depth, word] = rules.groups[best, word] & live[word]
    level.below = level.path if is_own and not level.open else ZERO
    state.progress += 0.0 if level.branches else level.part
    state.nodes += 1


@inlined
def _descend(rules: _Rules, lane: _Lane, depth: int) -> bool:
    """By the next untried option, if there is one."""
    untried, word = lane.untried[depth], 0
    while word < len(untried) and not untried[word]:
        word += 1
    if word == len(untried):
        return False
    bit = lowest_one(untried[word])
    untried[word] &= untried[word] - 1
    option, level, child = 64 * word + bit, lane.levels[depth], lane.levels[depth + 1]
    for each in range(len(untried)):
        lane.live[depth + 1, each] = lane.live[depth, each] & ~rules.conflicts[option, each]
    count = 0
    for group in lane.open_groups[depth, : level.open]:
        lane.open_groups[depth + 1, count] = group
        count += not rules.groups[group, word] >> bit & 1
    child.path, child.part = times(level.path, rules.weights[option]), level.part / level.branches
    child.below, child.option, child.open, child.branches = ZERO, option, count, -1
    lane.state[0].depth += 1
    return True
