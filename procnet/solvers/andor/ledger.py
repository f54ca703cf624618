"""The account of a search in mid-course, added up afresh from its stacks.

Every world is in a branch that has been summed, or in a part that is still open. Of an open part
the witness is completed mass, and a bound on all of it is missing mass.
"""

from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, owners, row_sums
from procnet.core import costs
from procnet.core.logs import LOG_ZERO, total
from procnet.plan.hypergraph import flagged
from procnet.solvers.andor.masses import log_of
from procnet.solvers.andor.search import NEW, SPLIT
from procnet.solvers.andor.searcher import Searcher
from procnet.solvers.andor.tables import upper_bound
from procnet.solvers.andor.team import Team

_MOST_FRAMES, _MOST_SECONDS = 64, 0.05
"""Of one account. A component further down counts as open."""


class Masses(NamedTuple):
    """Of the worlds of some nodes."""

    completed: float
    missing: float
    marginals: Floats
    """Of the completed mass, by literal. They mean nothing outside those nodes."""


class StackLedger:
    def __init__(self, team: Team, guide: int) -> None:
        """Open parts are bounded by guides of so many entries, while there is `credit`."""
        self._team, self._layout, self._guide = team, team.layout, guide
        self.credit = 0.0
        self.seconds = 0.0
        """The price of the last account."""
        self._guided: dict[tuple[bytes, int | None], float] = {}
        self._earlier = self._guided
        self._frame_seconds = costs.FRAME_ACCOUNT.of(32 * team.layout.words)
        self._deepest = min(_MOST_SECONDS / self._frame_seconds, _MOST_FRAMES)
        self._none = np.zeros(2 * team.layout.variable_count)

    def account(self) -> Masses:
        self._earlier, self._guided, self.seconds = self._guided, {}, 0.0
        return self._branch(self._team.searchers, 0)

    def _component(self, searchers: list[Searcher], depth: int) -> Masses:
        """An OR node, which all these searchers have on their stacks."""
        searcher, frame = searchers[0], searchers[0].stack.frames[depth]
        nodes = searcher.nodes(depth)
        self.seconds += self._frame_seconds
        if depth > self._deepest or (frame["stage"] == NEW and not frame["is_second"]):
            return self._open(searcher, nodes)
        whole, literals = self._bound(nodes), self._layout.wanted_literals(nodes)
        sides = [
            [each for each in searchers if each.stack.frames["is_second"][depth] == side]
            for side in (0, 1)
        ]
        if all(sides):
            other = self._branch(sides.pop(), depth)
        elif frame["fork"] or frame["is_second"]:
            mass, marginals = self._team.finished.get(frame["fork"]) or searcher.first(depth)
            other = Masses(log_of(mass), LOG_ZERO, self._none.copy())
            other.marginals[literals] = marginals
        else:
            other = Masses(LOG_ZERO, self._bound(nodes, int(frame["literal"]) ^ 1), self._none)
        own = self._branch(sides[0] or sides[1], depth)
        completed, marginals = total([own.completed, other.completed]), self._none
        if completed > LOG_ZERO and len(literals):
            marginals = own.marginals * 2.0 ** (own.completed - completed)
            marginals += other.marginals * 2.0 ** (other.completed - completed)
        return Masses(completed, min(total([own.missing, other.missing]), whole), marginals)

    def _branch(self, searchers: list[Searcher], depth: int) -> Masses:
        """An AND node: what has been summed, times the component in hand, times those to come."""
        searcher, frame = searchers[0], searchers[0].stack.frames[depth]
        if frame["stage"] != SPLIT:
            literal = int(frame["literal"] ^ frame["is_second"]) if depth else None
            return Masses(LOG_ZERO, self._bound(searcher.nodes(depth), literal), self._none)
        completed, missing = log_of(complex(frame["product"])), LOG_ZERO
        marginals, parts = searcher.stack.marginals.copy(), []
        if len(nodes := searcher.nodes_to_come(depth)):
            parts.append((nodes, self._open(searcher, nodes)))
        if searcher.depth > depth:
            parts.append((searcher.nodes(depth + 1), self._component(searchers, depth + 1)))
        for nodes, part in parts:
            all_of_it = total([part.completed, part.missing])
            missing = total([completed + part.missing, missing + all_of_it])
            completed += part.completed
            literals = self._layout.wanted_literals(nodes)
            marginals[literals] = part.marginals[literals]
        return Masses(completed, missing, marginals)

    def _open(self, searcher: Searcher, nodes: Ints) -> Masses:
        layout, witness = self._layout, searcher.solver.variables["witness"][:-1]
        if not layout.graph.tests:
            return Masses(LOG_ZERO, self._bound(nodes), self._none)
        holds = np.column_stack([1 - witness, witness]).ravel().astype(np.float64)
        variables, soft = nodes[nodes < layout.variable_count], layout.clauses_among(nodes)[1]
        clauses = layout.soft.take(soft)
        broken = row_sums(clauses.starts, holds[clauses.variables]) == 0
        weight = layout.formula.weights[2 * variables + witness[variables]].sum()
        return Masses(
            float(weight + layout.penalties[soft[broken]].sum()), self._bound(nodes), holds
        )

    def _bound(self, nodes: Ints, literal: int | None = None) -> float:
        """On the mass of these nodes' worlds in which the literal holds."""
        key = nodes.tobytes(), literal
        if key in self._earlier:
            self._guided[key] = self._earlier[key]
        elif self.credit > 0 and len(nodes):
            self._guided[key], price = upper_bound(self._layout, nodes, literal, self._guide)
            self.credit -= price
        return min(self._guided.get(key, np.inf), self._unconstrained(nodes))

    def _unconstrained(self, nodes: Ints) -> float:
        """The mass that there would be with none but the exclusive clauses."""
        layout = self._layout
        weights, variables = (
            layout.formula.weights.reshape(-1, 2),
            nodes[nodes < layout.variable_count],
        )
        groups, booleans = layout.groups_among(nodes), flagged(variables, len(weights))
        is_open = booleans[groups.variables >> 1]
        sums = np.full(groups.rows, LOG_ZERO)
        states = groups.variables[is_open]
        np.logaddexp2.at(sums, owners(groups.starts)[is_open], layout.formula.weights[states])
        booleans[states >> 1] = False
        return float(sums.sum() + np.logaddexp2(*weights[booleans].T).sum())
