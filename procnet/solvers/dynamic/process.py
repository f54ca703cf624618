"""A dynamic network as the solvers see it: the tables of each step, and what passes between steps.

The variables that later steps depend on are the *interface* (Murphy, "Dynamic Bayesian Networks",
2002). Their joint distribution, the *belief*, is all that a step needs to know of the past.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, starts_of
from procnet.model.dynamic import DynamicNetwork, Role
from procnet.model.evidence import Evidence
from procnet.model.factor_graph import FactorGraph, GraphBuilder
from procnet.model.network import Constraint
from procnet.solvers.graphs import leaders_of


class Potential(NamedTuple):
    scope: tuple[int, ...]
    table: Floats
    child: int = -1
    """The variable over which it sums to 1, if any."""
    origin: int = -1
    """Which of the template's tables it is, if any."""

    def renumbered(self, numbers: Mapping[int, int]) -> "Potential":
        scope = tuple([numbers.get(variable, variable) for variable in self.scope])
        return self._replace(scope=scope, child=numbers.get(self.child, self.child))

    def given(self, states: Mapping[int, int]) -> "Potential":
        """Without the variables that have these states, unless it has no others."""
        scope = tuple(at for at in self.scope if at not in states)
        if len(scope) in (0, len(self.scope)):
            return self
        table = self.table[tuple(states.get(at, slice(None)) for at in self.scope)]
        return Potential(scope, table, -1 if self.child in states else self.child)


Stage = Sequence[Potential]
"""The tables of one step."""


def spread(potential: Potential, axes: Sequence[int]) -> Floats:
    """Its table with these axes, of length 1 where it has no such variable."""
    scope, table = potential.scope, potential.table
    order = [scope.index(at) for at in axes if at in scope]
    shape = [table.shape[scope.index(at)] if at in scope else 1 for at in axes]
    return table.transpose(order).reshape(shape)


def gathered(spread_out: Floats, axes: Sequence[int], scope: Sequence[int]) -> Floats:
    """The reverse: an array with these axes, summed down to a table over the scope."""
    sums = spread_out.sum(tuple(axis for axis, at in enumerate(axes) if at not in scope))
    left = [at for at in axes if at in scope]
    return np.asarray(sums).transpose([left.index(at) for at in scope])


class Process(NamedTuple):
    cards: Sequence[int]
    stages: Sequence[Stage]
    """The first belongs to step 0 alone."""
    schedule: Sequence[int]
    """The stage of each step. The last one repeats."""
    before: Sequence[int]
    after: Sequence[int]
    """The interface, as a step takes it in and as it hands it on. A static variable is in both."""
    columns: Mapping[int, int]
    """For each variable that rows may observe, its column."""
    targets: Mapping[int, int]
    """For each variable that is asked about, where its answer goes in a row."""

    def graph(self, potentials: Iterable[Potential]) -> FactorGraph:
        builder = GraphBuilder(self.cards)
        for potential in potentials:
            builder.add(potential.scope, potential.table, child=potential.child)
        return builder.build()

    def shape(self, variables: Iterable[int]) -> list[int]:
        return [self.cards[variable] for variable in variables]

    def stage_at(self, step: int) -> int:
        return self.schedule[min(step, len(self.schedule) - 1)]

    def with_values(self, values: Floats, starts: Ints) -> "Process":
        """With other numbers, which are laid out as the template's are at these starts."""

        def refilled(old: Potential) -> Potential:
            if old.origin < 0:
                return old
            own = values[starts[old.origin] : starts[old.origin + 1]]
            return old._replace(table=own.reshape(old.table.shape))

        return self._replace(stages=[[*map(refilled, stage)] for stage in self.stages])

    def parts(self) -> Iterator["Process"]:
        """The independent processes that this one is made of, each with its own numbering."""
        scopes = [potential.scope for stage in self.stages for potential in stage]
        leaders = leaders_of(len(self.cards), [*scopes, *zip(self.before, self.after, strict=True)])
        members: dict[int, dict[int, int]] = {}
        for variable in sorted({variable for scope in scopes for variable in scope}):
            numbers = members.setdefault(leaders[variable], {})
            numbers[variable] = len(numbers)
        stages = {leader: [list[Potential]() for _ in self.stages] for leader in members}
        for number, stage in enumerate(self.stages):
            for potential in stage:
                leader = leaders[potential.scope[0]]
                stages[leader][number].append(potential.renumbered(members[leader]))
        for leader, numbers in members.items():
            yield Process(
                self.shape(numbers),
                stages[leader],
                self.schedule,
                [numbers[each] for each in self.before if each in numbers],
                [numbers[each] for each in self.after if each in numbers],
                {new: self.columns[old] for old, new in numbers.items() if old in self.columns},
                {new: self.targets[old] for old, new in numbers.items() if old in self.targets},
            )


def process_of(
    network: DynamicNetwork,
    evidence: Evidence,
    constraints: Sequence[Constraint],
    columns: Sequence[int],
    targets: Sequence[int],
    learns: bool = False,
) -> Process:
    """Findings and constraints name a step's variables, and hold in every step.

    A likelihood on a static variable counts once. Hidden variables follow the template's own.
    A process that `learns` keeps the template's tables whole.
    """
    builder, static = GraphBuilder(network.template.graph), network.static_count
    for constraint in constraints:
        constraint.lower(network.first_step, builder)
    graph, own = builder.build(), network.template.graph.table_count
    tables = [_potential(graph, table, own) for table in range(graph.table_count)]
    cards = graph.cards.tolist()
    soft = [Potential((at,), weights) for at, weights in evidence.likelihoods.items()]
    always = tables[own:] + [each for each in soft if each.scope[0] >= static]
    always += [Potential((at,), np.eye(1, cards[at], to)[0]) for at, to in evidence.states.items()]
    families = _families(network, tables[:own])
    later = [network.nodes_at(step)[static:] for step in range(1, max(len(network.schedule), 2))]
    numbers = {nodes: number for number, nodes in enumerate(dict.fromkeys(later), 1)}
    stages = [
        [table for node in nodes for table in families[node]] + always
        for nodes in (network.schedule[0], *numbers)
    ]
    stages[0] += [each for each in soft if each.scope[0] < static]
    if known := {at: to for at, to in evidence.states.items() if at < static and not learns}:
        stages = [[table.given(known) for table in stage] for stage in stages]
    needed = {at for stage in stages[1:] for table in stage for at in table.scope}
    before, after = _interface(network, needed | {*columns, *targets})
    # What lies before step 0 is never looked at, so any one state will do for it.
    unborn = [at for at in before if network.roles[at].lag]
    stages[0] += [Potential((at,), np.eye(1, cards[at])[0], at) for at in unborn]
    places = starts_of([cards[target] for target in targets]).tolist()
    return Process(
        cards,
        stages,
        [0, *map(numbers.__getitem__, later)],
        before,
        after,
        {variable: column for column, variable in enumerate(columns)},
        dict(zip(targets, places, strict=False)),
    )


def _potential(graph: FactorGraph, table: int, own: int) -> Potential:
    scope, entries = tuple(graph.scope(table).tolist()), graph.table(table)
    if not scope:  # A constraint that always fails, or never does.
        return Potential((0,), np.full(graph.cards[0], float(entries)))
    return Potential(scope, entries, int(graph.child[table]), table if table < own else -1)


def _families(network: DynamicNetwork, tables: Sequence[Potential]) -> list[list[Potential]]:
    """Each node's tables, of which a gate has a chain, over the variable that it stands for."""
    families: list[list[Potential]] = [[]]
    for table in tables:
        if (node := table.scope[-1]) >= len(network.roles):
            families[-1].append(table)
        else:
            families[-1].append(table.renumbered({node: network.roles[node].place}))
            families.append([])
    return families


def _interface(network: DynamicNetwork, needed: set[int]) -> tuple[list[int], list[int]]:
    roles, static = network.roles, network.static_count
    numbers = {role: at for at, role in enumerate(roles) if role.lag or at < network.step_count}
    reach: dict[int, int] = {}
    for at in sorted(needed):
        if at < len(roles):
            reach[roles[at].place] = roles[at].lag
    fixed = [place for place in reach if place < static]
    moving = [(place, lag) for place in sorted(reach) for lag in range(reach[place])]
    return (
        fixed + [numbers[Role(place, lag + 1)] for place, lag in moving],
        fixed + [numbers[Role(place, lag)] for place, lag in moving],
    )
