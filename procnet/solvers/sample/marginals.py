"""Marginals as the shares of exact draws, with standard errors and confidence sequences."""

from collections.abc import Generator, Iterator

import numpy as np

from procnet._native.jit import kernel
from procnet.arrays import Floats, Ints, spans
from procnet.core import costs
from procnet.core.bounds import Estimate, SumBounds
from procnet.core.budget import Budget
from procnet.core.risk import Risk
from procnet.solvers.confidence.bidding import Reports
from procnet.solvers.confidence.sequences import Moments, lower_bounds, upper_bounds
from procnet.solvers.graphs import generator, is_moderate
from procnet.solvers.planning import charged, suits_logic
from procnet.solvers.sample.completion import Completed, without_gates
from procnet.solvers.sample.guided import GuideChoice, Source
from procnet.solvers.sampling.lanes import Worlds
from procnet.solvers.workspace import Workspace

_LOGIC_SECONDS = 1.0
_ENOUGH = 200_000
"""For an estimate. Only an interval at a confidence is worth more."""
_BLOCK_STATES = 1 << 20


def sampled_marginals(
    workspace: Workspace, risk: Risk, memory: float, budget: Budget
) -> Iterator[SumBounds | None]:
    """It ends at once unless logic leaves a graph whose tables take only a moment."""
    if (source := (yield from _exact_source(workspace, memory, budget))) is None:
        return
    (graph, targets, _), ticket = workspace.problem, risk.ticket()
    rng, cards = generator(graph, workspace.options.seed, ticket.number), graph.cards
    lanes = min(max(_BLOCK_STATES // len(cards), 16), source.lanes)
    rows, states = np.repeat(targets, cards[targets]), spans(0 * targets, cards[targets])

    def tally(own: np.random.Generator) -> Ints:
        return _hits(source.draw(lanes, own)[0], rows, states)

    hits, count, reports = np.zeros(len(rows)), 0, Reports()
    while risk.allowed or count < _ENOUGH:
        tallies = budget.workers.map(tally, rng.spawn(budget.workers.count))
        hits, count = hits + sum(tallies), count + lanes * len(tallies)
        budget.charge(4 * costs.LANE_LOOKUP * lanes * len(graph.scopes) + 1e-4)
        yield _report(hits, count, ticket.risk) if reports.is_due(count, budget.left) else None


def _exact_source(
    workspace: Workspace, memory: float, budget: Budget
) -> Generator[None, None, Source | None]:
    graph = workspace.problem.graph
    if not suits_logic(workspace.reduction, _LOGIC_SECONDS, memory) or not is_moderate(graph):
        return None
    smaller, way_back = yield from charged(without_gates(graph, _LOGIC_SECONDS), budget)
    second = Budget(None, 1, int(memory), 1)  # Of prices, which the end of a turn does not cut.
    guides = GuideChoice(smaller.graph, None, workspace.options, second)
    source = guides.choose() if not guides.is_dear and guides.fits else None
    budget.charge(second.now)
    if source is None or not source.exact or source.impossible:
        return None
    return Completed(source, way_back)


def _report(hits: Floats, count: int, risk: float) -> SumBounds:
    shares = hits / count
    estimate = Estimate(None, None, shares, np.sqrt((shares * (1 - shares) + 1 / count) / count))
    if not risk:
        return SumBounds(estimate=estimate)
    moments, each = Moments(count, count, hits, hits, hits), risk / 2 / len(hits)
    lower, upper = lower_bounds(moments, each), upper_bounds(moments, each)
    sampled = SumBounds(lower_marginals=lower, upper_marginals=upper)
    return SumBounds(estimate=estimate, sampled=sampled)


@kernel
def _hits(worlds: Worlds, variables: Ints, states: Ints) -> Ints:
    """In how many worlds each of these variables has the state beside it."""
    hits = np.empty(len(states), np.int64)
    for place in range(len(states)):
        row, state, count = worlds[variables[place]], np.uint32(states[place]), np.uint32(0)
        for lane in range(len(row)):
            count = np.uint32(count + (row[lane] == state))
        hits[place] = count
    return hits
