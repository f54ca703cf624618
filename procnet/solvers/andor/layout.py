"""A formula as the arrays that the kernels read, and the upkeep of the learnt clauses."""

from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, Records, owners, row_sums, spans, starts_of
from procnet.core.logs import LOG_ZERO
from procnet.plan.hypergraph import Scopes, flagged
from procnet.solvers.andor.components import Graph
from procnet.solvers.andor.formula import WeightedClauses
from procnet.solvers.andor.learning import CLAUSE, NONE, STATE, VARIABLE, WATCHES, Learner
from procnet.solvers.andor.masses import from_logs

_TRUST = 10.0
_LATE = 32
_GLUE = 2
"""A clause that spans no more decision levels is never forgotten."""
_NEW_CLAUSES, _NEW_LITERALS = 2000, 30
"""The least room for learning between two clear-outs, and the literals allowed for each clause."""


class SearchLayout(NamedTuple):
    formula: WeightedClauses
    graph: Graph
    hard: Scopes
    """The long clauses."""
    soft: Scopes
    penalties: Floats
    """Of the soft clauses."""
    exclusive: Ints
    """Among the long clauses."""
    pairs: Ints
    units: Ints
    whole: Ints
    """The component of all nodes."""

    @property
    def variable_count(self) -> int:
        return len(self.formula.weights) // 2

    @property
    def words(self) -> int:
        return self.graph.first_soft + self.soft.rows // 32 + 1

    def wanted_literals(self, nodes: Ints) -> Ints:
        variables = nodes[nodes < self.variable_count]
        variables = variables[self.graph.wanted[variables >> 5] >> (variables & 31) & 1 == 1]
        return np.asarray(2 * variables[:, None] + np.arange(2)).ravel()

    def anchors(self) -> tuple[Ints, Ints]:
        """Every node, and a variable for it: itself, or the first of its clause."""
        variables, clauses = np.arange(self.variable_count), self.hard.followed_by(self.soft)
        hard = 32 * len(self.graph.wanted) + np.arange(self.hard.rows)
        soft = 32 * self.graph.first_soft + np.arange(self.soft.rows)
        firsts = clauses.variables[clauses.starts[:-1]] >> 1
        return np.concatenate([variables, hard, soft]), np.append(variables, firsts)

    def groups_among(self, nodes: Ints) -> Scopes:
        """The exclusive clauses."""
        is_open = flagged(self.clauses_among(nodes)[0], self.hard.rows)
        return self.hard.take(self.exclusive[is_open[self.exclusive]])

    def clauses_among(self, nodes: Ints) -> tuple[Ints, Ints]:
        """The long ones and the soft ones, by their numbers."""
        hard, soft = 32 * len(self.graph.wanted), 32 * self.graph.first_soft
        return nodes[(nodes >= hard) & (nodes < soft)] - hard, nodes[nodes >= soft] - soft


def layout_of(
    formula: WeightedClauses, priority: Floats, wanted: Ints, propagation: str
) -> SearchLayout:
    """The formula must have no empty clause. `wanted` holds literals."""
    count, clauses = len(formula.weights) // 2, formula.clauses
    lengths, is_soft = np.diff(clauses.starts), formula.penalties > LOG_ZERO
    if propagation == "check":  # A soft clause is only read once it is broken.
        is_soft |= (lengths > 1) & ~formula.exclusive
    # A clause lies beside the others of its deepest variable, so that a component has few pieces.
    by_depth = np.argsort(
        np.maximum.reduceat(clauses.variables, clauses.starts[:-1]), kind="stable"
    )
    long, weak = by_depth[(~is_soft & (lengths > 2))[by_depth]], by_depth[is_soft[by_depth]]
    hard, soft = clauses.take(long), clauses.take(weak)
    pairs = clauses.take(np.flatnonzero(~is_soft & (lengths == 2))).variables.reshape(-1, 2)
    units = clauses.take(np.flatnonzero(~is_soft & (lengths == 1))).variables

    first_hard = count // 32 + 1
    first_soft = first_hard + hard.rows // 32 + 1
    rows = np.append(32 * first_hard + np.arange(hard.rows), 32 * first_soft + np.arange(soft.rows))
    both = hard.followed_by(soft)
    nodes, literals = rows[owners(both.starts)], both.variables
    ends = np.concatenate([pairs >> 1, np.column_stack([literals >> 1, nodes])])
    links = _pieces(ends.ravel(), ends[:, ::-1].ravel(), 32 * first_soft + soft.rows)
    whole = _pieces(np.zeros(count + len(rows), np.int64), np.append(np.arange(count), rows), 1)
    degrees = row_sums(links.starts, np.bitwise_count(links.variables.astype(np.uint32)))
    graph = Graph(
        *links,
        *_pieces(literals, nodes, 2 * count + 2),
        from_logs(formula.weights),
        from_logs(formula.penalties[weak]),
        _words(flagged(wanted >> 1, 32 * first_hard)),
        priority,
        degrees,
        first_soft,
        propagation not in ("check", "forward"),
        _TRUST,
    )
    exclusive, root = np.flatnonzero(formula.exclusive[long]), whole.variables
    penalties = formula.penalties[weak]
    root = np.append(len(root), root)
    return SearchLayout(formula, graph, hard, soft, penalties, exclusive, pairs, units, root)


def _words(flags: Records) -> Ints:
    return np.packbits(flags, bitorder="little").view("<u4").astype(np.int64)


def _pieces(rows: Ints, nodes: Ints, count: int) -> Scopes:
    """For each of `count` rows, the set of the nodes that are listed with it."""
    pairs = np.sort(rows << 32 | nodes)
    firsts = np.flatnonzero(np.diff(pairs >> 5, prepend=-1))
    bits, heads = np.bitwise_or.reduceat(1 << (pairs & 31), firsts), pairs[firsts]
    starts = starts_of(np.bincount(heads >> 32, minlength=count))
    return Scopes(starts, (heads & 0xFFFFFFFF) >> 5 << 32 | bits)


def new_solver(layout: SearchLayout) -> Learner | None:
    """With the unit clauses on its trail, unless they contradict."""
    count, hard, pairs = layout.variable_count + 1, layout.hard, layout.pairs
    units = np.unique(np.append(layout.units, 2 * count - 1))
    if not np.diff(units >> 1).all():
        return None
    state, variables = np.zeros(1, STATE), np.zeros(count, VARIABLE)
    truth, trail = np.zeros(2 * count, np.int8), np.zeros(count, np.uint32)
    truth[units], truth[units ^ 1], trail[: len(units)] = 1, -1, units
    variables["place"] = variables["reason"] = NONE
    variables["witness"][:-1] = layout.formula.weights.reshape(-1, 2).argmax(axis=1)
    starts = np.append(np.arange(2 * count), 2 * count + hard.starts)
    clauses = np.zeros(len(starts) - 1, CLAUSE)
    clauses["start"], clauses["end"] = starts[:-1], starts[1:]
    state["assigned"], state["clauses"], state["bump"] = len(units), len(clauses), 1.0
    state["failures"] = 1 << 30  # There is no witness to repair yet.
    causes, exclusive = pairs.ravel() ^ 1, np.zeros(2 * count, np.uint32)
    groups = hard.take(layout.exclusive)
    exclusive[groups.variables] = 2 * count + layout.exclusive[owners(groups.starts)]
    solver = Learner(
        state,
        truth,
        variables,
        trail,
        np.zeros(count + 1, np.uint32),
        starts_of(np.bincount(causes, minlength=2 * count)).astype(np.uint32),
        pairs[:, ::-1].ravel()[np.argsort(causes, kind="stable")].astype(np.uint32),
        exclusive,
        clauses,
        np.append(np.arange(2 * count), hard.variables).astype(np.uint32),
        np.zeros(0, WATCHES),
        np.zeros(0, np.int64),
        np.zeros(count, np.uint32),
        np.zeros(count, np.uint32),
        np.zeros(_LATE, np.int64),
    )
    return cleared(solver, 0)


def cleared(solver: Learner, memory: float) -> Learner:
    """With room to learn, made by forgetting the less useful half of the learnt clauses."""
    state, count = solver.state[0], len(solver.truth)
    clauses = solver.clauses[: state["clauses"]]
    glue, lengths = clauses["glue"], (clauses["end"] - clauses["start"]).astype(np.int64)
    learnt = np.flatnonzero(glue)
    worth = np.where(glue <= _GLUE, -1, glue + 0.01 * lengths + 4 * (1 - clauses["used"]))[learnt]
    ranked = learnt[np.argsort(worth, kind="stable")]
    most = max(len(learnt) * 6 // 10, np.count_nonzero(worth < 0))
    most = min(most, np.searchsorted(np.cumsum(lengths[ranked]), memory / 100))
    stays = ~flagged(ranked[most:], len(clauses))
    assigned = solver.trail[: state["assigned"]] >> 1
    implied = assigned[solver.variables["reason"][assigned] != NONE]
    stays[solver.variables["reason"][implied]] = True
    solver.variables["reason"][implied] = np.cumsum(stays)[solver.variables["reason"][implied]] - 1

    kept, lengths = clauses[stays], lengths[stays]
    starts = starts_of(lengths)
    extra = int(min(_NEW_CLAUSES + 4 * state["conflicts"] ** 0.5 + len(clauses) / 16, memory / 1e4))
    extra = max(extra, 20)
    literals = np.empty(starts[-1] + _NEW_LITERALS * extra + count, np.uint32)
    literals[: starts[-1]] = solver.literals[spans(kept["start"].astype(np.int64), lengths)]
    kept["start"], kept["end"], kept["used"] = starts[:-1], starts[1:], 0

    sides = literals[starts[count:-1, None] + np.arange(2)].astype(np.int64)
    entries = np.arange(count, len(kept))[:, None] << 32 | sides[:, ::-1]
    watches, sizes = np.zeros(count, WATCHES), np.bincount(sides.ravel(), minlength=count)
    firsts = starts_of(2 * sizes + 4)
    watches["start"], watches["size"], watches["room"] = firsts[:-1], sizes, np.diff(firsts)
    # A list doubles when it is full, and is never longer than its literal has clauses.
    pool = np.empty(firsts[-1] + 4 * len(literals), np.int64)
    pool[spans(firsts[:-1], sizes)] = np.sort(sides.ravel() << 32 | np.arange(sides.size))
    places = spans(firsts[:-1], sizes)
    pool[places] = entries.ravel()[pool[places] & 0xFFFFFFFF]
    state["clauses"], state["pooled"], state["late"] = len(kept), firsts[-1], 0
    clauses = np.append(kept, np.zeros(extra, CLAUSE))
    return solver._replace(clauses=clauses, literals=literals, watches=watches, pool=pool)
