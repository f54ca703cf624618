"""A component as tables again, for elimination to sum it, or for mini-buckets to bound it."""

import math
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, owners, row_sums, spans, starts_of
from procnet.core import costs
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.workers import Workers
from procnet.model.factor_graph import FactorGraph
from procnet.plan.buckets import eliminate
from procnet.plan.hypergraph import Scopes, flagged, singletons
from procnet.plan.order import min_fill
from procnet.solvers.andor.layout import SearchLayout
from procnet.solvers.exact.slices import Exact, Slicing
from procnet.solvers.reduction import Reduced
from procnet.tables.guide import Guide, GuidePlan

_MOST_ENTRIES = 1 << 14
"""A clause whose table would be larger is left out."""
_HOPELESS = 2.0**48
_TRIAL = 30
"""A first tree of up to so many times the time allowed is worth improving."""


class Tabled(NamedTuple):
    graph: FactorGraph
    variables: Ints
    states: Ints
    """For each literal of the formula: its variable in the graph, and the state that it names."""
    is_whole: bool
    """Otherwise the graph's Z is only an upper bound."""
    error: float


class Elimination:
    """The exact sum of one component, a turn at a time."""

    def __init__(self, tabled: Tabled, slicing: Slicing, literals: Ints, memory: float) -> None:
        self._tabled, self._literals, self._exact = tabled, literals, Exact(slicing)
        self._budget = Budget(None, None, int(memory), 1)

    @property
    def is_done(self) -> bool:
        return not self._exact.open

    def advance(self) -> float:
        """Return the price."""
        start = self._budget.now
        self._exact.turn(self._budget)
        return self._budget.now - start

    def result(self) -> tuple[float, Floats, float]:
        """The mass, the marginals of the wanted literals, and the allowance for rounding."""
        tabled, problem = self._tabled, self._exact.slicing.problem
        mass, marginals, error, _ = self._exact.account()
        if marginals is None:
            return mass, np.zeros(len(self._literals)), error + tabled.error
        firsts = starts_of(problem.graph.cards * flagged(problem.targets, len(problem.graph.cards)))
        places = firsts[tabled.variables[self._literals]] + tabled.states[self._literals]
        return mass, marginals[places], error + tabled.error


def elimination(
    layout: SearchLayout, nodes: Ints, seconds: float, memory: float
) -> Elimination | None:
    """None unless the component is narrow enough to be summed in so many seconds."""
    if not (tabled := tabled_of(layout, nodes)).is_whole:
        return None
    literals = layout.wanted_literals(nodes)
    problem = Reduced(tabled.graph, np.unique(tabled.variables[literals]))
    # Even one fresh order is dear on a wide graph, so the formula's own is tried first.
    inward = tabled.variables[tabled.variables >= 0]
    order = np.argsort(np.unique(inward, return_index=True)[1])[::-1].copy()
    if eliminate(problem.hypergraph, order, hopeless=_HOPELESS).sizes.max() > _HOPELESS:
        return None
    search = problem.search(0)
    if search.tree.seconds < _TRIAL * seconds:
        search.run(min(seconds / 8, 0.02), uses=1)
    slicing = Slicing(problem, search.tree)
    return Elimination(tabled, slicing, literals, memory) if slicing.seconds < seconds else None


def upper_bound(
    layout: SearchLayout, nodes: Ints, literal: int | None, entries: int
) -> tuple[float, float]:
    """By a guide of so many entries, on the component's worlds in which the literal holds.

    Also return the price.
    """
    tabled = tabled_of(layout, nodes, literal)
    hypergraph = Reduced(tabled.graph, nodes[:0]).hypergraph
    zeros = np.zeros_like(hypergraph.cards)
    buckets = eliminate(hypergraph, min_fill(hypergraph, zeros), limit=entries)
    guide = Guide(GuidePlan(tabled.graph, buckets), zeros)
    price = costs.COMPONENT_PLAN.of(len(nodes) + 4 * tabled.graph.table_count)
    while not guide.done:
        price += guide.advance(Workers())
    return guide.bound + guide.error + tabled.error if guide.bound > LOG_ZERO else LOG_ZERO, price


def tabled_of(layout: SearchLayout, nodes: Ints, given: int | None = None) -> Tabled:
    """Each clause, and each weight, is one entry of the table over its variables."""
    members = nodes[nodes < layout.variable_count]
    inside = flagged(members, layout.variable_count).repeat(2)
    hard, soft = layout.clauses_among(nodes)
    groups = layout.groups_among(nodes).without(~inside)
    cards, variables, states = _variables(members, groups, layout.variable_count)

    pairs = layout.pairs[inside[layout.pairs].all(axis=1)]
    weighted = np.flatnonzero(inside & (layout.formula.weights != 0))
    clauses = layout.hard.take(np.setdiff1d(hard, layout.exclusive))
    clauses = clauses.followed_by(Scopes(2 * np.arange(len(pairs) + 1), pairs.ravel()))
    logs = [np.full(clauses.rows, LOG_ZERO), layout.penalties[soft]]
    clauses = clauses.followed_by(layout.soft.take(soft)).without(~inside)
    clauses = clauses.followed_by(singletons(weighted ^ 1))
    logs.append(layout.formula.weights[weighted])
    if given is not None:
        rivals = np.flatnonzero(inside & (variables == variables[given]))
        rivals = rivals[rivals & 1 == 1] if given & 1 and len(rivals) > 2 else np.array([given ^ 1])
        denied = rivals[rivals != given]
        clauses = clauses.followed_by(singletons(denied ^ 1))
        logs.append(np.full(len(denied), LOG_ZERO))

    # A clause is broken by the opposites of its literals, unless two of those are of one variable.
    cubes = clauses._replace(variables=clauses.variables ^ 1)
    fits = cubes._replace(variables=variables[cubes.variables]).sizes(cards) <= _MOST_ENTRIES
    fits |= np.diff(cubes.starts) == 1
    cubes, origins = _spelt_out(cubes.take(np.flatnonzero(fits)), variables, groups)
    cubes = cubes.sorted_by(np.abs(variables))
    scopes = cubes._replace(variables=variables[cubes.variables])
    rows = owners(cubes.starts)
    twice = (np.diff(rows) == 0) & (np.diff(scopes.variables) == 0)
    kept = np.flatnonzero(~flagged(rows[1:][twice], cubes.rows))
    entries = np.concatenate(logs)[fits][origins[kept]]
    graph, error = _graph(cards, scopes.take(kept), states[cubes.take(kept).variables], entries)
    return Tabled(graph, variables, states, bool(fits.all()), error)


def _spelt_out(cubes: Scopes, variables: Ints, groups: Scopes) -> tuple[Scopes, Ints]:
    """A cube that denies a state of a group gives way to one for each other state.

    Also return the cube that each comes from. None has a literal twice.
    """
    origins = np.arange(cubes.rows)
    while (denies := (variables[cubes.variables] < groups.rows) & (~cubes.variables & 1 > 0)).any():
        places = np.full(cubes.rows, -1)
        places[owners(cubes.starts)[denies]] = np.flatnonzero(denies)
        split, whole = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        denied = cubes.variables[places[split]] ^ 1
        options = groups.take(variables[denied])
        is_other = options.variables != denied[owners(options.starts)]
        parents = split[owners(options.starts)[is_other]]
        copies = cubes.take(parents)
        offsets = places[parents] - cubes.starts[parents]
        copies.variables[copies.starts[:-1] + offsets] = options.variables[is_other]
        pairs = np.unique(owners(copies.starts) * len(variables) + copies.variables)
        rows, literals = np.divmod(pairs, len(variables))
        cubes = cubes.take(whole).followed_by(Scopes(starts_of(np.bincount(rows)), literals))
        origins = origins[np.append(whole, parents)]
    return cubes, origins


def _variables(members: Ints, groups: Scopes, count: int) -> tuple[Ints, Ints, Ints]:
    """The cards, and each literal's variable and state. An exclusive clause is one variable."""
    booleans, sizes = np.setdiff1d(members, groups.variables >> 1), np.diff(groups.starts)
    variables, states = np.full((count, 2), -1), np.tile([0, 1], (count, 1))
    variables[groups.variables >> 1] = owners(groups.starts)[:, None]
    states[groups.variables >> 1] = spans(0 * sizes, sizes)[:, None]
    variables[booleans] = groups.rows + np.arange(len(booleans))[:, None]
    return np.append(sizes, np.full(len(booleans), 2)), variables.ravel(), states.ravel()


def _graph(cards: Ints, scopes: Scopes, states: Ints, logs: Floats) -> tuple[FactorGraph, float]:
    """A table for each distinct scope, from single entries; and the allowance for rounding."""
    lengths = np.diff(scopes.starts)
    axes = spans(0 * lengths, lengths)
    padded = np.full((lengths.max(initial=1), scopes.rows), -1)
    padded[axes, owners(scopes.starts)] = scopes.variables
    order = np.lexsort(padded)
    is_first = np.count_nonzero(np.diff(padded[:, order], prepend=-2), axis=0) > 0
    tables, distinct = np.empty_like(order), scopes.take(order[is_first])
    tables[order] = np.cumsum(is_first) - 1
    starts = starts_of(distinct.sizes(cards))
    in_logs, no_child = np.ones(distinct.rows, np.bool_), np.full(distinct.rows, -1)
    graph = FactorGraph(cards, *distinct, starts, np.zeros(starts[-1]), in_logs, no_child)
    strides = distinct.strides(cards)[distinct.starts[tables].repeat(lengths) + axes]
    entries = starts[tables] + row_sums(scopes.starts, states * strides).astype(np.int64)
    np.add.at(graph.values, entries, logs * math.log(2))
    extremes = np.zeros(distinct.rows)
    np.maximum.at(extremes, tables, np.abs(np.nan_to_num(graph.values[entries], neginf=0)))
    terms = np.bincount(entries[logs > LOG_ZERO]).max(initial=0)
    return graph, 2.0**-50 * float(extremes.sum() * (terms + 2))
