"""A network's constraints without its probabilities, and the prices of an assignment.

A price of c is a weight of 2^-c, so the cheapest assignment is the most probable explanation.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints
from procnet.errors import InputError
from procnet.model.factor_graph import FactorGraph, GraphBuilder
from procnet.model.logic import all_of
from procnet.model.markov import Factor, MarkovNetwork
from procnet.model.network import Constraint, Network, shaped
from procnet.model.rule import Rule

_MOST_COST = 1e100


class Price(NamedTuple):
    """A table of costs in a graph."""

    scope: tuple[int, ...]
    costs: Floats


class Puzzle(NamedTuple):
    network: Network
    prices: Sequence[Price] = ()
    rules: Sequence[Rule] | None = None
    """The rule of each price, where the prices are for breaking rules."""

    @property
    def is_whole(self) -> bool:
        """Whether every cost is a whole number."""
        return all((costs == np.rint(costs)).all() for _, costs in self.prices)

    def charges(self, states: Ints) -> list[float]:
        """What each price comes to, given a state for each of the network's variables."""
        graph = self.network.graph
        world = np.append(states, np.zeros(len(graph.cards) - len(states), np.int64))
        for table in np.flatnonzero(graph.child >= len(states)).tolist():
            scope = graph.scope(table)
            world[scope[-1]] = graph.table(table)[tuple(world[scope[:-1]])].argmax()
        return [float(costs[tuple(world[list(scope)])]) for scope, costs in self.prices]


def bare(network: Network, zeros: bool) -> MarkovNetwork:
    """The variables alone or, with `zeros`, also ruling out what the tables give no weight."""
    graph, count = network.unconstrained_graph, len(network.variables)
    if not zeros:
        empty = GraphBuilder(graph.cards[:count].tolist()).build()
        return MarkovNetwork.from_graph(network.variables, empty, network.name)
    if len(graph.cards) > count:
        raise InputError(
            "the zeros of a noisy-OR or noisy-MAX node cannot serve as constraints:"
            " give the constraints as formulas"
        )
    in_logs = np.repeat(graph.in_logs, np.diff(graph.table_starts))
    allowed = graph.values > np.where(in_logs, -np.inf, 0.0)
    masks: FactorGraph = graph._replace(
        values=allowed.astype(np.float64),
        in_logs=np.zeros_like(graph.in_logs),
        child=np.full_like(graph.child, -1),
    )
    return MarkovNetwork.from_graph(network.variables, masks, network.name)


def with_costs(network: Network, tables: Iterable[Factor]) -> Puzzle:
    prices = [_price(network, table) for table in tables]
    return Puzzle(network.constrained(_Prices(prices)), prices)


def with_soft_rules(network: Network, constraints: Sequence[Constraint]) -> Puzzle:
    """Each rule may be broken, at a price of 1."""
    rules = [rule for rule in constraints if isinstance(rule, Rule)]
    if len(rules) < len(constraints):
        raise InputError("only formulas, clauses, tuples and predicates can be counted as broken")
    soft = _SoftRules(rules, [])
    return Puzzle(network.constrained(soft), soft.prices, rules)


class _Prices(NamedTuple):
    prices: Sequence[Price]

    def lower(self, network: Network, builder: GraphBuilder) -> None:
        for scope, costs in self.prices:
            builder.add(scope, -math.log(2) * costs, in_logs=True)


class _SoftRules(NamedTuple):
    rules: Sequence[Rule]
    prices: list[Price]
    """Filled in by lowering, which is what numbers the hidden variables."""

    def lower(self, network: Network, builder: GraphBuilder) -> None:
        self.prices.clear()
        for rule in self.rules:
            holds = all_of(builder, list(rule.conditions(network, builder)))
            shape = [builder.cards[variable] for variable in holds.scope]
            self.prices.append(Price(holds.scope, np.where(holds.flat, 0.0, 1.0).reshape(shape)))
        _Prices(self.prices).lower(network, builder)


def _price(network: Network, table: Factor) -> Price:
    if not isinstance(table, Factor) or table.in_logs:
        raise InputError(f"a table of costs must be a Factor of plain numbers, not {table!r}")
    owner = f"the costs over {table.variables}"
    scope = tuple(network.index(name) for name in table.variables)
    if len(set(scope)) < len(scope):
        raise InputError(f"{owner} repeat a variable")
    costs = shaped(table.table, [len(network.variables[at].states) for at in scope], owner)
    if not ((np.abs(costs) <= _MOST_COST) | (costs == math.inf)).all():
        raise InputError(f"{owner} must be numbers within {_MOST_COST:g} of 0, or inf to forbid")
    return Price(scope, costs)
