"""Drawing from a graph that logic has made smaller, and filling in the variables that went."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Floats, Ints
from procnet.core.bounds import SumBounds
from procnet.errors import ImpossibleEvidence
from procnet.model.factor_graph import FactorGraph
from procnet.plan.hypergraph import flagged
from procnet.plan.simplify import simplify
from procnet.solvers.logic.definitions import Definitions
from procnet.solvers.logic.simplification import LogicSimplifier
from procnet.solvers.reduction import Reduced
from procnet.solvers.sample.guided import Source
from procnet.solvers.sampling.lanes import Worlds
from procnet.solvers.sampling.proposal import widen


class WayBack(NamedTuple):
    """From the worlds of the smaller graph, to those of the graph that logic was given."""

    cards: Ints
    alive: Flags
    definitions: Definitions


class Completed(NamedTuple):
    """Its worlds may have hidden variables after the graph's own."""

    source: Source
    way_back: WayBack

    @property
    def exact(self) -> bool:
        return self.source.exact

    @property
    def lanes(self) -> int:
        return self.source.lanes

    def effective(self, rows: float) -> float:
        return self.source.effective(rows)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Worlds, Floats]:
        worlds, weights = self.source.draw(count, rng)
        cards, alive, definitions = self.way_back
        definitions.complete(widen(worlds, cards, alive))
        return worlds, weights


def without_gates(
    graph: FactorGraph, seconds: float
) -> Generator[float | SumBounds, None, tuple[Reduced, WayBack]]:
    """Its targets are the graph's own variables that are left. Raises ImpossibleEvidence."""
    count = len(graph.cards)
    logic = LogicSimplifier(graph, flagged([], count), seconds)
    yield from logic.steps()
    rewritten = logic.graph()
    wanted = np.arange(len(rewritten.cards)) < count
    if (simplified := simplify(rewritten, np.full(len(wanted), -1), wanted)) is None:
        raise ImpossibleEvidence
    targets = np.flatnonzero(wanted & (simplified.graph.cards > 1))
    way_back = WayBack(rewritten.cards, simplified.alive, logic.definitions)
    return Reduced(simplified.graph, targets), way_back
