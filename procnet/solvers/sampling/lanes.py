"""Many worlds side by side: how the samplers' kernels look up tables and draw numbers.

Worlds are a matrix of states, with a row for each variable and a column, or *lane*, for each
world. A kernel does one thing to every lane before it does the next, so its loops vectorise.
Random numbers are a hash of a counter, so they vectorise too, and have no state to share.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from procnet._native.intrinsics import float_of
from procnet._native.jit import inlined
from procnet.arrays import Floats, Ints, Words, owners, starts_of
from procnet.plan.hypergraph import Scopes
from procnet.plan.problem import Problem

Worlds = NDArray[np.uint32]

_CACHED_STATES = 1 << 17
_BITS_OF_ONE = 0x3FF0000000000000


class Terms(NamedTuple):
    """Tables to be read in every lane: an entry for each state of the term's *own* variable."""

    bases: Ints
    own_strides: Ints
    """0 for a term with no variable of its own."""
    starts: Ints
    variables: Ints
    strides: Ints
    """Ragged: the other variables of each term."""


def terms_of(cards: Ints, scopes: Scopes, bases: Ints, own: Ints | int = -1) -> Terms:
    """For tables in C order, which begin at `bases`."""
    term, strides = owners(scopes.starts), scopes.strides(cards)
    is_own = scopes.variables == np.broadcast_to(own, scopes.rows)[term]
    own_strides = np.zeros(scopes.rows, np.int64)
    own_strides[term[is_own]] = strides[is_own]
    starts = starts_of(~is_own)[scopes.starts]
    return Terms(bases, own_strides, starts, scopes.variables[~is_own], strides[~is_own])


def marginal_terms(problem: Problem, cards: Ints) -> Terms:
    """Where a world falls among the marginals, if variables have so many states."""
    targets = np.array(problem.targets, np.int64)
    if problem.joint and len(targets):
        return terms_of(cards, Scopes(np.array([0, len(targets)]), targets), np.zeros(1, np.int64))
    scopes = Scopes(np.arange(len(targets) + 1), targets)
    return terms_of(cards, scopes, starts_of(cards[targets])[:-1])


def lane_count(cards: Ints, most: int) -> int:
    """As many lanes as keep the worlds in the cache."""
    fitting = _CACHED_STATES // (len(cards) + 2 * int(cards.max(initial=1)))
    return min(max(fitting // 16 * 16, 16), most)


def fresh_counter(rng: np.random.Generator) -> Words:
    return rng.integers(1 << 64, size=1, dtype=np.uint64)


@inlined
def locate(terms: Terms, term: int, worlds: Worlds, places: Words) -> None:
    """The term's entry in each lane, for the first state of its own variable."""
    base = np.uint64(terms.bases[term])
    for lane in range(len(places)):
        places[lane] = base
    for axis in range(terms.starts[term], terms.starts[term + 1]):
        states, stride = worlds[terms.variables[axis]], np.uint64(terms.strides[axis])
        for lane in range(len(places)):
            places[lane] += states[lane] * stride


@inlined
def uniform(counter: np.uint64) -> float:
    """A number in [0, 1), by the SplitMix64 generator."""
    word = counter * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    word ^= word >> np.uint64(31)
    return float(float_of(np.int64(word >> np.uint64(12)) | _BITS_OF_ONE) - 1.0)


@inlined
def fill_uniform(counter: Words, out: Floats) -> None:
    start = counter[0]
    for lane in range(len(out)):
        out[lane] = uniform(start + np.uint64(lane))
    counter[0] = start + np.uint64(len(out))
