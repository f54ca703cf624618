"""What several techniques do with a graph: scaled logarithms, components, seeded randomness."""

import math
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, spans, starts_of
from procnet.core.bounds import SumBounds
from procnet.core.logs import LOG_ZERO
from procnet.model.factor_graph import FactorGraph
from procnet.plan.hypergraph import Scopes

IMPOSSIBLE = SumBounds(LOG_ZERO, LOG_ZERO, exact=True)
DEEPEST_TABLE = 2.0**16
"""To a Markov chain, an entry so many bits under its table's peak is a zero, or else it would drown
the digits of the others."""


class LogTables(NamedTuple):
    logs: Floats
    """The log2 of every entry, less that of the largest in its table."""
    depths: Floats
    """For each table, how far below 0 those go, zeros aside."""
    peaks: Floats
    """The log2 of each table's largest entry."""


def log_tables(graph: FactorGraph) -> LogTables:
    firsts, sizes = graph.table_starts[:-1], np.diff(graph.table_starts)
    logs = graph.values / math.log(2)
    with np.errstate(divide="ignore"):
        np.log2(graph.values, out=logs, where=~np.repeat(graph.in_logs, sizes))
    peaks = np.maximum.reduceat(logs, firsts)
    logs -= np.repeat(np.where(peaks > LOG_ZERO, peaks, 0.0), sizes)
    depths = -np.minimum.reduceat(np.where(logs > LOG_ZERO, logs, 0.0), firsts)
    return LogTables(logs, depths, peaks)


def is_moderate(graph: FactorGraph) -> bool:
    """Whether a sampler's rounding is far too small to matter to an interval."""
    _, depths, peaks = log_tables(graph)
    largest = np.abs(peaks[peaks > LOG_ZERO]).max(initial=0)
    return bool(max(depths.max(initial=0), largest) < DEEPEST_TABLE)


def reordered(graph: FactorGraph, tables: Ints) -> FactorGraph:
    scopes, sizes = Scopes(graph.scope_starts, graph.scopes), np.diff(graph.table_starts)[tables]
    values = graph.values[spans(graph.table_starts[tables], sizes)]
    in_logs, child = graph.in_logs[tables], graph.child[tables]
    return FactorGraph(graph.cards, *scopes.take(tables), starts_of(sizes), values, in_logs, child)


def axes_by_variable(graph: FactorGraph) -> tuple[Ints, Ints]:
    """Ragged: for each variable, its places in `graph.scopes`."""
    starts = starts_of(np.bincount(graph.scopes, minlength=len(graph.cards)))
    return starts, np.argsort(graph.scopes, kind="stable")


def generator(graph: FactorGraph, *seeds: int) -> np.random.Generator:
    """It depends on the tables too: the two sums behind a ratio must err independently."""
    return np.random.default_rng([zlib.crc32(np.ascontiguousarray(graph.values).data), *seeds, 1])


def leaders_of(count: int, groups: Iterable[Sequence[int]]) -> list[int]:
    """One variable of each connected component stands for all of it (union-find)."""
    leaders = list(range(count))

    def leader(variable: int) -> int:
        while leaders[variable] != variable:
            leaders[variable] = variable = leaders[leaders[variable]]
        return variable

    for first, *others in groups:
        for other in others:
            leaders[leader(other)] = leader(first)
    return [leader(variable) for variable in range(count)]
