"""The parts that are left without the longest clauses, and which of those each can satisfy."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, owners, starts_of
from procnet.core import costs
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.network.backward import COMPLETED, BackwardPass
from procnet.network.guided import Wiring, wire
from procnet.network.pipeline import Pipeline
from procnet.network.tasks import drive
from procnet.network.wave import Wave
from procnet.plan.hypergraph import Scopes, flagged
from procnet.plan.order import min_fill
from procnet.solvers.andor.formula import WeightedClauses
from procnet.solvers.andor.layout import SearchLayout, layout_of
from procnet.solvers.andor.tables import Tabled, tabled_of
from procnet.solvers.covering.subsets import SetChances
from procnet.solvers.graphs import leaders_of
from procnet.solvers.sampling.proposal import Proposal, all_buckets, whole_hypergraph
from procnet.tables.contraction import ROUNDING
from procnet.tables.guide import Guide, rough_price

_MOST_TIES, _SHORTEST_TIE, _MOST_PARTS = 25, 4, 500
_WIDEST_WAVE, _GUIDE_SECONDS = 1 << 14, 0.1
"""Of one part."""


class Split(NamedTuple):
    ties: Scopes
    """The long clauses."""
    rest: SearchLayout
    parts: list[Ints]
    """The nodes of each. All that no tie touches make one part."""


def split(formula: WeightedClauses) -> Split | None:
    """None unless the longest few clauses tie together several parts, of which none is the bulk."""
    count, clauses = len(formula.weights) // 2, formula.clauses
    lengths = np.diff(clauses.starts)
    plain = lengths * ((formula.penalties == LOG_ZERO) & ~formula.exclusive)
    too_many = np.sort(plain)[-_MOST_TIES - 1] if len(plain) > _MOST_TIES else 0
    is_tie = plain > max(too_many, _SHORTEST_TIE - 1)
    if not is_tie.any() or lengths.min() < 2:
        return None
    ties, rest = clauses.take(np.flatnonzero(is_tie)), formula.only(np.flatnonzero(~is_tie))
    scopes = np.split(rest.clauses.variables >> 1, rest.clauses.starts[1:])[:-1]
    leaders = np.array(leaders_of(count, (scope.tolist() for scope in scopes)))
    is_tied = flagged(leaders[ties.variables >> 1], count)[leaders]
    _, homes, sizes = np.unique(np.where(is_tied, leaders, -1), False, True, True)
    if 2 * sizes[homes[is_tied]].max() > is_tied.sum() or len(sizes) > _MOST_PARTS:
        return None
    layout = layout_of(rest, np.zeros(count), homes[:0], "arc")
    nodes, variables = layout.anchors()
    return Split(ties, layout, [nodes[homes[variables] == home] for home in range(len(sizes))])


class Part:
    """What a finished wave says, whose keys remember the variables that are in ties."""

    def __init__(
        self, tabled: Tabled, guide: Guide, wiring: Wiring, wave: Pipeline, ties: Scopes
    ) -> None:
        self._tabled, self._wiring, self._wave = tabled, wiring, wave
        keys, masses = wave.results()
        sets = np.zeros(len(masses), np.int64)
        for tie, literal in zip(owners(ties.starts).tolist(), ties.variables.tolist(), strict=True):
            if (variable := tabled.variables[literal]) >= 0:
                is_true = wiring.slots.states(keys, variable) == tabled.states[literal | 1]
                sets[is_true == literal & 1] |= 1 << tie
        self.mass = guide.bound + wave.ledger.completed
        self.depth = float(wave.ledger.completed - masses.min())
        """By how many bits the chance of its rarest key is below 1."""
        distinct, self._places = np.unique(sets, return_inverse=True)
        self._chances = np.exp2(masses - wave.ledger.completed)
        self.satisfies = SetChances(
            distinct, np.bincount(self._places, self._chances).astype(float)
        )
        terms = (wave.sent + 1) * tabled.graph.cards.max() + min(self.depth, 1100)
        self.error = float(tabled.error + guide.error + 4 * ROUNDING * terms)

    def marginals(self, given: Floats, budget: Budget) -> Generator[None, None, Floats]:
        """Of each literal, and 0 for the other parts'. `given` multiplies each set that it has."""
        shares = self._chances * given[self._places]
        backward = BackwardPass(self._wiring, self._wave, set(), shares / shares.sum())
        while not backward.done:
            backward.advance(budget)
            yield
        tabled, cards = self._tabled, self._tabled.graph.cards
        flows = np.concatenate([backward.flows[each][COMPLETED] for each in range(len(cards))])
        places = starts_of(cards)[tabled.variables] + tabled.states
        return np.where(tabled.variables >= 0, flows.take(places, mode="clip"), 0.0)


def part_of(
    whole: Split, nodes: Ints, room: float, budget: Budget
) -> Generator[None, None, Part | None]:
    """None unless it is narrow, and its variables in ties can be set in only a few ways."""
    tabled = tabled_of(whole.rest, nodes)
    hypergraph = whole_hypergraph(tabled.graph)
    buckets = all_buckets(hypergraph, min_fill(hypergraph, np.zeros_like(hypergraph.cards)))
    budget.charge(costs.COMPONENT_PLAN.of(len(nodes)))
    seconds, memory = rough_price(buckets)
    if not tabled.is_whole or seconds > _GUIDE_SECONDS or memory > room:
        return None
    proposal = Proposal(tabled.graph, buckets, 1)
    while not proposal.build(budget):
        yield
    in_ties = tabled.variables[whole.ties.variables]
    wiring = wire(proposal.guide, np.unique(in_ties[in_ties >= 0]).tolist())
    wave = wiring.pipeline()
    recorded = len(wiring.nodes) * 8 * (wiring.words + 1)
    wave.begin(Wave(int(min(_WIDEST_WAVE, room / recorded)) + 1, keep_every=1))
    while not wave.idle:
        drive(wave, budget, counted=False)
        yield
    if wave.ledger.missing() > LOG_ZERO or proposal.impossible:
        return None
    return Part(tabled, proposal.guide, wiring, wave, whole.ties)
