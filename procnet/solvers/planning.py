"""From a problem to the form of it that is cheapest to sum, in short steps.

An easy problem is only made arc consistent. A dear one may also have its gates chained again and
be simplified by logic. Logic goes first where most of the tables are rules, since even one order
for such a graph can take longer to find. Otherwise it waits until search has failed to help.
"""

from collections.abc import Generator
from typing import TypeVar, cast

import numpy as np

from procnet._native.jit import loading
from procnet.arrays import Ints
from procnet.core import costs
from procnet.core.bounds import SumBounds
from procnet.core.budget import Budget
from procnet.core.options import Options
from procnet.model.factor_graph import FactorGraph
from procnet.plan.gates import rechain
from procnet.plan.hypergraph import prune_barren
from procnet.plan.problem import Problem
from procnet.plan.simplify import LITERAL_BYTES, is_mostly_rules, zero_literals
from procnet.solvers.reduction import Planned, Reduction, cheapest, harder_plans, reduce

Planning = Generator[float | SumBounds, None, Planned | None]
"""It yields the prices of its steps, and bounds. It returns None if no world is left."""

_Result = TypeVar("_Result")

_DENSE = 6
"""With so many pairs of neighbours for each variable, a large graph is seldom narrow."""
_BEYOND_RECHAINING, _BEYOND_SEARCH, _BEYOND_TABLES = 1e30, 1e9, 1e4
"""Prices that neither new chains, nor a search for an order, nor any wait will make affordable."""
_MOST_RECHAINED = 2500
"""More tables take long to look through, and have too many gates for one sweep."""
_SEARCH_SECONDS, _DEAR = 0.15, 15
"""A model that is not mostly rules must, after so much search, cost so many cheap plans."""


def planning(
    problem: Problem, options: Options, hint: Ints | None, seconds: float, memory: float
) -> Planning:
    """Logic may take so many `seconds`. The same arguments always give the same graph."""
    seed, cheap = options.seed, options.policy.cheap_plan
    if (reduction := reduce(problem, keep_all=options.guide == 1)) is None:
        return None
    if options.guide:
        return reduction.planned(seed, hint)

    def logic_goes_first() -> bool:
        suits = not is_directed(problem) and suits_logic(reduction, seconds, memory)
        return suits and is_mostly_rules(reduction.problem.graph)

    if _is_dense(reduction.problem.graph) and logic_goes_first():
        return (yield from _by_logic(reduction, options, seconds))
    if (plain := reduction.planned(seed, hint)).seconds < cheap:
        return plain
    if (
        plain.seconds > _BEYOND_RECHAINING
        and options.allows_tables
        and _is_mostly_barren(reduction)
    ):
        return plain  # The targets will be tried in groups, each with a plan of its own.
    if not logic_goes_first():
        if not (plans := harder_plans(plain, seed)):
            return None
        plain = cheapest(plans)
        if plain.seconds < cheap or not suits_logic(plain.reduction, seconds, memory):
            return plain
        if not is_mostly_rules(plain.reduction.problem.graph):
            if _has_barren_targets(problem) or not (yield from _stays_dear(plain, cheap)):
                return plain
            seconds /= 2
    seconds = min(seconds, max(plain.seconds / 2, 0.1))
    logical = yield from _by_logic(plain.reduction, options, seconds)
    return logical and _preferred(plain, logical, cheap)


def charged(
    steps: Generator[float | SumBounds, None, _Result], budget: Budget
) -> Generator[None, None, _Result]:
    """The same steps, with their prices charged and their bounds dropped."""
    while True:
        try:
            step = next(steps)
        except StopIteration as end:
            return cast(_Result, end.value)
        budget.charge(0.0 if isinstance(step, SumBounds) else step)
        yield


def finished(steps: Generator[object, None, _Result]) -> _Result:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return cast(_Result, end.value)


def _stays_dear(planned: Planned, cheap: float) -> Generator[float, None, bool]:
    search, dear = planned.search, _DEAR * cheap
    while planned.seconds > dear and search.is_worth_more(planned.seconds, _SEARCH_SECONDS):
        search.advance()
        yield 0.0  # The search that is chosen is paid for as a whole.
    return planned.seconds > dear


def simplified_by_logic(
    reduction: Reduction, seconds: float, keep_all: bool = False
) -> Generator[float | SumBounds, None, Reduction | None]:
    """With `keep_all`, no variable is resolved away."""
    with loading.excused():
        from procnet.solvers.logic.simplification import LogicSimplifier

    logic = LogicSimplifier(reduction.problem.graph, reduction.wanted | keep_all, seconds)
    for step in logic.steps():
        yield step.widened(reduction.error) if isinstance(step, SumBounds) else step
    return reduction.going_on_to(logic.graph())


def _by_logic(reduction: Reduction, options: Options, seconds: float) -> Planning:
    if (smaller := (yield from simplified_by_logic(reduction, seconds))) is None:
        return None
    yield 0.0
    plans = [smaller.planned(options.seed)]
    is_dear = options.policy.cheap_plan < plans[0].seconds < _BEYOND_RECHAINING
    if is_dear and smaller.problem.graph.table_count < _MOST_RECHAINED:
        yield 0.0
        rechained = rechain(smaller.problem.graph, smaller.wanted)
        if rechained and (other := smaller.going_on_to(rechained.graph, rechained.error)):
            plans += [other.planned(options.seed, order) for order in (None, rechained.order)]
    best = cheapest([each for each in plans if each.seconds < _BEYOND_SEARCH] or plans[:1])
    return best if best.seconds < _BEYOND_TABLES else plans[0]


def _preferred(plain: Planned, logical: Planned, cheap: float) -> Planned:
    """Where tables are out of reach, search gains from fewer variables, but the waves gain more
    from a causal order."""
    if logical.seconds < cheap:
        return logical
    hopeful = [each for each in (logical, plain) if each.seconds < _BEYOND_SEARCH]
    if hopeful and (best := cheapest(hopeful)).seconds < _BEYOND_TABLES:
        return best
    return plain if is_directed(plain.reduction.original) else logical


def _has_barren_targets(problem: Problem) -> bool:
    """Then the whole may be dear only because they are asked about together, and not in groups."""
    barren = prune_barren(problem.graph, problem.observed >= 0)[1]
    return len(problem.targets) > 1 and bool(barren[list(problem.targets)].any())


def is_directed(problem: Problem) -> bool:
    """Whether it is mostly a Bayesian network, apart from the gates of its constraints."""
    graph = problem.network.unconstrained_graph
    return bool(2 * np.count_nonzero(graph.child >= 0) > len(graph.cards))


def suits_logic(reduction: Reduction, seconds: float, memory: float) -> bool:
    literals = zero_literals(reduction.problem.graph)
    return 0 < literals < min(memory / (4 * LITERAL_BYTES), seconds / costs.CLAUSE_STORE.each)


def _is_mostly_barren(reduction: Reduction) -> bool:
    """Whether most of the tables are there only for targets that have no evidence below them."""
    problem = reduction.original
    if not reduction.problem.downward:
        return False
    for_evidence = prune_barren(problem.graph, problem.observed >= 0)[0]
    for_all = prune_barren(problem.graph, problem.wanted | (problem.observed >= 0))[0]
    return bool(2 * for_evidence.sum() < for_all.sum())


def _is_dense(graph: FactorGraph) -> bool:
    arities = np.diff(graph.scope_starts)
    pairs = arities @ (arities - 1) // 2
    return bool(graph.table_count > 10_000 and pairs > _DENSE * np.count_nonzero(graph.cards > 1))
