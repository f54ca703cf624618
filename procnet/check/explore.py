"""Breadth-first search of a scenario's states, so that the first fault found is the nearest."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from procnet.check.minterms import same
from procnet.check.scenario import Faults, Move, Scenario, State

Property = Callable[[State], object]
"""It must be true of every state."""


class Counterexample(NamedTuple):
    property: str
    scenario: str
    steps: list[str]
    fault: str

    def __str__(self) -> str:
        steps = [f"  {count}. {step}" for count, step in enumerate(self.steps, 1)]
        title = f"{self.property} fails in the {self.scenario}:"
        return "\n".join([title, *steps, f"  Now {self.fault}."])


class Exploration:
    def __init__(self, scenario: Scenario, properties: Mapping[str, Property]) -> None:
        self._scenario, self._properties = scenario, properties
        self._numbers: dict[Hashable, int] = {}
        self._arrivals: list[tuple[int, Move] | None] = []
        """For each state, the state and the move by which it was first reached."""
        self._successors: dict[int, list[int]] = {}
        self._frontier: deque[tuple[int, State]] = deque()
        self._outcome: list[float] | None = None
        self.counterexamples: dict[str, Counterexample] = {}
        self.states, self.is_complete = 0, False

    def turns(self, limit: int) -> Iterator[None]:
        """Expand one state at a time, until all are seen or there are more than `limit`."""
        if not self._reach(self._scenario.start(), None, limit):
            return
        while self._frontier:
            number, state = self._frontier.popleft()
            self._successors[number] = []
            moves = self._scenario.moves(state)
            if not moves and not state.finished:
                fault = "the run is not over, and no task can move"
                self._note("no_deadlock", fault, (number, None))
            for move in moves:
                if not self._try(number, state, move, limit):
                    return
            yield
        self._numbers.clear()
        self._look_for_a_cycle()
        self._successors.clear()
        self._arrivals.clear()
        self.is_complete = True

    def _try(self, number: int, state: State, move: Move, limit: int) -> bool:
        try:
            after = self._scenario.after(state, move)
        except Exception as error:  # Whatever the code under check raises is a finding.
            self._note("no_crash", f"the next {move.action} raises {error!r}", (number, None))
            return True
        for name, fault in self._scenario.judge_move(state, move, after):
            self._note(name, fault, (number, move))
        return self._reach(after, (number, move), limit)

    def _reach(self, state: State, arrival: tuple[int, Move] | None, limit: int) -> bool:
        number = self._numbers.setdefault(self._scenario.identity(state), self.states)
        if number == self.states:
            if self.states >= limit:
                return False
            self.states += 1
            self._arrivals.append(arrival)
            self._frontier.append((number, state))
            for name, fault in self._judge(state):
                self._note(name, fault, arrival)
        if arrival:
            self._successors[arrival[0]].append(number)
        return True

    def _judge(self, state: State) -> Faults:
        try:
            yield from self._scenario.judge_state(state)
        except Exception as error:
            yield "no_crash", f"reading the answer raises {error!r}"
        for name, holds in self._properties.items():
            if name not in self.counterexamples and not holds(state):
                yield name, "the property is false"
        if state.finished:
            yield from self._scenario.judge_end(state)
            if (outcome := self._scenario.outcome(state)) is not None:
                self._outcome = self._outcome or outcome
                if not all(map(same, outcome, self._outcome)):
                    yield "same_answer", "the run has ended, and another schedule ends differently"

    def _look_for_a_cycle(self) -> None:
        """The states are finite, so a run is endless only if it comes back to one."""
        try:
            TopologicalSorter(self._successors).prepare()
        except CycleError as error:
            cycle: list[int] = error.args[1]
            fault = f"a run can come back to this state in {len(cycle) - 1} moves, for ever"
            self._note("termination", fault, (min(cycle), None))

    def _note(self, name: str, fault: str, last: tuple[int, Move | None] | None) -> None:
        """Keep a property's first counterexample, and replay it to put it into words."""
        if name in self.counterexamples:
            return
        moves, scenario = [], self._scenario
        while last:
            moves.append(last[1])
            last = self._arrivals[last[0]]
        steps, state = [], scenario.start()
        for move in filter(None, reversed(moves)):
            before, state = state, scenario.after(state, move)
            steps.append(scenario.describe_move(before, move, state))
        title = f"{scenario.wiring} wiring ({scenario.title})"
        self.counterexamples[name] = Counterexample(name, title, steps, fault)
