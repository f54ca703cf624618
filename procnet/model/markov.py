"""Markov networks: a product of non-negative factors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from procnet.arrays import Floats
from procnet.model.factor_graph import FactorGraph, GraphBuilder
from procnet.model.names import one_or_many
from procnet.model.network import Network, PartError, numbers, shaped
from procnet.model.variable import Numbered, Variable

_LARGEST_LOG = 1e300
"""Beyond this, a change of base or a sum of a few would overflow."""


@dataclass(frozen=True, slots=True, init=False, eq=False)
class Factor:
    """A table with one axis per variable. With `in_logs` it holds natural logarithms."""

    variables: tuple[str, ...]
    table: Floats
    in_logs: bool

    def __init__(self, variables: Iterable[str], table: ArrayLike, in_logs: bool = False) -> None:
        names = one_or_many(variables)
        object.__setattr__(self, "variables", names)
        object.__setattr__(self, "table", numbers(table, f"the factor over {names}"))
        object.__setattr__(self, "in_logs", in_logs)


class MarkovNetwork(Network):
    """An undirected model.

    >>> agree = [[3, 1], [1, 3]]
    >>> MarkovNetwork({"a": ["off", "on"], "b": 2}, [Factor(["a", "b"], agree)])
    <MarkovNetwork of 2 variables>
    """

    def __init__(
        self,
        variables: Mapping[str, int | Iterable[object]] | Iterable[Variable],
        factors: Iterable[Factor] = (),
        name: str = "",
    ) -> None:
        if isinstance(variables, Mapping):
            variables = [Variable(label, states) for label, states in variables.items()]
        super().__init__(variables, name)
        builder = GraphBuilder([len(variable.states) for variable in self.variables])
        for factor in factors:
            scope = [self.index(label) for label in factor.variables]
            shape = [builder.cards[variable] for variable in scope]
            table = shaped(factor.table, shape, f"the factor over {factor.variables}")
            builder.add(scope, table, in_logs=factor.in_logs)
        self._adopt(builder.build())

    @classmethod
    def from_graph(
        cls, variables: Iterable[Variable] | Numbered, graph: FactorGraph, name: str = ""
    ) -> Self:
        """A network over flat arrays whose sizes agree, at no cost per factor."""
        network = cls.__new__(cls)
        Network.__init__(network, variables, name)
        network._adopt(graph)
        return network

    @property
    def unconstrained_graph(self) -> FactorGraph:
        return self._tables

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        graph = self._tables
        return tuple(
            Factor(self._scope(graph, table), graph.table(table), bool(graph.in_logs[table]))
            for table in range(graph.table_count)
        )

    def _adopt(self, graph: FactorGraph) -> None:
        self._tables = graph
        self._refuse_repeats(graph)
        valid = graph.values >= 0
        if graph.in_logs.any():
            held = (np.abs(graph.values) <= _LARGEST_LOG) | (graph.values == -np.inf)
            valid = np.where(np.repeat(graph.in_logs, np.diff(graph.table_starts)), held, valid)
        valid &= graph.values < np.inf
        if not valid.all():
            entry = int(valid.argmin())
            table = graph.table_of(entry)
            raise PartError(
                f"the factor over {self._scope(graph, table)} holds {graph.values[entry]}, but"
                " weights must be finite and not negative"
                + f", and their logarithms -inf or within {_LARGEST_LOG} of 0"
                * bool(graph.in_logs[table]),
                table,
            )
