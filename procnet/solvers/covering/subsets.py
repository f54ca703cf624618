"""The chance that independent parts, between them, satisfy every one of a few clauses.

A set of clauses is a mask of bits. The parts are joined one at a time, from both ends, and only the
sets that can occur are kept. The two halves then meet by Yates's sums over supersets. Nothing is
subtracted: inclusion and exclusion would be quicker, but would cancel all the digits.
"""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from procnet._native.jit import kernel
from procnet.arrays import Floats, Ints
from procnet.core import costs
from procnet.core.workers import TURN_SECONDS
from procnet.tables.contraction import ROUNDING


class SetChances(NamedTuple):
    """A distribution over sets of clauses."""

    sets: Ints
    chances: Floats


class Cover(NamedTuple):
    chance: float
    given: list[Floats]
    """If asked for: the chance given each set of each part."""
    error: float


class _Half:
    def __init__(self) -> None:
        self.parts: list[int] = []
        self.unions = [SetChances(np.zeros(1, np.int64), np.ones(1))]
        """What the first few of its parts satisfy together: none of them, one, and so on."""

    @property
    def size(self) -> int:
        return len(self.unions[-1].sets)


def cover(
    parts: list[SetChances], clauses: int, by_part: bool, memory: float
) -> Generator[float, None, Cover | None]:
    """Yield the prices of its steps. None if the sets outgrow the `memory`."""
    dense, halves = np.zeros(1 << clauses), (_Half(), _Half())
    for place, part in enumerate(parts):
        half = min(halves, key=lambda each: each.size)
        half.parts.append(place)
        half.unions.append((yield from _joined(half.unions[-1], part, dense)))
        if not by_part:
            del half.unions[0]
        if dense.nbytes + 16 * sum(len(at.sets) for each in halves for at in each.unions) > memory:
            return None
    given = [np.zeros(len(part.sets)) for part in parts]
    for half, other in (halves, halves[::-1])[: 1 + by_part]:
        yield from _completing(other.unions[-1], dense)
        chance = float(half.unions[-1].chances @ dense[half.unions[-1].sets])
        for place, before in [*zip(half.parts, half.unions, strict=False)][::-1] if by_part else ():
            yield from _going_back(before, parts[place], dense, given[place])
    return Cover(chance, given, _error(parts, clauses))


def _joined(
    before: SetChances, part: SetChances, dense: Floats
) -> Generator[float, None, SetChances]:
    """It leaves `dense` all zeros, as it finds it."""
    for some in _slices(before, part):
        _join(before.sets[some], before.chances[some], *part, dense)
        yield costs.SUBSET_STEP * len(before.sets[some]) * len(part.sets)
    sets = np.flatnonzero(dense != 0)
    union = SetChances(sets, dense[sets])
    dense[sets] = 0.0
    yield costs.SUBSET_STEP * len(dense) / 4
    return union


def _completing(other: SetChances, dense: Floats) -> Iterator[float]:
    """Give each set the chance that the `other` has all the clauses that it lacks."""
    dense[:] = 0.0
    dense[len(dense) - 1 - other.sets] = other.chances
    for bit in range(len(dense).bit_length() - 1):
        _add_subsets(dense, 1 << bit)
        yield costs.SUBSET_STEP * len(dense) / 4


def _going_back(
    before: SetChances, part: SetChances, dense: Floats, given: Floats
) -> Iterator[float]:
    """`dense` has the chance of a cover given each set after the part, and is left with that
    given each set `before` it."""
    earlier = np.zeros(len(before.sets))
    for some in _slices(before, part):
        _look_back(before.sets[some], before.chances[some], *part, dense, earlier[some], given)
        yield costs.SUBSET_STEP * len(before.sets[some]) * len(part.sets)
    dense[before.sets] = earlier


def _slices(before: SetChances, part: SetChances) -> Iterator[slice]:
    step = math.ceil(TURN_SECONDS / costs.SUBSET_STEP / len(part.sets))
    return (slice(first, first + step) for first in range(0, len(before.sets), step))


def _error(parts: list[SetChances], clauses: int) -> float:
    """A union comes from a part's set in at most as many ways as that has subsets."""
    ways = sum(float(np.exp2(np.bitwise_count(part.sets), dtype=float).sum()) for part in parts)
    return 2 * ROUNDING * (ways + 2 * len(parts) + clauses + (1 << clauses))


@kernel
def _join(sets: Ints, chances: Floats, own: Ints, own_chances: Floats, dense: Floats) -> None:
    for place in range(len(own)):
        for row in range(len(sets)):
            dense[np.uint64(sets[row] | own[place])] += chances[row] * own_chances[place]


@kernel
def _add_subsets(dense: Floats, bit: int) -> None:
    for first in range(0, len(dense), 2 * bit):
        for place in range(first, first + bit):
            dense[np.uint64(place + bit)] += dense[np.uint64(place)]


@kernel
def _look_back(
    sets: Ints,
    chances: Floats,
    own: Ints,
    own_chances: Floats,
    dense: Floats,
    earlier: Floats,
    given: Floats,
) -> None:
    for place in range(len(own)):
        total = 0.0
        for row in range(len(sets)):
            later = dense[np.uint64(sets[row] | own[place])]
            earlier[row] += own_chances[place] * later
            total += chances[row] * later
        given[place] += total
