"""What the estimating methods share: tables as scaled logarithms, and the way back to a problem."""

import math
import zlib
from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Floats, Ints, row_sums, spans, starts_of
from procnet.model.factor_graph import FactorGraph
from procnet.plan.outline import Scopes
from procnet.plan.problem import Problem
from procnet.runtime.batch import NOTHING
from procnet.runtime.finding import Finding

IMPOSSIBLE = Finding(NOTHING, NOTHING, exact=True)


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
    logs -= np.repeat(np.where(peaks > NOTHING, peaks, 0.0), sizes)
    depths = -np.minimum.reduceat(np.where(logs > NOTHING, logs, 0.0), firsts)
    return LogTables(logs, depths, peaks)


def reordered(graph: FactorGraph, tables: Ints) -> FactorGraph:
    scopes, sizes = Scopes(graph.scope_starts, graph.scopes), np.diff(graph.table_starts)[tables]
    values = graph.values[spans(graph.table_starts[tables], sizes)]
    in_logs, child = graph.in_logs[tables], graph.child[tables]
    return FactorGraph(graph.cards, *scopes.take(tables), starts_of(sizes), values, in_logs, child)


def axes_by_variable(graph: FactorGraph) -> tuple[Ints, Ints]:
    """Ragged: for each variable, its places in `graph.scopes`."""
    starts = starts_of(np.bincount(graph.scopes, minlength=len(graph.cards)))
    return starts, np.argsort(graph.scopes, kind="stable")


def states_of(cards: Ints, variables: Ints) -> Ints:
    """Where these variables' states are, in an array that has every variable's in turn."""
    return spans(starts_of(cards)[variables], cards[variables])


def support(graph: FactorGraph) -> Flags:
    """Which entries are not zero."""
    zeros = np.repeat(np.where(graph.in_logs, NOTHING, 0.0), np.diff(graph.table_starts))
    return np.asarray(graph.values > zeros)


def generator(graph: FactorGraph, seed: int) -> np.random.Generator:
    """It depends on the tables too: the two sums behind a ratio must err independently."""
    return np.random.default_rng([seed, zlib.crc32(np.ascontiguousarray(graph.values).data)])


def live_shares(problem: Problem, alive: Flags) -> Flags:
    """Which of the problem's shares are left, when only the `alive` states are."""
    cards, targets = problem.network.graph.cards, np.array(problem.targets, np.int64)
    live = alive[states_of(cards, targets)]
    if not problem.joint:
        return live
    combined = np.ones(1, np.bool_)
    for states in np.split(live, starts_of(cards[targets])[1:-1]):
        combined = np.outer(combined, states).ravel()
    return combined


def open_shares(problem: Problem, live: Flags) -> Flags:
    """The live shares that have a rival, and so can be in error."""
    cards = problem.network.graph.cards[list(problem.targets)]
    sizes = np.array([len(live)]) if problem.joint else cards
    return np.asarray(live & np.repeat(row_sums(starts_of(sizes), live) > 1, sizes))


def spread(shares: Floats, live: Flags) -> Floats:
    """The shares of the live states, among zeros for the others."""
    whole = np.zeros(len(live))
    whole[live] = shares
    return whole
