"""The sums of the components that have been solved, in a ring that all threads share.

Addresses only ever grow, and an entry lies at its address modulo the ring's size. Those below the
`floor` are forgotten. It is raised only while no thread runs, so nothing is overwritten while it is
read. Keys are compared in full. Two threads that add to one chain at once may lose an entry.
"""

from typing import NamedTuple

import numpy as np

from procnet._native.atomics import acquire, fetch_add, release
from procnet._native.intrinsics import bits_of, float_of, scrambled
from procnet._native.jit import inlined, view
from procnet.arrays import Ints
from procnet.solvers.andor.learning import NONE

_NEXT, _MANTISSA, _POWER, _GATE, _SIZE, _KEY = range(6)
"""The words of an entry. Its marginals follow its key."""
_END, _FLOOR = 0, 8
_WORDS_PER_CHAIN = 48


class Cache(NamedTuple):
    marks: Ints
    chains: Ints
    words: Ints
    size: int
    """Of the ring. An entry that passes its end runs on into spare words."""

    @property
    def is_full(self) -> bool:
        return bool(self.marks[_END] > self.marks[_FLOOR] + self.size)

    def make_room(self) -> None:
        self.marks[_FLOOR] = max(self.marks[_END] - self.size * 7 // 8, 1)


def new_cache(memory: float, longest: int) -> Cache:
    """For keys and marginals of up to `longest` words. Its pages are only touched as it fills."""
    size = max(int(memory / 8.2) - longest, 1)
    marks, chains = np.ones(2 * _FLOOR, np.int64), np.zeros(size // _WORDS_PER_CHAIN + 1, np.int64)
    return Cache(marks, chains, np.empty(size + _KEY + longest, np.int64), size)


@inlined
def chain_of(cache: Cache, key: Ints) -> int:
    mixed = np.uint64(0)
    for piece in key:
        mixed = (mixed ^ mixed >> np.uint64(29) ^ np.uint64(piece)) * np.uint64(0x9E3779B97F4A7C15)
    high = np.int64(scrambled(mixed) >> np.uint64(33))
    return int(high * len(cache.chains) >> 31)


@inlined
def find(cache: Cache, chain: int, key: Ints) -> int:
    """Where the key's entry lies, or NONE."""
    address, words = acquire(cache.chains, chain), cache.words
    while address >= cache.marks[_FLOOR]:
        entry, same = address % cache.size, 0
        if words[entry + _SIZE] == len(key):
            while same < len(key) and words[entry + _KEY + same] == key[same]:
                same += 1
            if same == len(key):
                return int(entry)
        address = words[entry + _NEXT]
    return NONE


@inlined
def mass_of(cache: Cache, entry: int) -> complex:
    return complex(float_of(cache.words[entry + _MANTISSA]), float_of(cache.words[entry + _POWER]))


@inlined
def gate_of(cache: Cache, entry: int) -> int:
    return int(cache.words[entry + _GATE])


@view
def marginals_of(cache: Cache, entry: int) -> Ints:
    return cache.words[entry + _KEY + cache.words[entry + _SIZE] :]


@inlined
def add(cache: Cache, chain: int, key: Ints, mass: complex, gate: int, marginals: Ints) -> bool:
    """False if the ring is full. An entry that would take much of it is left out."""
    size, words = _KEY + len(key) + len(marginals), cache.words
    if 8 * size > cache.size:
        return True
    address = fetch_add(cache.marks, _END, size)
    if address + size > cache.marks[_FLOOR] + cache.size:
        return False
    entry = address % cache.size
    words[entry + _MANTISSA], words[entry + _POWER] = bits_of(mass.real), bits_of(mass.imag)
    words[entry + _NEXT], words[entry + _SIZE] = acquire(cache.chains, chain), len(key)
    words[entry + _GATE] = gate
    for place in range(len(key)):
        words[entry + _KEY + place] = key[place]
    for place in range(len(marginals)):
        words[entry + _KEY + len(key) + place] = marginals[place]
    release(cache.chains, chain, address)
    return True
