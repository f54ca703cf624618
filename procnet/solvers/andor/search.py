"""Depth-first AND/OR search over components, with an explicit stack, so that it can stop anywhere.

A learnt clause follows from the whole formula, so it may undercount a component whose sibling has
no model, and spoil the cache. Here no branch is split until it is known to have a model: the
witness is always a model of the whole formula that agrees with every branch that has been split.
So each sum is true of its component alone, and any thread may use it at once. A search that does
not test its branches learns nothing, and so needs no witness.

A solved component leaves the marginals of its wanted variables in `marginals`. Those of a first
branch wait on a stack of their own, to be mixed with the second's. A search on one thread can also
keep its trace, in which each mass has a gate.
"""

from typing import NamedTuple

import numpy as np

from procnet._native.intrinsics import bits_of, float_of, lowest_one
from procnet._native.jit import inlined, inner_loop, kernel
from procnet.arrays import Floats, Ints, Records
from procnet.solvers.andor.cache import Cache, add, chain_of, find, gate_of, marginals_of, mass_of
from procnet.solvers.andor.components import Graph, choose, pieces_of, settle, split, word_of
from procnet.solvers.andor.learning import LOW, NONE, Learner, backtrack
from procnet.solvers.andor.lookahead import Lookahead, look_ahead
from procnet.solvers.andor.masses import ONE, ZERO, fraction, plus, times
from procnet.solvers.andor.trace import assignment, both, either, has_room
from procnet.solvers.andor.witness import REFUTED, SATISFIED, UNDECIDED, begin, is_full, satisfy

PAUSED, FINISHED, CRAMPED, CROWDED, TRACE_FULL = range(5)
"""The third asks for a larger stack, and the fourth for room to learn."""
NEW, TESTING, SPLIT = range(3)

FRAME = np.dtype(
    [("first", np.complex128), ("product", np.complex128)]
    + [(name, np.int64) for name in ("component", "chain", "literal", "is_second", "stage", "fork")]
    + [(name, np.int64) for name in ("start", "next", "end", "saved", "saved_end")]
    + [(name, np.int64) for name in ("began", "refuted", "first_gate", "gate")]
)
"""An OR node, with the mass of its `first` branch, and the `product` so far in the present one.

That branch's components lie on the stack from `start`, and those from `next` to `end` are still to
come. At a `fork`, another searcher has the other branch. It `began` at that count of effort.
"""
COUNTS = np.dtype(
    [(name, np.int64) for name in ("depth", "deepest", "nodes", "dead_ends", "cache_hits")]
)


class Stack(NamedTuple):
    counts: Records
    """One record."""
    frames: Records
    """Frame 0 has the whole formula and only one branch. A frame's number is its decision level."""
    components: Ints
    live: Ints
    work: Ints
    marginals: Floats
    saved: Ints
    """The bits of floats, as the cache keeps them."""
    trace: Ints


class Limits(NamedTuple):
    nodes: int
    effort: int


@kernel
def search(
    graph: Graph, solver: Learner, stack: Stack, room: Lookahead, cache: Cache, limits: Limits
) -> int:
    """Go on until either limit is reached, or the root or a fork is done."""
    return _search(graph, solver, stack, room, cache, limits)


@inner_loop
def _search(
    graph: Graph, solver: Learner, stack: Stack, room: Lookahead, cache: Cache, limits: Limits
) -> int:
    counts, state, live = stack.counts[0], solver.state[0], stack.live
    while True:
        frame = stack.frames[counts.depth]
        pieces = pieces_of(stack.components, frame.component)
        if not has_room(stack.trace, len(solver.variables)):
            return TRACE_FULL
        if frame.stage != SPLIT:
            if counts.nodes >= limits.nodes or state.effort > limits.effort:
                return PAUSED
            if frame.stage == NEW:
                _open(graph, solver, stack, pieces)
            if graph.tests:
                outcome = satisfy(graph, solver, live, pieces, counts.depth, limits.effort, True)
            else:
                outcome = SATISFIED if look_ahead(graph, solver, room, pieces) else REFUTED
            if outcome == UNDECIDED:
                return CROWDED if is_full(solver) else PAUSED
            frame.stage = SPLIT
            if outcome == REFUTED:
                frame.product = ZERO
                frame.refuted += 1
                for piece in pieces:
                    live[word_of(piece)] = 0
                continue
            assigned = solver.trail[solver.level_starts[counts.depth] : state.assigned]
            frame.gate = assignment(stack.trace, live, assigned)
            mass = settle(graph, live, assigned, stack.marginals)
            lone, frame.end, spent = split(
                graph,
                live,
                stack.work,
                stack.components,
                frame.component,
                frame.end,
                stack.marginals,
            )
            frame.product = times(mass, lone)
            counts.nodes += counts.depth > 0 and mass.real > 0
            frame.refuted += mass.real == 0
            state.effort += 100 + spent + 8 * len(assigned)
        elif frame.next < frame.end and frame.product.real:
            if not _descend(graph, stack, cache, state.effort):
                return CRAMPED
        elif frame.fork or not counts.depth:
            return FINISHED
        elif not frame.is_second:
            frame.saved_end += _save(graph, pieces, stack.marginals, stack.saved[frame.saved :])
            frame.first, frame.is_second, frame.stage = frame.product, 1, NEW
            frame.first_gate = frame.gate
        else:
            backtrack(solver, counts.depth - 1)
            if not _ascend(graph, stack, cache, pieces):
                return PAUSED


@inlined
def _open(graph: Graph, solver: Learner, stack: Stack, pieces: Ints) -> None:
    """The first branch follows the witness, so that only the second needs a test."""
    depth = stack.counts[0].depth
    frame = stack.frames[depth]
    for piece in pieces:
        stack.live[word_of(piece)] = piece & LOW
    frame.stage, frame.product = TESTING, ONE
    frame.next = frame.end = frame.start
    if not depth:
        return
    backtrack(solver, depth - 1)
    if not frame.is_second:
        variable = choose(graph, solver, stack.live, pieces)
        frame.literal = 2 * variable + solver.variables[variable].witness
    begin(solver, frame.literal ^ frame.is_second)


@inlined
def _descend(graph: Graph, stack: Stack, cache: Cache, effort: int) -> bool:
    """Take the next component from the cache, or give it a frame. False if that has no room."""
    counts = stack.counts[0]
    frame = stack.frames[counts.depth]
    pieces = pieces_of(stack.components, frame.next)
    chain = chain_of(cache, pieces)
    entry = find(cache, chain, pieces)
    if entry != NONE:
        frame.product = times(frame.product, mass_of(cache, entry))
        frame.gate = both(stack.trace, frame.gate, gate_of(cache, entry))
        _mix(graph, pieces, stack.marginals, 0.0, marginals_of(cache, entry), 1.0)
        counts.cache_hits += 1
    else:
        most = 64 * len(pieces)
        if frame.end + most > len(stack.components) or frame.saved_end + most > len(stack.saved):
            return False
        counts.depth += 1
        counts.deepest = max(counts.deepest, counts.depth)
        child = stack.frames[counts.depth]
        child.component, child.chain, child.start = frame.next, chain, frame.end
        child.stage, child.is_second, child.fork, child.first = NEW, 0, 0, ZERO
        child.began, child.refuted = effort, 0
        child.saved = child.saved_end = frame.saved_end
    frame.next += 1 + len(pieces)
    return True


@inlined
def _ascend(graph: Graph, stack: Stack, cache: Cache, pieces: Ints) -> bool:
    """Add up the two branches, for the parent and the cache. False if the cache is full."""
    counts = stack.counts[0]
    frame, parent = stack.frames[counts.depth], stack.frames[counts.depth - 1]
    mass, saved = plus(frame.first, frame.product), stack.saved[frame.saved : frame.saved_end]
    counts.dead_ends += frame.refuted == 2
    own = fraction(frame.product, mass) if mass.real else 0.0
    if len(saved) and mass.real:
        _mix(graph, pieces, stack.marginals, own, saved, fraction(frame.first, mass))
        _save(graph, pieces, stack.marginals, saved)
    gate = either(stack.trace, frame.first_gate, frame.gate, own)
    parent.product, parent.gate = times(parent.product, mass), both(stack.trace, parent.gate, gate)
    counts.depth -= 1
    return add(cache, frame.chain, pieces, mass, gate, saved)


@inlined
def _save(graph: Graph, pieces: Ints, marginals: Floats, saved: Ints) -> int:
    count = 0
    for piece in pieces:
        if word_of(piece) >= len(graph.wanted):
            break
        bits = piece & graph.wanted[word_of(piece)]
        while bits:
            literal = 64 * word_of(piece) + 2 * lowest_one(bits)
            bits &= bits - 1
            for side in range(2):
                saved[np.uint32(count + side)] = bits_of(marginals[np.uint32(literal + side)])
            count += 2
    return count


@inlined
def _mix(
    graph: Graph, pieces: Ints, marginals: Floats, own: float, saved: Ints, other: float
) -> None:
    count = 0
    for piece in pieces:
        if word_of(piece) >= len(graph.wanted):
            break
        bits = piece & graph.wanted[word_of(piece)]
        while bits:
            literal = 64 * word_of(piece) + 2 * lowest_one(bits)
            bits &= bits - 1
            for side in range(2):
                place, theirs = np.uint32(literal + side), float_of(saved[np.uint32(count + side)])
                marginals[place] = own * marginals[place] + other * theirs
            count += 2
