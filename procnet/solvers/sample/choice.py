"""The choice of what rows are drawn from. Each way is tried only if those before it fail.

1. Exact tables, as the model stands or after simplification by logic.
2. The trace of an AND/OR search, which is exact too.
3. The largest guide that fits, with weights.
4. Dives, with weights, if the guide meets next to nothing but dead ends.
"""

from procnet._native.jit import loading
from procnet.core.budget import Budget
from procnet.core.options import Options
from procnet.errors import ImpossibleEvidence
from procnet.solvers.andor.bidding import LITERAL_BYTES, MOSTLY_LOGIC, most_literals, part_of_logic
from procnet.solvers.planning import charged, finished, is_directed, suits_logic
from procnet.solvers.reduction import Reduced, Reduction
from procnet.solvers.sample.guided import GuideChoice, Guided, Source

_LONG_RUN = 20.0
"""A longer run gives logic no more time."""
_SEARCH_PART, _TRIAL_PART = 0.4, 0.08
"""Of the time, for a search: on a model that is mostly logic, and at most on any other."""


def source_for(reduction: Reduction, options: Options, budget: Budget) -> Source:
    """Its worlds may have hidden variables after the reduction's. Raises ImpossibleEvidence."""
    graph = reduction.problem.graph
    plain = GuideChoice(graph, reduction.causal_order(), options, budget)
    seconds = options.policy.logic * min(budget.horizon, _LONG_RUN) / 2
    if options.guide or plain.price < options.policy.cheap_plan:
        return _guided(plain)
    if not suits_logic(reduction, seconds, budget.memory):
        return _guided(plain)
    with loading.excused():
        from procnet.solvers.sample.completion import Completed, without_gates

    smaller, way_back = finished(charged(without_gates(graph, seconds), budget))
    logical = GuideChoice(smaller.graph, None, options, budget)
    # Where tables are out of reach, search gains from fewer variables, and a guide from arcs.
    is_wide = logical.is_dear and plain.is_dear
    is_better = not is_directed(reduction.original) if is_wide else logical.price < plain.price
    if is_better:
        return Completed(_for_logic(smaller, logical, options, budget), way_back)
    return _for_logic(reduction.problem, plain, options, budget)


def _for_logic(problem: Reduced, guides: GuideChoice, options: Options, budget: Budget) -> Source:
    if not guides.is_dear and guides.fits:
        return _guided(guides)
    if LITERAL_BYTES * most_literals(problem) > budget.memory / 4:
        return _guided(guides)
    with loading.excused():
        from procnet.solvers.sample.searched import Dived, traced

    logic = part_of_logic(problem.graph)
    part = _SEARCH_PART if logic > MOSTLY_LOGIC else _TRIAL_PART * logic
    if exact := traced(problem, options, part * budget.horizon, budget):
        return exact
    guided = _guided(guides)
    return guided if guides.finds_worlds(guided) else Dived(problem, options, budget)


def _guided(guides: GuideChoice) -> Guided:
    if (guided := guides.choose()).impossible:
        raise ImpossibleEvidence
    return guided
