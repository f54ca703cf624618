"""The test of whether a branch has any model, which keeps one at hand: the *witness*.

A new branch contradicts the witness in a few variables. Mostly it is enough to repair the clauses
that this breaks. After some conflicts the test becomes an ordinary SAT search of the component,
with restarts, that decides on the most active variable.
"""

from procnet._native.intrinsics import lowest_one
from procnet._native.jit import inlined
from procnet.arrays import Ints
from procnet.solvers.andor.components import Graph, uses_of, word_of
from procnet.solvers.andor.learning import (
    LOW,
    NONE,
    Learner,
    assign,
    backtrack,
    decide,
    learn,
    most_active,
    promote,
    propagate,
    wide,
)

REFUTED, SATISFIED, UNDECIDED = range(3)

_PATIENCE = 4
"""So many conflicts end the repairs."""
_RESTART = 100


@inlined
def begin(solver: Learner, literal: int) -> None:
    """Open a branch, with what the latest clauses imply there."""
    state = solver.state[0]
    decide(solver, literal)
    state.failures, state.repaired = 0, state.assigned - 1
    place = 0
    while place < state.late:
        clause, open_, count = solver.clauses[solver.late[place]], NONE, 0
        for each in solver.literals[clause.start : clause.end]:
            if solver.truth[each] >= 0:
                open_, count = wide(each), count + 1
                if count > 1 or solver.truth[each]:
                    break
        if count > 1:
            state.late -= 1
            solver.late[place] = solver.late[state.late]
            continue
        if count and not solver.truth[open_]:
            assign(solver, open_, solver.late[place])
        place += 1


@inlined
def is_full(solver: Learner) -> bool:
    """Whether another clause might not fit."""
    count = solver.state[0].clauses
    room = len(solver.literals) - wide(solver.clauses[count - 1].end)
    return bool(count == len(solver.clauses) or room <= len(solver.variables))


@inlined
def satisfy(
    graph: Graph, solver: Learner, live: Ints, pieces: Ints, base: int, effort: int, adopts: bool
) -> int:
    """Go on with the test of the branch at level `base`, to which a success backtracks.

    If it `adopts` the model that it finds, that is the new witness.
    """
    state, outcome = solver.state[0], UNDECIDED
    while outcome == UNDECIDED:
        if state.effort > effort or is_full(solver):
            return UNDECIDED
        conflict = propagate(solver)
        if conflict != NONE:
            level = learn(solver, conflict) if state.level else base
            if level < base:
                solver.late[min(state.late, len(solver.late) - 1)] = state.clauses - 1
                state.late = min(state.late + 1, len(solver.late))
            if state.level == base:
                outcome = REFUTED
            else:
                backtrack(solver, max(level, base))
                asserted = solver.literals[solver.clauses[state.clauses - 1].start]
                assign(solver, wide(asserted), state.clauses - 1)
                state.failures += 1
                state.repaired = solver.level_starts[base]
        elif state.failures >= (state.restart if state.is_ranked else _PATIENCE):
            backtrack(solver, base)
            _restart(graph, solver, pieces)
        else:
            literal = most_active(solver) if state.is_ranked else _repair(graph, solver, live)
            if literal == NONE:
                outcome = SATISFIED
            else:
                decide(solver, literal)
    end_test(solver)
    if outcome == SATISFIED:
        for each in solver.trail[solver.level_starts[base] : state.assigned if adopts else 0]:
            solver.variables[each >> 1].witness = each & 1
        backtrack(solver, base)
    return outcome


@inlined
def end_test(solver: Learner) -> None:
    state = solver.state[0]
    for variable in solver.heap[: state.heaped]:
        solver.variables[variable].place = NONE
    state.heaped = state.is_ranked = 0


@inlined
def _restart(graph: Graph, solver: Learner, pieces: Ints) -> None:
    """The first one ranks the component's variables. The intervals follow the ruler sequence."""
    state = solver.state[0]
    if not state.is_ranked:
        state.is_ranked, state.restarts, state.call = 1, 0, state.call + 1
        for piece in pieces:
            bits = piece & LOW if word_of(piece) < len(graph.wanted) else 0
            while bits:
                number = 32 * word_of(piece) + lowest_one(bits)
                bits &= bits - 1
                variable = solver.variables[number]
                variable.candidate, variable.phase = state.call, variable.witness
                promote(solver.state, solver.variables, solver.heap, number)
                state.effort += 6
    state.restarts += 1
    state.restart = state.failures + _RESTART * (state.restarts & -state.restarts)


@inlined
def _repair(graph: Graph, solver: Learner, live: Ints) -> int:
    """A literal of some clause that the witness breaks once it is changed to fit the trail."""
    state, variables = solver.state[0], solver.variables
    first_clause = len(solver.truth) - 32 * len(graph.wanted)
    while state.repaired < state.assigned:
        literal = wide(solver.trail[state.repaired])
        if variables[literal >> 1].witness != literal & 1:
            for use in uses_of(graph, literal ^ 1):
                word = word_of(use)
                bits = use & live[word] if word < graph.first_soft else 0
                while bits:
                    remedy = _remedy(solver, first_clause + 32 * word + lowest_one(bits))
                    bits &= bits - 1
                    if remedy != NONE:
                        return remedy
        state.repaired += 1
    return NONE


@inlined
def _remedy(solver: Learner, number: int) -> int:
    clause, best, most = solver.clauses[number], NONE, -1.0
    solver.state[0].effort += 6
    for literal in solver.literals[clause.start : clause.end]:
        variable, truth = solver.variables[literal >> 1], solver.truth[literal]
        if truth > 0 or (truth == 0 and variable.witness == literal & 1):
            return NONE
        if truth == 0 and variable.activity > most:
            best, most = wide(literal), variable.activity
    return best
