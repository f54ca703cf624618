"""Single worlds: their weights, simulated annealing over them, and the fusion of two.

Nothing here proves anything, except that a world's weight is a lower bound.
"""

import math
from typing import NamedTuple

import numpy as np

from procnet._native.intrinsics import exp2
from procnet._native.jit import inner_loop, kernel
from procnet.arrays import Flags, Floats, Ints, owners, row_sums, starts_of
from procnet.model.factor_graph import FactorGraph
from procnet.plan.hypergraph import Scopes
from procnet.tables.contraction import ROUNDING

_FORBIDDEN = 1e4
"""How many times worse than any finite entry a zero is, when two worlds are compared."""


class LogPotentials(NamedTuple):
    cards: Ints
    scope_starts: Ints
    scopes: Ints
    strides: Ints
    """Beside each variable of each scope."""
    table_starts: Ints
    logs: Floats
    """Base 2, less the peak of their table."""
    use_starts: Ints
    use_tables: Ints
    use_strides: Ints
    """Ragged: the tables of each variable, and its stride in them."""
    peaks: Floats
    depths: Floats
    """How far each table's least non-zero entry is below its peak."""

    def entries(self, world: Ints) -> Ints:
        offsets = row_sums(self.scope_starts, self.strides * world[self.scopes])
        return self.table_starts[:-1] + offsets.astype(np.int64)

    def weight(self, world: Ints) -> float:
        return math.fsum((self.logs[self.entries(world)] + self.peaks).tolist())

    @property
    def error(self) -> float:
        return float(8 * ROUNDING * (np.abs(self.peaks).sum() + self.depths.sum()))

    @property
    def penalty(self) -> float:
        """What a zero costs while annealing, which has to be able to cross one."""
        return float(1.5 * self.depths.max(initial=0.0) + 1)

    @property
    def sweep_seconds(self) -> float:
        return float(1e-6 + 2e-9 * self.cards @ (np.diff(self.use_starts) + 4))

    @property
    def field(self) -> float:
        """How hard its tables together pull on a typical variable, in a random world."""
        return math.sqrt(_typical(row_sums(self.use_starts, self.depths[self.use_tables] ** 2)))

    def stuck(self, world: Ints) -> Flags:
        """The variables that cannot change alone without meeting a zero."""
        stuck = np.ones(len(world), np.bool_)
        _find_stuck(self, world, self.entries(world), stuck)
        return stuck

    def sweep(self, world: Ints, heats: Floats, rng: np.random.Generator) -> None:
        """Draw every variable again at each temperature, in place."""
        draws = rng.random((len(heats), len(world)))
        spare = np.empty(self.cards.max(initial=1))
        _sweep(self, world, self.entries(world), heats, draws, -self.penalty, spare)

    def fused(self, one: Ints, other: Ints) -> Ints:
        """The world that takes each piece from the better of two."""
        piece, gains = self.pieces(one, other)
        return np.where(gains[piece] >= 0, other, one)

    def pieces(self, one: Ints, other: Ints) -> tuple[Ints, Floats]:
        """Where two worlds differ falls into pieces that share no table.

        Return each variable's piece, and what each piece gains by following the `other`.
        """
        floor = -_FORBIDDEN * self.penalty
        own, rival = (np.maximum(self.logs[self.entries(at)], floor) for at in (one, other))
        piece, gains = np.arange(len(one)), np.zeros(len(one))
        _find_pieces(self, one - other, rival - own, piece, gains)
        return piece, gains


def potentials_of(graph: FactorGraph) -> LogPotentials:
    sizes, firsts = np.diff(graph.table_starts), graph.table_starts[:-1]
    with np.errstate(divide="ignore"):
        in_logs = np.repeat(graph.in_logs, sizes)
        logs = np.log2(graph.values, graph.values / math.log(2), where=~in_logs)
    peaks = np.maximum.reduceat(logs, firsts)
    logs -= np.repeat(peaks, sizes)
    depths = -np.minimum.reduceat(np.where(logs > -np.inf, logs, 0.0), firsts)
    tables = owners(graph.scope_starts)
    strides = Scopes(graph.scope_starts, graph.scopes).strides(graph.cards)
    uses = np.argsort(graph.scopes, kind="stable")
    return LogPotentials(
        *(graph.cards, graph.scope_starts, graph.scopes, strides, graph.table_starts, logs),
        starts_of(np.bincount(graph.scopes, minlength=len(graph.cards))),
        *(tables[uses], strides[uses], peaks, depths),
    )


def _typical(sizes: Floats) -> float:
    sizes = sizes[sizes > 1e-9]
    return float(np.median(sizes)) if len(sizes) else 1.0


@kernel
def _find_stuck(land: LogPotentials, world: Ints, entries: Ints, stuck: Flags) -> None:
    for variable in range(len(world)):
        for change in range(-world[variable], land.cards[variable] - world[variable]):
            mass = 0.0
            for use in range(land.use_starts[variable], land.use_starts[variable + 1]):
                mass += land.logs[entries[land.use_tables[use]] + change * land.use_strides[use]]
            stuck[variable] &= change == 0 or mass == -np.inf


@kernel
def _sweep(
    land: LogPotentials,
    world: Ints,
    entries: Ints,
    heats: Floats,
    draws: Floats,
    floor: float,
    spare: Floats,
) -> None:
    for sweep in range(len(heats)):
        _sweep_once(land, world, entries, 1 / heats[sweep], draws[sweep], floor, spare)


@inner_loop
def _sweep_once(
    land: LogPotentials,
    world: Ints,
    entries: Ints,
    power: float,
    draws: Floats,
    floor: float,
    chances: Floats,
) -> None:
    for variable in range(len(world)):
        card, old = land.cards[variable], world[variable]
        first, last = np.uint64(land.use_starts[variable]), np.uint64(land.use_starts[variable + 1])
        peak, total = -np.inf, 0.0
        for state in range(card):
            mass = 0.0
            for use in range(first, last):
                entry = entries[np.uint64(land.use_tables[use])]
                log = land.logs[np.uint64(entry + (state - old) * land.use_strides[use])]
                mass += log if log > floor else floor
            chances[state], peak = mass, max(peak, mass)
        for state in range(card):
            surprise = (chances[state] - peak) * power
            total += 1.0 if surprise == 0 else exp2(surprise)
            chances[state] = total
        new = 0
        for state in range(card - 1):
            new += chances[state] <= draws[variable] * total
        if new != old:
            world[variable] = new
            for use in range(first, last):
                entries[land.use_tables[use]] += (new - old) * land.use_strides[use]


@kernel
def _find_pieces(
    land: LogPotentials, differ: Ints, changes: Floats, piece: Ints, gains: Floats
) -> None:
    """Name each piece after its first variable, and add up the changes of its tables."""
    queue, met = np.empty(len(piece), np.int64), np.zeros(len(changes), np.int64)
    for first in range(len(piece)):
        queue[0], waiting = first, int(differ[first] != 0)
        differ[first] = 0
        while waiting:
            waiting -= 1
            variable = queue[waiting]
            for table in land.use_tables[land.use_starts[variable] : land.use_starts[variable + 1]]:
                if met[table]:
                    continue
                met[table] = 1
                gains[first] += changes[table]
                for other in land.scopes[land.scope_starts[table] : land.scope_starts[table + 1]]:
                    if differ[other]:
                        differ[other], piece[other], queue[waiting] = 0, first, other
                        waiting += 1
