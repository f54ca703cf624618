"""A directed model while its file is read: nodes in any order, each with the line it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from procnet.arrays import Floats
from procnet.errors import InputError
from procnet.formats import limits
from procnet.formats.text import LineError, on_line
from procnet.model.bayesian import BayesianNetwork, Node
from procnet.model.decisions import Decision, InfluenceDiagram, Utility
from procnet.model.names import Lookup
from procnet.model.network import Network, PartError
from procnet.model.noisy import NoisyMax
from procnet.model.variable import Variable

Kind = Literal["chance", "decision", "utility"]


@dataclass(slots=True, eq=False)
class Entry:
    """One node. A utility has no states, and a decision no table."""

    name: str
    states: Sequence[str]
    line: int
    kind: Kind = "chance"
    parents: list["Entry"] = field(default_factory=list)
    table: Floats | NoisyMax | None = None
    _lookup: Lookup | None = None

    @property
    def shape(self) -> list[int]:
        """The axes of the node's table: its parents', and for a chance node its own."""
        own = [len(self.states)] if self.kind == "chance" else []
        return [len(parent.states) for parent in self.parents] + own

    @property
    def state(self) -> Lookup:
        """Finds the position of a state."""
        self._lookup = self._lookup or Lookup(self.states, "state", f"variable {self.name!r}")
        return self._lookup


Recipe = Callable[[Entry, limits.Allowance], "Floats | NoisyMax"]
"""Makes a node's table once its parents are known, and accounts for its size first."""


class Draft:
    def __init__(self, name: str = "") -> None:
        self.name = name
        self._entries: dict[str, Entry] = {}
        self._definitions: list[tuple[str, Sequence[str], Floats | Recipe | None, int]] = []

    def declare(self, name: str, states: Sequence[str], line: int, kind: Kind = "chance") -> Entry:
        if name in self._entries:
            raise LineError(f"{name!r} was declared on line {self._entries[name].line}", line)
        with on_line(line):
            limits.within(len(self._entries) + 1, limits.VARIABLES, "variables")
            limits.within(len(states), limits.STATES, "states")
            if kind != "utility":
                states = Variable(name, states).states
        entry = self._entries[name] = Entry(name, states, line, kind)
        return entry

    def define(
        self, name: str, parents: Sequence[str], table: Floats | Recipe | None, line: int
    ) -> None:
        """Give a node its parents and its table: flat with the child fastest, or a recipe."""
        self._definitions.append((name, parents, table, line))

    def build(self, as_written: bool = False) -> Network:
        entries = list(self._entries.values())
        if not entries:
            raise InputError("the file declares no variables")
        self._resolve(entries)
        nodes, decisions, utilities = [], [], []
        try:
            for entry in entries:
                parents = [parent.name for parent in entry.parents]
                if entry.kind == "decision":
                    decisions.append(Decision(entry.name, entry.states, parents))
                elif entry.table is None:
                    raise InputError(f"{entry.name!r} has no table")
                elif entry.kind == "chance":
                    nodes.append(Node(entry.name, entry.states, entry.table, parents))
                else:
                    assert not isinstance(entry.table, NoisyMax)
                    utilities.append(Utility(entry.name, parents, entry.table))
        except InputError as error:
            raise LineError(str(error), entry.line) from None
        lines = {entry.name: entry.line for entry in entries}
        try:
            if decisions or utilities:
                return InfluenceDiagram(nodes, decisions, utilities, self.name)
            return BayesianNetwork(nodes, self.name, as_written=as_written)
        except PartError as error:
            raise LineError(str(error), lines[str(error.part)]) from None

    def _resolve(self, entries: list[Entry]) -> None:
        place = Lookup(list(self._entries), "variable")
        allowance = limits.Allowance()
        defined: set[Entry] = set()
        for name, parents, table, line in self._definitions:
            with on_line(line):
                entry = entries[place(name)]
                causes = [entries[place(each)] for each in parents]
                if entry in defined and (entry.kind != "decision" or causes != entry.parents):
                    raise InputError(f"{entry.name!r} was defined on line {entry.line}")
                defined.add(entry)
                entry.line, entry.parents = line, causes
                for parent in entry.parents:
                    if parent.kind == "utility":
                        raise InputError(f"the utility {parent.name!r} cannot be a parent")
                if table is None or entry.kind == "decision":
                    continue
                entry.table = (
                    table(entry, allowance) if callable(table) else sized(entry, table, allowance)
                )


def sized(entry: Entry, table: Floats, allowance: limits.Allowance) -> Floats:
    """A flat table in the node's shape."""
    shape = entry.shape
    if len(table) != (size := allowance.spend(shape)):
        raise InputError(f"the table of {entry.name!r} needs {size} numbers, but has {len(table)}")
    return table.reshape(shape)


def deterministic(
    entry: Entry, results: Sequence[str], state: Callable[[str], int], allowance: limits.Allowance
) -> Floats:
    """The table of a node that takes one given state for each combination of its parents."""
    rows = allowance.spend(entry.shape) // len(entry.states)
    if len(results) != rows:
        raise InputError(f"{entry.name!r} needs {rows} resulting states, but has {len(results)}")
    table = np.zeros((rows, len(entry.states)))
    places = {result: state(result) for result in dict.fromkeys(results)}
    table[np.arange(rows), [places[result] for result in results]] = 1
    return table


def afford_gate(entry: Entry, allowance: limits.Allowance) -> None:
    """Account for the chain of tables that a noisy-MAX node becomes."""
    for parent in entry.parents:
        allowance.spend([len(entry.states), len(parent.states), len(entry.states)])
