"""Z is the product of the parts' own sums, times the chance that they satisfy all the ties."""

import math
from collections.abc import Generator

import numpy as np

from procnet.core.bounds import SumBounds, bounded
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.rounding import ALLOWANCE
from procnet.solvers.andor.formula import formula_of
from procnet.solvers.covering.parts import part_of, split
from procnet.solvers.covering.subsets import cover
from procnet.solvers.graphs import IMPOSSIBLE
from procnet.solvers.planning import charged
from procnet.solvers.reduction import Reduced
from procnet.solvers.restoration import states_of

_SAFE_BITS, _LOST_BITS = 900, 1000
"""If no chance can be so small, none has underflowed. Otherwise all that is lost is under this."""


def covered_sum(
    problem: Reduced, memory: float, budget: Budget
) -> Generator[None, None, SumBounds | None]:
    """None if the problem is not of this kind."""
    graph, targets, _ = problem
    formula = formula_of(graph, targets)
    if (whole := split(formula)) is None:
        return None
    if 8 << whole.ties.rows > memory / 2:
        return SumBounds(stop="memory")
    parts = []
    for nodes in whole.parts:
        if (
            part := (yield from part_of(whole, nodes, memory / 5 / len(whole.parts), budget))
        ) is None:
            return None
        parts.append(part)
    steps = cover(
        [part.satisfies for part in parts], whole.ties.rows, len(targets) > 0, 0.8 * memory
    )
    if (covered := (yield from charged(steps, budget))) is None:
        return SumBounds(stop="memory")
    masses = [formula.scale, *(part.mass for part in parts)]
    untied = math.fsum(masses)
    error = formula.error + covered.error + 2 * sum(part.error for part in parts)
    error += ALLOWANCE * (sum(map(abs, masses)) + _LOST_BITS)
    may_underflow = sum(part.depth for part in parts) > _SAFE_BITS - 1
    if covered.chance < 2.0**-_SAFE_BITS:
        return (
            SumBounds(upper=untied + 1 - _SAFE_BITS).widened(error) if may_underflow else IMPOSSIBLE
        )
    marginals = None
    if len(targets):
        by_literal = np.zeros(len(formula.weights))
        for part, given in zip(parts, covered.given, strict=True):
            by_literal += yield from part.marginals(given, budget)
        marginals = by_literal[formula.states[states_of(graph.cards, targets)]]
    missing = untied - _LOST_BITS if may_underflow else LOG_ZERO
    return bounded(untied + math.log2(covered.chance), missing, error, marginals).guessing(
        marginals
    )
