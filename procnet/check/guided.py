"""The guided wiring under the checker: its pipeline, with the smallest guide, wave after wave."""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from procnet.check import worlds
from procnet.check.scenario import Faults, Move, Scenario, State
from procnet.check.worlds import SLACK, Minterms, added, number, pairs
from procnet.engine.reduced import Reduction, reduce
from procnet.minterms.guided import wire
from procnet.minterms.trace import remembered, spelled
from procnet.plan.buckets import eliminate
from procnet.plan.order import min_fill
from procnet.plan.problem import Problem
from procnet.runtime.batch import NOTHING, Batch, total
from procnet.runtime.finding import Finding, bounded
from procnet.runtime.ledger import Place
from procnet.runtime.options import Message
from procnet.runtime.pipeline import Wave
from procnet.runtime.workers import Workers
from procnet.tables.guide import Guide, GuidePlan


class _Setting(NamedTuple):
    title: str
    lanes: int
    capacity: int | None
    forgets: bool


_SETTINGS = (
    _Setting("three lanes that merge and hold", 3, None, True),
    _Setting("two lanes that merge and shed", 2, 0, True),
    _Setting("two lanes that forget nothing, and hold", 2, None, False),
    _Setting("two lanes that forget nothing, hold one and shed the rest", 2, 1, False),
)


def guided_scenarios(problem: Problem) -> list[Scenario]:
    reduction = reduce(problem, keep_all=True)
    assert reduction is not None, "simplification has removed a world that has weight"
    graph = reduction.problem.graph
    outline = reduction.problem._replace(targets=np.flatnonzero(graph.cards > 1)).outline
    order = min_fill(outline, np.zeros(len(graph.cards), np.int64))
    buckets = eliminate(outline, order, limit=1.0, unsolved=np.ones(len(order), np.bool_))
    guide = Guide(GuidePlan(graph, buckets), np.zeros(len(order), np.int64), 1)
    while not guide.done:
        guide.advance(Workers())
    return [GuidedScenario(reduction, guide, setting) for setting in _SETTINGS]


class GuidedScenario(Scenario):
    """The quota doubles with each wave. The history notes whether a cut fell between equals."""

    wiring = "guided"

    def __init__(self, reduction: Reduction, guide: Guide, setting: _Setting) -> None:
        graph = reduction.problem.graph
        self.title, self._setting, self._guide = setting.title, setting, guide
        self.truth, self.shares = worlds.answer(reduction.original)
        self._wiring = wire(guide, () if setting.forgets else range(len(graph.cards)))
        self._variables, self._live = reduction.variables(), remembered(self._wiring)
        self.names = [self._variables[node.variable].name for node in self._wiring.nodes]
        states = worlds.every_world(graph.cards)
        keys = worlds.keys_of(self._wiring.slots, states, self._live[-1])
        masses = worlds.weights(graph, states) - guide.bound
        self._expected = added(zip(keys, masses.tolist(), strict=True))

    def start(self) -> State:
        return State(self, self._wiring.pipeline(), history={"tied": False})

    def finished(self, state: State) -> bool:
        return state.network.idle and not self.channels(state)

    def moves(self, state: State) -> list[Move]:
        between_waves = state.network.idle and not state.outputs and not self.finished(state)
        return [Move("begin")] if between_waves else super().moves(state)

    def after(self, state: State, move: Move) -> State:
        state = super().after(state, move)
        if move.action == "begin":
            quota = min(2 * state.network.wave.quota or 1, worlds.MOST_WORLDS)
            state.network.begin(Wave(quota, self._setting.capacity, self._setting.lanes))
        return state

    def channels(self, state: State) -> dict[Place, list[Batch]]:
        return {
            (node, lane): channel.batches
            for node, lanes in state.network.channels.items()
            for lane, channel in lanes.items()
            if channel.batches and node < len(self.names)
        }

    def message(self, place: Place, key: int, mass: float) -> Message:
        node, keys = place[0], np.array([[key]], np.uint64)
        words = next(spelled(self._wiring.slots, keys, self._live[node], self._variables))
        source, target = ["start", *self.names, "sink"][node : node + 2]
        return Message(source, target, words, (mass + self._guide.bound) * math.log10(2))

    def account(self, state: State) -> tuple[float, float]:
        root = self._guide.bound
        return state.network.ledger.completed + root, state.network.upper + root

    def finding(self, state: State) -> Finding:
        ledger, root = state.network.ledger, self._guide.bound
        missing = ledger.missing(state.network.held)
        return bounded(ledger.completed + root, missing + root, self._guide.error)

    def identity(self, state: State) -> Hashable:
        """The order within a channel counts, since it breaks ties. The sink's does not."""
        network, ledger = state.network, state.network.ledger
        flying = {place: [batch] for place, batch in ledger.in_flight.items()}
        contents = tuple(
            frozenset((place, *_rounded(pairs(*batches))) for place, batches in part.items())
            for part in (self.channels(state), flying)
        )
        lanes = frozenset((node, *sorted(lanes)) for node, lanes in network.channels.items())
        sums = [("completed", ledger.completed), *ledger.shed.items()]
        sums += self._content(state, len(self.names)).items()
        front = network.wave.quota, network.front, *network.waiting
        return contents, lanes, frozenset(_rounded(sums)), front, state.history["tied"]

    def _content(self, state: State, node: int, lane: int | None = None) -> Minterms:
        lanes = state.network.channels.get(node, {})
        chosen = [channel for at, channel in lanes.items() if lane in (None, at)]
        return added(pairs(*(batch for channel in chosen for batch in channel.batches)))

    def judge_move(self, before: State, move: Move, after: State) -> Faults:
        (done, most), (now_done, now_most) = self.account(before), self.account(after)
        if move.action == "take":
            yield from self._judge_take(before, (move.node, move.lane), after)
        elif move.action == "deliver":
            yield from self._judge_delivery(before, (move.node, move.lane), after)
        if now_most > most + SLACK:
            yield "ledger", f"the ledger's total rises from {number(most)} to {number(now_most)}"
        if now_done < done - SLACK:
            yield "ledger", f"the completed mass falls from {number(done)} to {number(now_done)}"

    def _judge_take(self, before: State, place: Place, after: State) -> Faults:
        """What was in the lane is now in flight, held or shed, in that order of weight."""
        waited, ledger = self._content(before, *place), after.network.ledger
        taken = pairs(ledger.in_flight[place])
        held = list(self._content(after, *place).items())
        kept = added([*taken, *held])
        shed = [(key, mass) for key, mass in waited.items() if key not in kept]
        for key in worlds.differing(waited, kept | dict(shed)):
            yield (
                "delivery",
                f"{self.said(place, key, kept[key])} is not what waited in the channel",
            )
        if len(kept) < len(taken) + len(held):
            yield "delivery", "equal keys leave the channel unmerged"
        if shed and len(held) != self._setting.capacity:
            yield (
                "delivery",
                f"{self.said(place, *shed[0])} is dropped, though there is room for it",
            )
        owed = total([*before.network.ledger.shed.values(), *(mass for _, mass in shed)])
        if not worlds.same(owed, written := total(ledger.shed.values())):
            amounts = [number(mass + self._guide.bound) for mass in (owed, written)]
            yield "ledger", "{} has been shed, but the ledger has {} as shed".format(*amounts)
        for ahead, behind in ((taken, held + shed), (held, shed)):
            if ahead and behind:
                light, heavy = min(ahead, key=_mass), max(behind, key=_mass)
                if heavy[1] > light[1] + SLACK:
                    yield (
                        "priority",
                        f"{self.said(place, *light)} goes before {self.said(place, *heavy)}",
                    )
                if self._setting.capacity is not None and worlds.same(light[1], heavy[1]):
                    after.history["tied"] = True

    def _judge_delivery(self, before: State, place: Place, after: State) -> Faults:
        onward, children = place[0] + 1, pairs(*before.outputs[place].values())
        due = added([*self._content(before, onward).items(), *children])
        found = self._content(after, onward)
        for key in worlds.differing(due, found):
            message = self.said((onward, 0), key, due.get(key, NOTHING))
            fate = "is lost" if found.get(key, NOTHING) < due.get(key, NOTHING) else "is duplicated"
            yield "delivery", f"{message} {fate}, in whole or in part"
        if children and onward < len(self.names) and after.network.closed(onward):
            yield "delivery", f"the input of {self.names[onward]} has closed"

    def judge_end(self, state: State) -> Faults:
        """Every world has completed, or with shedding, none has more than once."""
        sink = len(self.names)
        results = self._content(state, sink)
        for key in worlds.differing(results, self._expected):
            mass, right = results.get(key, NOTHING), self._expected.get(key, NOTHING)
            if mass > right or self._setting.capacity is None:
                wrong, truth = self.said((sink, 0), key, mass), number(right + self._guide.bound)
                yield "generation", f"the run has ended, and {wrong} should weigh {truth}"

    def outcome(self, state: State) -> list[float] | None:
        """Which of two equals is shed depends on which came first."""
        return None if state.history["tied"] else list(self.account(state))


def _mass(minterm: tuple[int, float]) -> float:
    return minterm[1]


def _rounded(masses: Iterable[tuple[Hashable, float]]) -> list[tuple[Hashable, float]]:
    return [(name, round(mass, 10)) for name, mass in masses]
