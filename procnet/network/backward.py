"""All marginals from one wave, by following its mass back from the sink (forward-backward).

Every released minterm gets two *flows*: the fraction of all completed mass that went through it,
and the fraction of all missing mass that went through it and was shed further on. A child takes
its part of the flows of the minterm that it was merged into. The flows through a node, summed by
state, say how much mass is known to belong to each state of its variable.

Where only every few nodes were recorded, the wave is run again between two records.
"""

from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from procnet._native.intrinsics import exp2
from procnet._native.jit import kernel
from procnet.arrays import Floats, Ints
from procnet.core import costs
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.workers import Workers
from procnet.network.batch import Batch, KeyIndex, indexed
from procnet.network.channel import Release
from procnet.network.guided import Wiring
from procnet.network.node import GuidedNode
from procnet.network.pipeline import Pipeline, whole
from procnet.network.tasks import drive

COMPLETED, MISSING = 0, 1
_PIECE, _LEAST_PIECE = 1 << 17, 1 << 12
"""The most children that are followed in one go, and the fewest minterms worth a thread."""
_MOST_AHEAD = 4
"""Nodes whose records are indexed side by side."""


class _Record(NamedTuple):
    """What one node released."""

    arrived: Floats
    """The masses, before a sample raised any."""
    sent: Batch
    keys: KeyIndex


class _PieceFlows(NamedTuple):
    by_minterm: Floats
    by_state: Floats
    by_table: dict[int, tuple[Ints, Floats]]
    """For each seeded table, each minterm's column and its children's flows."""


class BackwardPass:
    """Over a finished, recorded wave that held nothing back."""

    def __init__(
        self, wiring: Wiring, pipeline: Pipeline, seeded: set[int], shares: Floats | None = None
    ) -> None:
        """If the wave has several results, `shares` gives each its part of the completed flow."""
        self._wiring, self._pipeline, self._seeded = wiring, pipeline, seeded
        self.completed, self.missing = pipeline.ledger.completed, pipeline.ledger.missing()
        self.flows: dict[int, Floats] = {}
        """For each wired variable, both flows by state."""
        self.seeds: dict[int, Floats] = {}
        """For each `seeded` table, both flows by entry."""
        self.unplaced: dict[int, float] = {}
        """For each wired variable, the fraction of the missing mass shed before it was assigned."""
        shed = np.logaddexp2.accumulate(pipeline.left_behind())
        for node, so_far in zip(wiring.nodes, shed, strict=True):
            self.unplaced[node.variable] = (
                2.0 ** (so_far - self.missing) if so_far > LOG_ZERO else 0
            )
        self._node = len(wiring.nodes) - 1
        self._onward = _indexed({0: Release(pipeline.results())})
        self._onward_flows = np.outer(1.0 if shares is None else shares, [1.0, 0.0])
        self._ahead: list[_Record] = []
        self._replay: Pipeline | None = None

    @property
    def done(self) -> bool:
        return self._node < 0

    def advance(self, budget: Budget) -> None:
        """Go back over one node, or forward over some that were not recorded."""
        record, workers = self._pipeline.record, budget.workers
        if not self._ahead and self._node not in record:
            return self._recompute(budget)
        if not self._ahead:
            nodes = range(self._node, self._node - min(workers.count, _MOST_AHEAD), -1)
            releases = [record.pop(node) for node in takewhile(record.__contains__, nodes)]
            is_wide = self._pipeline.sent_by[self._node] >= _LEAST_PIECE
            self._ahead = (workers if is_wide else Workers()).map(_indexed, releases)
        node, released = self._wiring.nodes[self._node], self._ahead.pop(0)
        size, threads = released.sent.size, workers.count
        count = -(-size * node.card // (_PIECE * threads)) * threads  # The same for each thread.
        step = max(-(-size // count), min(_LEAST_PIECE, _PIECE // node.card), 1)
        pieces = [released.sent.part(first, first + step) for first in range(0, size, step)]
        flows = workers.map(partial(self._follow, node), pieces)
        self.flows[node.variable] = np.sum([piece.by_state for piece in flows], axis=0)
        for table in flows[0].by_table:
            scope = node.store.scopes[slice(*node.store.scope_starts[table : table + 2])]
            seed = np.zeros((2, node.store.cards[scope[0]], node.store.cards[scope[1:]].prod()))
            for piece in flows:
                _scatter(*piece.by_table[table], seed)
            self.seeds[table] = seed.reshape(2, -1)
        self._onward = released
        self._onward_flows = np.concatenate([piece.by_minterm for piece in flows])
        self._node -= 1
        budget.charge(costs.MINTERM * size / min(len(pieces), threads))
        return None

    def _follow(self, node: GuidedNode, batch: Batch) -> _PieceFlows:
        masses, onward = node.weigh(batch), self._onward
        flows, by_minterm = np.empty((2, *masses.shape)), np.zeros((batch.size, 2))
        rows = node.follow(batch, masses, onward.keys)
        missing = self.missing if self.missing > LOG_ZERO else np.inf
        _apportion(masses, rows, onward.arrived, self._onward_flows, missing, flows, by_minterm)
        seeded = self._seeded.intersection(node.received.tolist())
        by_table = {table: (node.columns(table, batch), flows) for table in seeded}
        return _PieceFlows(by_minterm, flows.sum(axis=2), by_table)

    def _recompute(self, budget: Budget) -> None:
        """Repeat the wave from the last record. It repeats exactly, lanes and draws included."""
        record = self._pipeline.record
        replay = self._replay = self._replay or self._pipeline.replay(max(record))
        drive(replay, budget, counted=False, until=self._node + 1)
        if replay.closed(self._node):
            self._pipeline.record, self._replay = replay.record | record, None


def _indexed(lanes: dict[int, Release]) -> _Record:
    arrived, sent = whole(lanes)
    return _Record(arrived.masses, sent, indexed(sent.keys))


@kernel
def _apportion(
    masses: Floats,
    rows: Ints,
    onward: Floats,
    onward_flows: Floats,
    missing: float,
    flows: Floats,
    by_minterm: Floats,
) -> None:
    for state in range(len(masses)):
        children, places = masses[state], rows[state]
        completed, lost = flows[COMPLETED, state], flows[MISSING, state]
        for row in range(len(children)):
            lost[row] = children[row] - (onward[places[row]] if places[row] >= 0 else missing)
        for row in range(len(children)):
            lost[row] = exp2(lost[row])
        for row in range(len(children)):
            place, part = places[row], lost[row]
            completed[row] = part * onward_flows[place, COMPLETED] if place >= 0 else 0.0
            lost[row] = part * onward_flows[place, MISSING] if place >= 0 else part
            by_minterm[row, COMPLETED] += completed[row]
            by_minterm[row, MISSING] += lost[row]


@kernel
def _scatter(columns: Ints, flows: Floats, seed: Floats) -> None:
    for kind in range(2):
        for state in range(flows.shape[1]):
            for row in range(len(columns)):
                seed[kind, state, columns[row]] += flows[kind, state, row]
