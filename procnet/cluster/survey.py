"""The ordinary engine on parts of a problem, for when no exact plan can finish.

Parts form a tree: the children of a part fix one more variable, each to one state. What is known
of a part is what any run on it proved, intersected with what its children prove together. So a
report that is late, repeated or lost does no harm. The part with most unaccounted mass goes first.
It is given longer each time, and is split once it holds the work of two threads or cannot be
given longer.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from procnet.arrays import Flags
from procnet.cluster.loans import Loans
from procnet.engine.records import finding_from
from procnet.formats.records import Record
from procnet.plan.slicing import best_cut
from procnet.plan.tree import Tree
from procnet.runtime.batch import NOTHING, total
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Finding
from procnet.runtime.options import Options

_SHORTEST, _LONGEST, _GROWTH = 0.2, 30.0, 3
_UNKNOWN = 1e12
"""A weight above any real one, so that a part with no bound yet goes first."""
_IN_TIME = 0.85
"""Of the time that is left, so that the report is back before the end."""


@dataclass(eq=False)
class Part:
    known: Finding
    fixed: tuple[tuple[int, int], ...] = ()
    parent: "Part | None" = None
    children: list["Part"] = field(default_factory=list)
    weight: float = _UNKNOWN
    """The log2 of its unaccounted mass. Until it is tried, that is a share of its parent's."""
    seconds: float = _SHORTEST
    """Its last time slice or, until it is tried, its first."""
    tried: bool = False

    def __lt__(self, other: "Part") -> bool:
        return self.weight > other.weight


class Survey:
    """Only the `cuttable` variables are fixed. `together` is what disjoint parts prove."""

    def __init__(
        self,
        loans: Loans[Part],
        tree: Tree,
        cuttable: Flags,
        together: Callable[[Sequence[Finding]], Finding],
        shares: int,
        options: Options,
    ) -> None:
        self._loans, self._together, self._shares = loans, together, shares
        self._tree, self._cuttable, self._options = tree, cuttable, options
        self._cutset: list[int] = []
        self._root = Part(Finding())
        self._waiting, self._lent = [self._root], set[Part]()
        self.floor = NOTHING
        """A part whose upper bound is no more than this needs no more work."""
        self.shards = 0

    @property
    def finding(self) -> Finding:
        return self._root.known

    @property
    def finished(self) -> bool:
        return not self._waiting and not self._lent

    @property
    def resting(self) -> bool:
        return not self._lent

    def step(self, end: float, extra: Record, budget: Budget) -> list[Record]:
        """Lend what can be back by `end`, with `extra` in each request. Return the new reports."""
        self._lend(_IN_TIME * (min(end, budget.horizon) - budget.now), extra)
        ended = self._loans.collect(budget)
        for part, report in ended:
            self._lent.remove(part)
            if report is not None:
                self._learn(part, finding_from(report["finding"], self._shares))
            heapq.heappush(self._waiting, part)
        return [report for _, report in ended if report is not None]

    def _lend(self, left: float, extra: Record) -> None:
        threads = self._loans.threads
        if left < _SHORTEST / 4 or len(self._lent) >= threads:
            return
        whole = total(part.weight for part in (*self._waiting, *self._lent))
        while self._waiting and len(self._lent) < threads:
            part = heapq.heappop(self._waiting)
            if part.known.exact or part.known.upper <= self.floor:
                continue
            seconds = part.seconds * (_GROWTH if part.tried else 1)
            seconds = min(seconds if 2 * seconds < left else left, _LONGEST)
            heavy = part.weight > whole + math.log2(1.9 / threads)
            scarce = len(self._waiting) + len(self._lent) + 1 < threads
            spent = part.tried and (heavy or seconds < 1.5 * part.seconds)
            if not ((scarce or spent) and self._split(part)):
                self._send(part, seconds, extra)

    def _send(self, part: Part, seconds: float, extra: Record) -> None:
        self.shards += 1
        options: dict[str, Any] = {"time": seconds, "memory": self._loans.memory}
        options |= {"method": self._options.method, "guide": self._options.guide}
        options["seed"] = self._options.seed + self.shards
        self._loans.lend(part, {"fixed": part.fixed, "options": options} | extra)
        self._lent.add(part)
        part.seconds = seconds

    def _split(self, part: Part) -> bool:
        if len(part.fixed) == len(self._cutset):
            cut = best_cut(self._tree._replace(kept=~self._cuttable), downward=True)
            if cut is None:
                return False
            self._cutset.append(cut)
            self._tree = self._tree.fixing(np.array([cut]))
        variable = self._cutset[len(part.fixed)]
        count = int(self._tree.outline.cards[variable])
        for state in range(count):
            child = Part(Finding(upper=part.known.upper), (*part.fixed, (variable, state)), part)
            child.weight, child.seconds = part.weight - math.log2(count), part.seconds
            part.children.append(child)
            heapq.heappush(self._waiting, child)
        return True

    def _learn(self, part: Part, finding: Finding) -> None:
        known = part.known = part.known.meet(finding)
        gap = max(-math.expm1((known.lower - known.upper) * math.log(2)), 2.0**-60)
        part.weight = NOTHING if known.upper == NOTHING else known.upper + math.log2(gap)
        part.tried = True
        while (parent := part.parent) is not None:
            parent.known = parent.known.meet(self._together([at.known for at in parent.children]))
            part = parent
