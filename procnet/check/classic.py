"""The classic wiring under the checker, against a list of every message that it ought to send."""

import math
from collections import Counter
from collections.abc import Hashable

import numpy as np

from procnet.check import worlds
from procnet.check.scenario import Faults, Move, Scenario, State
from procnet.check.worlds import SLACK, Minterms, pairs
from procnet.minterms.classic import Circuit, wire_classic
from procnet.minterms.classic.nodes import Layout
from procnet.plan.problem import Problem
from procnet.runtime.batch import NOTHING, Batch
from procnet.runtime.finding import Finding
from procnet.runtime.ledger import Place
from procnet.runtime.options import Message

_SETTINGS = {
    "one message at a time, heaviest first": (0.0, 1),
    "in bands, two messages at a time": (1.0, 2),
    "all in one band, one message at a time": (math.inf, 1),
}


def classic_scenarios(problem: Problem) -> list[Scenario]:
    layout = Layout(problem)
    return [ClassicScenario(problem, layout, title, *rest) for title, rest in _SETTINGS.items()]


class ClassicScenario(Scenario):
    """Its history holds, for each lane, the keys that were `made` for it and those `taken`."""

    wiring = "classic"

    def __init__(
        self, problem: Problem, layout: Layout, title: str, band: float, quota: int
    ) -> None:
        self.title, self.names = title, layout.names
        self.truth, self.shares = worlds.answer(problem)
        self._layout, self._band, self._quota = layout, band, quota
        self._circuit = Circuit(layout)
        self._lanes = self._circuit.lanes
        self._arcs = [lane for lanes in self._circuit.outputs for lane in lanes]
        self._expected = _expected(layout, [lane.assigns for lane in self._lanes])

    def start(self) -> State:
        network = wire_classic(self._layout, band=self._band)
        network.quota = self._quota
        past = {(kind, lane): () for kind in ("made", "taken") for lane in range(len(self._lanes))}
        return State(self, network, history=dict[Hashable, object](past.items()))

    def finished(self, state: State) -> bool:
        return bool(state.network.idle)

    def channels(self, state: State) -> dict[Place, list[Batch]]:
        channels = state.network.channels.items()
        return {(self._lanes[lane].node, lane): channel.batches for lane, channel in channels}

    def message(self, place: Place, key: int, mass: float) -> Message:
        node, parent, assigns, *_ = self._lanes[place[1]]
        source = self.names[parent] if parent is not None else "its join" if assigns else "start"
        keys = np.array([[key]], np.uint64)
        try:
            words = next(self._layout.spelled(keys, assigns))
        except IndexError:  # A broken join can make up a state.
            words = {"key": bin(key)}
        return Message(source, self.names[node], words, mass * math.log10(2))

    def account(self, state: State) -> tuple[float, float]:
        ledger, scale = state.network.ledger, self._layout.scale
        return ledger.completed + scale, ledger.upper(state.network.held) + scale

    def finding(self, state: State) -> Finding:
        finding: Finding = state.network.finding()
        return finding

    def identity(self, state: State) -> Hashable:
        network = state.network
        held = tuple(tuple(pairs(*channel.batches)) for channel in network.channels.values())
        flying = frozenset((at, *pairs(batch)) for at, batch in network.ledger.in_flight.items())
        agenda = network.floor, network.due, network.busy, frozenset(network.tops.items())
        return *state.history.values(), held, flying, agenda, network.ledger.completed

    def judge_move(self, before: State, move: Move, after: State) -> Faults:
        place = move.node, move.lane
        if move.action == "take":
            yield from self._judge_take(place, after)
        elif self._lanes[move.lane].join is None:
            made = pairs(before.outputs[place])
            for lane in self._circuit.outputs[move.node]:
                after.history["made", lane] += tuple(key for key, _ in made)
                yield from self._judge_made((self._lanes[lane].node, lane), made)
                if made and after.network.closed(self._lanes[lane].node):
                    yield (
                        "delivery",
                        f"the input of {self.names[self._lanes[lane].node]} has closed",
                    )
        for lane in self._arcs:
            yield from self._judge_arc(lane, after)

    def _judge_take(self, place: Place, state: State) -> Faults:
        lane, history = place[1], state.history
        taken = pairs(state.network.ledger.in_flight[place])
        yield from self._judge_made(place, taken)
        for key, mass in taken:
            if key in history["taken", lane]:
                yield "delivery", f"{self.said(place, key, mass)} arrives a second time"
            history["taken", lane] += (key,)
            for arc in self._arcs:
                sent = history["taken", arc]
                unsent = next((at for at in self._expected[arc].items() if at[0] not in sent), None)
                if unsent and unsent[1] > mass + (0 if arc == lane else self._band) + SLACK:
                    heavier = self.said((self._lanes[arc].node, arc), *unsent)
                    yield "priority", f"{self.said(place, key, mass)} goes before {heavier}"

    def _judge_made(self, place: Place, minterms: list[tuple[int, float]]) -> Faults:
        for key, mass in minterms:
            right = self._expected[place[1]].get(key, NOTHING)
            if not worlds.same(mass, right):
                wrong = self.said(place, key, mass)
                yield "generation", f"{wrong} should weigh {worlds.number(right)}"

    def _judge_arc(self, lane: int, state: State) -> Faults:
        """Each message that was made is in the channel or has been taken from it."""
        held = [key for key, _ in pairs(*state.network.channels[lane].batches)]
        made, found = state.history["made", lane], (*held, *state.history["taken", lane])
        if sorted(made) != sorted(found):
            lost, extra = Counter(made) - Counter(found), Counter(found) - Counter(made)
            key, place = next(iter(lost or extra)), (self._lanes[lane].node, lane)
            message = self.said(place, key, self._expected[lane].get(key, NOTHING))
            fate = "is lost" if lost else "is duplicated"
            yield "delivery", f"{message} {fate} on its way to {self.names[place[0]]}"

    def judge_end(self, state: State) -> Faults:
        for lane, expected in enumerate(self._expected):
            for key in sorted(expected.keys() - set(state.history["taken", lane])):
                message = self.said((self._lanes[lane].node, lane), key, expected[key])
                if key in state.history["made", lane]:
                    yield "delivery", f"the run has ended, and {message} never arrived"
                else:
                    yield "generation", f"the run has ended, and {message} was never made"

    def outcome(self, state: State) -> list[float]:
        return [state.network.ledger.completed, *state.network.sink.shares().tolist()]


def _expected(layout: Layout, assignments: list[int]) -> list[Minterms]:
    """For each set of nodes, every key that has mass, heaviest first."""
    tables = layout.tables
    states = worlds.every_world(tables.cards)
    entries = np.zeros(states.shape)
    for node in range(layout.sink):
        scope = [*layout.parents[node], node]
        table = tables.logs[tables.starts[node] : tables.starts[node + 1]]
        entries[node] = table.reshape(tables.cards[scope])[tuple(states[scope])]
    expected = []
    for members in map(layout.members, assignments):
        keys, masses = worlds.keys_of(layout.slots, states, members), entries[members].sum(axis=0)
        ranked = np.argsort(-masses, kind="stable").tolist()
        expected.append({keys[at]: float(masses[at]) for at in ranked if masses[at] > NOTHING})
    return expected
