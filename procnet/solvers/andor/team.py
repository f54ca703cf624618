"""Searchers that share one search, and one cache, among threads.

When a thread is idle, a busy searcher *forks*: a copy of it takes the second branch of its highest
open frame. Both have the same frames above the fork. The first to finish its branch leaves the
result there and ends, and the other goes on upward. So nobody ever waits for a result.

A component that has been searched for longer than the team's *patience* is offered to tables, which
take it if they need less time than that. Patience doubles when they decline, so that on a wide
formula the offers cost next to nothing.
"""

import threading
from collections import Counter
from itertools import count

import numpy as np

from procnet.core import costs
from procnet.core.workers import Workers
from procnet.solvers.andor.cache import Cache
from procnet.solvers.andor.layout import SearchLayout, cleared
from procnet.solvers.andor.masses import ZERO, from_logs
from procnet.solvers.andor.search import CRAMPED, CROWDED, FINISHED, TRACE_FULL, Limits, search
from procnet.solvers.andor.searcher import Branch, Searcher
from procnet.solvers.andor.tables import Elimination, elimination

_CALL_SECONDS = 0.002
"""A searcher looks so often for an idle thread."""
_DEEPEST_PROGRESS = 30


class Team:
    def __init__(
        self, layout: SearchLayout, first: Searcher, cache: Cache, memory: float, patience: float
    ) -> None:
        """`memory` is for each searcher."""
        self.layout, self._cache, self._memory = layout, cache, memory
        self.searchers = [first]
        self.finished: dict[int, Branch] = {}
        """By fork, the branch that was finished first."""
        self.is_done = self.is_cramped = False
        self.totals: Counter[str] = Counter()
        self.deepest = 0
        self.error = 0.0
        """The allowance for the rounding in tables."""
        self._least_patience = self._patience = patience
        self._forks, self._changed = count(1), threading.Condition()
        self._waiting: list[Searcher] = []
        self._idle, self._is_over = 0, False

    @property
    def progress(self) -> float:
        """The part of the search that is done, if every branch were as large as its rival."""
        done = set()
        for searcher in self.searchers:
            frames = searcher.stack.frames[: min(searcher.depth, _DEEPEST_PROGRESS) + 1]
            is_done = np.where(
                frames["fork"], np.isin(frames["fork"], [*self.finished]), frames["is_second"]
            )
            done |= {tuple(frames["is_second"][:depth]) for depth in np.flatnonzero(is_done)}
        return sum(0.5 ** len(path) for path in done)

    def advance(self, workers: Workers, seconds: float, nodes: int) -> float:
        """Search until some thread has done so many seconds' worth, or nodes. Return the price."""
        self._cache.make_room()
        self._waiting, self._idle, self._is_over = self.searchers[::-1], 0, False
        threads = min(workers.count, nodes)

        def work(_: int) -> float:
            try:
                return self._work(seconds, nodes // threads)
            finally:
                with self._changed:
                    self._is_over = True
                    self._changed.notify_all()

        return max(workers.map(work, range(threads)))

    def _work(self, seconds: float, nodes: int) -> float:
        searcher, spent = None, 0.0
        while spent < seconds and nodes > 0 and not self._is_over:
            if (searcher := searcher or self._take()) is None:
                break
            if searcher.tables is not None:
                spent += self._eliminate(searcher, searcher.tables)
                continue
            status, price, visited = self._search(searcher, min(seconds, _CALL_SECONDS), nodes)
            spent, nodes = spent + price, nodes - visited
            if status == FINISHED:
                searcher = self._join(searcher)
            else:
                spent += self._tend(searcher, status)
            if self.is_done or self.is_cramped or self._cache.is_full:
                break
        return spent

    def _search(self, searcher: Searcher, seconds: float, nodes: int) -> tuple[int, float, int]:
        """One call of the kernel: its status, its price and the nodes that it visited."""
        state, counts = searcher.solver.state[0], searcher.stack.counts[0]
        effort, conflicts = int(state["effort"]), int(state["conflicts"])
        counts["nodes"] = counts["dead_ends"] = counts["cache_hits"] = 0
        limits = Limits(nodes, effort + int(seconds / costs.SEARCH_EFFORT))
        solver, stack, room = searcher.solver, searcher.stack, searcher.room
        status = search(self.layout.graph, solver, stack, room, self._cache, limits)
        with self._changed:
            for name in ("nodes", "dead_ends", "cache_hits"):
                self.totals[name] += int(counts[name])
            self.totals["conflicts"] += int(state["conflicts"]) - conflicts
            self.deepest = max(self.deepest, int(counts["deepest"]))
        price = costs.SEARCH_CALL + costs.SEARCH_EFFORT * (int(state["effort"]) - effort)
        return status, price, int(counts["nodes"])

    def _tend(self, searcher: Searcher, status: int) -> float:
        """Make the room that the kernel asked for, and pass on work. Return the price."""
        if status == TRACE_FULL or (
            status == CRAMPED and not searcher.grow(self.layout, self._memory)
        ):
            self.is_cramped = True
        elif status == CROWDED:
            searcher.solver = cleared(searcher.solver, self._memory)
        price = self._offer_to_tables(searcher)
        if self._idle > len(self._waiting):
            self._fork(searcher)
        return price

    def _take(self) -> Searcher | None:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._waiting or self._is_over)
            self._idle -= 1
            return None if self._is_over else self._waiting.pop()

    def _fork(self, searcher: Searcher) -> None:
        first = searcher.own_depth
        is_second = searcher.stack.frames["is_second"][first : searcher.depth]
        for depth in first + np.flatnonzero(is_second == 0)[:1]:
            with self._changed:
                self.searchers.append(searcher.forked(depth, next(self._forks)))
                self._waiting.append(self.searchers[-1])
                self._changed.notify()

    def _join(self, searcher: Searcher) -> Searcher | None:
        """At the end of a branch that was forked, or of all. None if the searcher has ended."""
        frame = searcher.stack.frames[searcher.depth]
        with self._changed:
            if not (fork := int(frame["fork"])):
                self.is_done = True
            elif fork in self.finished:
                searcher.finish_with(self.finished.pop(fork))
            else:
                literals = self.layout.wanted_literals(searcher.nodes(searcher.depth))
                marginals = searcher.stack.marginals[literals]
                self.finished[fork] = Branch(complex(frame["product"]), marginals)
                self.searchers.remove(searcher)
                return None
        return searcher

    def _offer_to_tables(self, searcher: Searcher) -> float:
        frames = searcher.stack.frames[searcher.own_depth : searcher.depth + 1]
        ages = costs.SEARCH_EFFORT * (searcher.solver.state["effort"][0] - frames["began"])
        if not len(ages) or ages[0] < self._patience:
            return 0.0
        place = np.count_nonzero(ages >= self._patience) - 1
        depth = searcher.own_depth + int(place)
        nodes = searcher.nodes(depth)
        if (price := costs.COMPONENT_PLAN.of(len(nodes))) < ages[place] / 4:
            searcher.tables = elimination(self.layout, nodes, ages[place], self._memory)
        else:
            price = 0.0
        if searcher.tables is None:
            self._patience *= 2
        else:
            self._patience = max(self._patience / 1.5, self._least_patience)
            searcher.return_to(depth, is_second=False)
        return price

    def _eliminate(self, searcher: Searcher, tables: Elimination) -> float:
        price = tables.advance()
        searcher.solver.state["effort"] += int(price / costs.SEARCH_EFFORT)
        if tables.is_done:
            mass, marginals, error = tables.result()
            literals = self.layout.wanted_literals(searcher.nodes(searcher.depth))
            searcher.stack.marginals[literals], searcher.tables = marginals, None
            searcher.stack.frames["product"][searcher.depth] = from_logs(np.array(mass))
            searcher.finish_with(Branch(ZERO, marginals))
            with self._changed:
                self.error += error
                self.totals["tables"] += 1
        elif self._idle > len(self._waiting):
            self._fork(searcher)
        return price
