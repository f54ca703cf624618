"""One solution of a small formula with no structure, by backtracking that looks ahead.

On such a formula near its threshold, this can be many times quicker than learning or walking.
"""

import numpy as np

from procnet._native.jit import inner_loop, kernel
from procnet.arrays import Flags, Ints
from procnet.core import costs
from procnet.core.logs import LOG_ZERO
from procnet.solvers.andor.components import Graph
from procnet.solvers.andor.formula import WeightedClauses
from procnet.solvers.andor.layout import layout_of, new_solver
from procnet.solvers.andor.learning import NONE, Learner, backtrack, decide, wide
from procnet.solvers.andor.lookahead import Lookahead, look_ahead, new_lookahead
from procnet.solvers.andor.witness import REFUTED, SATISFIED, UNDECIDED
from procnet.solvers.logic.encoding import Clauses


class Descent:
    """No clause may be empty."""

    def __init__(self, clauses: Clauses, others: Flags) -> None:
        """The variables that no clause has are as in `others`."""
        self._variables, self._truths = np.unique(clauses.variables >> 1), others.copy()
        hard, none = np.full(clauses.rows, LOG_ZERO), self._variables[:0]
        formula = WeightedClauses(np.zeros(2 * len(others)), clauses, hard, hard > 0, none, 0, 0)
        count = len(self._variables)
        self._layout = layout_of(formula.renumbered(self._variables), np.zeros(count), none, "arc")
        self._solver = new_solver(self._layout)
        self._room = new_lookahead(count, len(clauses.variables))
        self._is_second = np.zeros(count + 1, np.bool_)
        self.is_refuted = self._solver is None
        self.solution: Flags | None = None

    def go_on(self, seconds: float) -> None:
        """Until it is decided, or has done so many seconds' worth."""
        if (solver := self._solver) is None:
            return
        effort = int(solver.state["effort"][0] + seconds / costs.SEARCH_EFFORT)
        graph, pieces = self._layout.graph, self._layout.whole[1:]
        outcome = _descend(graph, solver, self._room, pieces, self._is_second, effort)
        self.is_refuted = outcome == REFUTED
        if outcome == SATISFIED:
            self._truths[self._variables] = solver.truth[1:-2:2] > 0
            self.solution = self._truths


@kernel
def _descend(
    graph: Graph, solver: Learner, room: Lookahead, pieces: Ints, is_second: Flags, effort: int
) -> int:
    state = solver.state[0]
    while state.effort < effort:
        if look_ahead(graph, solver, room, pieces):
            literal = _best_literal(solver, room)
            if literal == NONE:
                return SATISFIED
            is_second[state.level + 1] = False
        else:
            level = state.level
            while is_second[level]:
                level -= 1
            if not level:
                return REFUTED
            literal, is_second[level] = wide(solver.trail[solver.level_starts[level]]) ^ 1, True
            backtrack(solver, level - 1)
        decide(solver, literal)
    return UNDECIDED


@inner_loop
def _best_literal(solver: Learner, room: Lookahead) -> int:
    """Of the variable with the best score, the value that is pushed for harder."""
    best, most = NONE, -np.inf
    for variable in range(len(solver.variables)):
        if not solver.truth[2 * variable] and solver.variables[variable].activity > most:
            best, most = 2 * variable, solver.variables[variable].activity
    return best if best == NONE else best + int(room.pressure[best + 1] > room.pressure[best])
