"""The true answers, by listing every world. Nothing here is shared with the code under check."""

import math
from collections.abc import Iterable

import numpy as np

from procnet.arrays import Floats, Ints
from procnet.minterms.keys import Slots
from procnet.model.factor_graph import FactorGraph
from procnet.plan.problem import Problem
from procnet.runtime.batch import NOTHING, Batch

MOST_WORLDS = 1 << 14
"""Few enough to list, and for every key to fit one word."""

SLACK = 1e-9
"""Two masses this close in log2 differ only by rounding."""

Minterms = dict[int, float]
"""The log2 mass of each key."""


def every_world(cards: Ints) -> Ints:
    """A row for each variable, and a column for each world."""
    strides = np.cumprod(cards) // cards
    return np.asarray(np.arange(math.prod(cards.tolist())) // strides[:, None] % cards[:, None])


def weights(graph: FactorGraph, worlds: Ints) -> Floats:
    logs = np.zeros(worlds.shape[1])
    for table in range(graph.table_count):
        logs += graph.log_table(table)[tuple(worlds[graph.scope(table)])] / math.log(2)
    return logs


def answer(problem: Problem) -> tuple[float, Floats]:
    """log2 Z, and the shares of the targets' states."""
    graph, observed = problem.graph, problem.observed[:, None]
    worlds = every_world(graph.cards)
    logs = weights(graph, worlds)
    logs[((observed >= 0) & (worlds != observed)).any(axis=0)] = NOTHING
    whole = float(np.logaddexp2.reduce(logs))
    posterior = np.exp2(logs - whole) if whole > NOTHING else np.zeros(len(logs))
    shares = [np.bincount(worlds[at], posterior) for at in problem.targets]
    return whole, np.concatenate([np.zeros(0), *shares])


def keys_of(slots: Slots, worlds: Ints, variables: Iterable[int]) -> list[int]:
    keys = np.zeros(worlds.shape[1], np.int64)
    for variable in variables:
        keys |= worlds[variable] << int(slots.shift[variable])
    return list(keys.tolist())


def pairs(*batches: Batch) -> list[tuple[int, float]]:
    return [
        pair
        for keys, masses in batches
        for pair in zip(keys[:, 0].tolist(), masses.tolist(), strict=True)
    ]


def added(minterms: Iterable[tuple[int, float]]) -> Minterms:
    sums: Minterms = {}
    for key, mass in minterms:
        if mass > NOTHING:
            sums[key] = float(np.logaddexp2(sums[key], mass)) if key in sums else mass
    return sums


def same(one: float, other: float) -> bool:
    return one == other or abs(one - other) <= SLACK


def differing(one: Minterms, other: Minterms) -> list[int]:
    keys = sorted(one.keys() | other.keys())
    return [key for key in keys if not same(one.get(key, NOTHING), other.get(key, NOTHING))]


def number(log2: float) -> str:
    return f"{2.0**log2:.6g}" if abs(log2) < 1000 or log2 == NOTHING else f"2^{log2:.6g}"
