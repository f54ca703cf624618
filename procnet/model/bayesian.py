"""Bayesian networks: one conditional distribution per variable, on an acyclic graph."""

import graphlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from procnet.arrays import Floats, frozen
from procnet.errors import InputError
from procnet.model.factor_graph import FactorGraph, GraphBuilder
from procnet.model.network import Network, numbers, shaped
from procnet.model.noisy import NoisyMax, NoisyOr
from procnet.model.variable import Variable, repeated

ROW_TOLERANCE = 0.01 + 1e-9
"""How far from 1 a row may sum, as it does when its numbers were rounded for a file."""

_ROUNDING = 2.0**-51


@dataclass(frozen=True, slots=True, init=False, eq=False)
class Node:
    """A variable and its distribution. A table has an axis per parent, and then the node's own."""

    variable: Variable
    table: Floats | NoisyMax | NoisyOr
    parents: tuple[str, ...]

    def __init__(
        self,
        name: str,
        states: int | Iterable[object],
        table: ArrayLike | NoisyMax | NoisyOr,
        parents: Iterable[str] = (),
    ) -> None:
        if not isinstance(table, NoisyMax | NoisyOr):
            table = numbers(table, f"the table of {name!r}")
        names = (parents,) if isinstance(parents, str) else tuple(parents)
        object.__setattr__(self, "variable", Variable(name, states))
        object.__setattr__(self, "table", table)
        object.__setattr__(self, "parents", names)

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def states(self) -> tuple[str, ...]:
        return self.variable.states


class BayesianNetwork(Network):
    """A directed model. Rows that sum to within 0.01 of 1 are renormalised unless `as_written`.

    >>> BayesianNetwork([
    ...     Node("rain", ["yes", "no"], [0.2, 0.8]),
    ...     Node("wet", ["yes", "no"], [[0.9, 0.1], [0.1, 0.9]], parents=["rain"]),
    ... ])
    <BayesianNetwork of 2 variables>
    """

    def __init__(self, nodes: Iterable[Node], name: str = "", *, as_written: bool = False) -> None:
        given = tuple(nodes)
        super().__init__((node.variable for node in given), name)
        self._parents = tuple(self._parents_of(node) for node in given)
        self._order = self._sorted()
        builder = GraphBuilder([len(node.states) for node in given])
        self._distributions: list[Floats | NoisyMax] = []
        for child, (node, places) in enumerate(zip(given, self._parents, strict=True)):
            parents = [self.variables[place] for place in places]
            if isinstance(node.table, NoisyMax | NoisyOr):
                gate = _checked_gate(node.table, parents, node.variable)
                gate.lower(builder, places, child)
                self._distributions.append(gate)
            else:
                table, normal = _checked_rows(node.table, parents, node.variable, as_written)
                builder.add([*places, child], table, child=child if normal else -1)
                self._distributions.append(table)
        self._tables = builder.build()

    @property
    def unconstrained_graph(self) -> FactorGraph:
        return self._tables

    @property
    def parents(self) -> tuple[tuple[int, ...], ...]:
        """The positions of each variable's parents."""
        return self._parents

    @property
    def order(self) -> tuple[int, ...]:
        """The positions of all variables, parents before their children."""
        return self._order

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Each node as the network holds it: a shaped and renormalised table, or a NoisyMax."""
        return tuple(
            Node(variable.name, variable.states, table, [self.names[place] for place in parents])
            for variable, table, parents in zip(
                self.variables, self._distributions, self._parents, strict=True
            )
        )

    def _parents_of(self, node: Node) -> tuple[int, ...]:
        try:
            places = tuple(self.index(parent) for parent in node.parents)
        except InputError as error:
            raise InputError(f"among the parents of {node.name!r}: {error}") from None
        if len(set(places)) < len(places):
            raise InputError(f"{node.name!r} has the parent {repeated(node.parents)!r} twice")
        return places

    def _sorted(self) -> tuple[int, ...]:
        try:
            return tuple(graphlib.TopologicalSorter(dict(enumerate(self._parents))).static_order())
        except graphlib.CycleError as error:
            cycle = " -> ".join(self.names[place] for place in error.args[1])
            raise InputError(f"the arcs form a cycle: {cycle}") from None


def _checked_gate(
    gate: NoisyMax | NoisyOr, parents: Sequence[Variable], child: Variable
) -> NoisyMax:
    if isinstance(gate, NoisyOr):
        gate = gate.as_max(parents, child)
    if len(gate.effects) != len(parents):
        raise InputError(
            f"{child.name!r} has {len(parents)} parents but {len(gate.effects)} noisy-MAX effects"
        )
    effects = [
        _checked_rows(effect, [parent], child)[0]
        for effect, parent in zip(gate.effects, parents, strict=True)
    ]
    return NoisyMax(effects, _checked_rows(gate.leak, [], child)[0], gate.strongest_first)


def _checked_rows(
    table: Floats, parents: Sequence[Variable], child: Variable, as_written: bool = False
) -> tuple[Floats, bool]:
    """The table in shape, and whether its rows now sum to 1."""
    owner = f"the table of {child.name!r}"
    table = shaped(table, [len(variable.states) for variable in (*parents, child)], owner)
    if not table.min() >= 0:
        raise InputError(f"{owner} holds {table.min()}, which is not a probability")
    with np.errstate(over="ignore"):
        sums = table.sum(axis=-1, keepdims=True)
    errors = np.abs(sums - 1)
    worst = errors.max()
    if worst > ROW_TOLERANCE:
        row = np.unravel_index(errors.argmax(), errors.shape)
        labels = [f"{each.name}={each.states[at]}" for each, at in zip(parents, row, strict=False)]
        where = f" for {', '.join(labels)}" if labels else ""
        raise InputError(f"{owner} sums to {sums[row]:.6g}{where}, and not to 1")
    if worst <= _ROUNDING * len(child.states):  # Dividing again would change a saved file.
        return table, True
    return (table, False) if as_written else (frozen(table / sums), True)
