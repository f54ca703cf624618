"""One thread's part in a search: a solver and a stack, and all that Python does to them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints
from procnet.solvers.andor.layout import SearchLayout
from procnet.solvers.andor.learning import LOW, NONE, Learner
from procnet.solvers.andor.lookahead import Lookahead
from procnet.solvers.andor.search import COUNTS, FRAME, NEW, SPLIT, Stack
from procnet.solvers.andor.tables import Elimination

_ROOM = 64
"""The most words that a component's parts, or its marginals, take for each of its pieces."""


class Branch(NamedTuple):
    mass: complex
    marginals: Floats
    """Of the wanted literals of the frame's component."""


@dataclass(eq=False)
class Searcher:
    solver: Learner
    stack: Stack
    room: Lookahead
    tables: Elimination | None = None
    """What is summing the component on top of the stack, in place of the search."""

    @property
    def depth(self) -> int:
        return int(self.stack.counts["depth"][0])

    @property
    def own_depth(self) -> int:
        """The first frame below all forks, from which on no other searcher has a part."""
        return int(np.flatnonzero(self.stack.frames["fork"][: self.depth + 1]).max(initial=0)) + 1

    def nodes(self, depth: int) -> Ints:
        """Of the component at this depth."""
        return _nodes(self._pieces(self.stack.frames["component"][depth]))

    def nodes_to_come(self, depth: int) -> Ints:
        """Of the components that wait their turn in the branch at this depth."""
        frame, parts = self.stack.frames[depth], [self.stack.components[:0]]
        component = frame["next"]
        while component < frame["end"]:
            parts.append(self._pieces(component))
            component += 1 + len(parts[-1])
        return _nodes(np.concatenate(parts))

    def first(self, depth: int) -> Branch:
        """The finished branch of a frame that is at its second."""
        frame = self.stack.frames[depth]
        saved = self.stack.saved[frame["saved"] : frame["saved_end"]]
        return Branch(complex(frame["first"]), saved.view(np.float64))

    def aim_at(self, literals: Ints) -> None:
        """Before the search begins: try these first, and the other variables false."""
        witness = self.solver.variables["witness"]
        witness[:], witness[literals >> 1] = 0, literals & 1

    def forked(self, depth: int, fork: int) -> "Searcher":
        """A copy that is about to begin the second branch at this depth."""
        self.stack.frames["fork"][depth] = fork
        frame = self.stack.frames[depth]
        # Where an array has room to spare, only the part in use is copied.
        used = {"components": frame["start"], "saved": frame["saved"], "frames": depth + 1}
        used |= {"pool": self.solver.state["pooled"][0]}
        copy = Searcher(_copy(self.solver, used), _copy(self.stack, used), _copy(self.room, {}))
        copy.return_to(depth, is_second=True)
        return copy

    def return_to(self, depth: int, is_second: bool) -> None:
        """Drop all that lies below a frame, and begin one of its branches anew."""
        solver, frame = self.solver, self.stack.frames[depth]
        solver.variables["place"], self.stack.live[:] = NONE, 0
        solver.state["heaped"] = solver.state["is_ranked"] = 0
        self.stack.counts["depth"], frame["is_second"], frame["stage"] = depth, is_second, NEW

    def finish_with(self, other: Branch) -> None:
        """The branch on top is finished, and this is the frame's other one."""
        frame = self.stack.frames[self.depth]
        frame["first"], frame["is_second"], frame["fork"] = other.mass, 1, 0
        frame["saved_end"] = frame["saved"] + len(other.marginals)
        frame["stage"], frame["next"] = SPLIT, frame["end"]
        self.stack.saved[frame["saved"] : frame["saved_end"]] = other.marginals.view(np.int64)

    def grow(self, layout: SearchLayout, memory: float) -> bool:
        """Make the stack larger, unless it has outgrown the memory."""
        frame, most = self.stack.frames[self.depth], _ROOM * len(layout.whole)
        ends = {"components": int(frame["end"]), "saved": int(frame["saved_end"])}
        if 8 * sum(ends.values()) > memory:
            return False
        grown = {name: np.empty(2 * (end + most), np.int64) for name, end in ends.items()}
        for name, end in ends.items():
            grown[name][:end] = getattr(self.stack, name)[:end]
        self.stack = self.stack._replace(components=grown["components"], saved=grown["saved"])
        return True

    def _pieces(self, component: int) -> Ints:
        return self.stack.components[component + 1 :][: self.stack.components[component]]


def new_stack(layout: SearchLayout, trace: Ints) -> Stack:
    room = _ROOM * len(layout.whole)
    frames = np.zeros(layout.variable_count + 2, FRAME)
    frames["start"][0] = len(layout.whole)
    return Stack(
        np.zeros(1, COUNTS),
        frames,
        np.append(layout.whole, np.empty(room, np.int64)),
        np.zeros(layout.words, np.int64),
        np.zeros(33 * layout.words, np.int64),
        np.zeros(2 * layout.variable_count),
        np.empty(room, np.int64),
        trace,
    )


def _copy(arrays: Any, used: dict[str, int]) -> Any:
    copies = [np.empty_like(array) for array in arrays]
    for name, array, copy in zip(arrays._fields, arrays, copies, strict=True):
        copy[: used.get(name)].view(np.uint8)[:] = array[: used.get(name)].view(np.uint8)
    return arrays._make(copies)


def _nodes(pieces: Ints) -> Ints:
    bits = np.unpackbits((pieces & LOW).astype("<u4").view(np.uint8), bitorder="little")
    places = np.flatnonzero(bits)
    return np.asarray(32 * (pieces[places >> 5] >> 32) + (places & 31))
