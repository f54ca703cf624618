"""Watching the minterms of the guided wiring as they are sent."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from procnet.minterms.guided import Wiring
from procnet.model.variable import Variable
from procnet.runtime.batch import Batch
from procnet.runtime.options import Message
from procnet.runtime.pipeline import Node


class Tracer(NamedTuple):
    listener: Callable[[Message], object]
    variables: Sequence[Variable]
    """By number, with the states that are left after simplification."""

    def watching(self, wiring: Wiring, log2_root: float) -> list[Node]:
        """The wiring's nodes, each reporting what it receives."""
        nodes: list[Node] = []
        source, live = "start", []
        for place, node in enumerate(wiring.nodes):
            nodes.append(_Watched(self, wiring, place, source, tuple(live), log2_root))
            word, shift = wiring.slots.word, wiring.slots.shift
            live = [at for at in (*live, node.variable) if node.keep[word[at]] >> shift[at] & 1]
            source = self.variables[node.variable].name
        return nodes


class _Watched(NamedTuple):
    tracer: Tracer
    wiring: Wiring
    place: int
    source: str
    live: tuple[int, ...]
    log2_root: float

    @property
    def forgets(self) -> bool:
        return self.wiring.nodes[self.place].forgets

    def extend(self, batch: Batch) -> Batch:
        node, variables = self.wiring.nodes[self.place], self.tracer.variables
        states = [self.wiring.slots.states(batch.keys, at) for at in self.live]
        for row in (-batch.masses).argsort(kind="stable"):
            key = {
                variables[at].name: variables[at].states[column[row]]
                for at, column in zip(self.live, states, strict=True)
            }
            mass = (self.log2_root + batch.masses[row]) * math.log10(2)
            self.tracer.listener(Message(self.source, variables[node.variable].name, key, mass))
        return node.extend(batch)
