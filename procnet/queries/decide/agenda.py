"""What a diagram's graph says: the order of its decisions, and what each of them must look at.

A decision is *separable* if its best rule is the same whatever the other open decisions do. It can
then be settled alone, and becomes a chance node for the rest. With perfect recall the last open
decision always is, which makes this backward induction.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from procnet.errors import InputError
from procnet.model.decisions import InfluenceDiagram
from procnet.model.evidence import Evidence
from procnet.model.network import Constraint
from procnet.model.rule import Rule

RECALLS = ("perfect", "limited")

Arcs = Sequence[Collection[int]]
Known = dict[int, tuple[int, ...]]
"""What each decision knows, with the decisions in the order in which they are made."""


class Stage(NamedTuple):
    """Decisions that are settled together, and the utilities and requirements that they sway."""

    known: Known
    utilities: list[int]
    requirements: list[int]


class Agenda(NamedTuple):
    """Variables go by their positions."""

    diagram: InfluenceDiagram
    evidence: Evidence
    facts: list[Rule]
    """Constraints that no decision sways. The diagram is conditioned on them."""
    requirements: list[Rule]
    """The other constraints, which a policy has to meet."""
    known: Known

    def observing(self, variable: int) -> "Agenda":
        """The agenda if every decision that can know the variable does."""
        earlier = _reached([variable], self._parents(self.known))
        known = {
            at: seen if at in earlier or variable in seen else (*seen, variable)
            for at, seen in self.known.items()
        }
        return self._replace(known=_in_order(known, self._parents(known)))

    def stages(self, at_once: bool) -> list[Stage]:
        """Separable decisions one by one, and then all the others, which may be none.

        A limit on risk ties all decisions together, and can make a use for any observation as a
        coin to toss. Then they are settled `at_once`.
        """
        diagram, states = self.diagram, self.evidence.states
        cards = diagram.unconstrained_graph.cards
        fixed = {*states, *(at for at, card in enumerate(cards) if card == 1)}
        known = {
            at: () if at in fixed else tuple(each for each in seen if each not in fixed)
            for at, seen in self.known.items()
        }
        # Utilities, requirements and soft findings are leaves of the graph, after the variables.
        parents = self._parents(known)
        utilities = [_add(parents, map(diagram.index, each.parents)) for each in diagram.utilities]
        requirements = [_add(parents, _places(diagram, rule)) for rule in self.requirements]
        findings = {*states, *(_add(parents, [at]) for at in self.evidence.likelihoods)}
        findings |= {_add(parents, _places(diagram, rule)) for rule in self.facts}
        undecided, stages = [at for at in known if at not in fixed], []
        waiting = [] if at_once else undecided[::-1]
        while waiting:
            decision, children = waiting.pop(0), _reversed(parents)
            swayed = _reached([decision], children) & {*utilities, *requirements}
            given = {decision, *known[decision], *findings}
            visited, consulted = _bayes_ball(swayed, given, parents, children)
            parents[decision] = known[decision] = tuple(
                filter(visited.__contains__, known[decision])
            )
            if consulted.intersection(undecided) <= {decision}:
                undecided.remove(decision)
                waiting = undecided[::-1]
                own = [
                    [n for n, at in enumerate(kind) if at in swayed]
                    for kind in (utilities, requirements)
                ]
                stages.append(Stage({decision: known[decision]}, *own))
        rest = {at: known[at] for at in undecided}
        return [*stages, Stage(rest, [*range(len(utilities))], [*range(len(requirements))])]

    def _parents(self, known: Known) -> list[Collection[int]]:
        return [known.get(at, own) for at, own in enumerate(self.diagram.parents)]


def agenda_of(
    diagram: InfluenceDiagram,
    evidence: Evidence,
    given: Iterable[Constraint],
    constraints: Iterable[Constraint],
    recall: str,
) -> Agenda:
    """Raises InputError for a finding that an open decision sways, since it is not known yet."""
    names = diagram.names
    declared = [diagram.index(each.name) for each in diagram.decisions]
    known = _in_order({at: diagram.parents[at] for at in declared}, diagram.parents)
    if recall == "perfect":
        memory: dict[int, None] = {}
        for decision, seen in known.items():
            memory |= dict.fromkeys(seen)
            known[decision] = tuple(memory)
            memory[decision] = None
    effects = _reversed([() if at in known else own for at, own in enumerate(diagram.parents)])
    facts = _rules(given)
    found = {*evidence.states.keys() - known.keys(), *evidence.likelihoods}
    found.update(*(_places(diagram, rule) for rule in facts))
    for decision in known:
        is_open = decision not in evidence.states and len(diagram.variables[decision].states) > 1
        if is_open and (late := found & _reached([decision], effects)):
            raise InputError(
                f"a finding on {names[min(late)]!r} cannot be known before the decision"
                f" {names[decision]!r} is made. Observe that decision too, or ask for the outcome"
                " with a constraint."
            )
    swayed = _reached(known, effects)
    requirements: list[Rule] = []
    for rule in _rules([*diagram.constraints, *constraints]):
        (facts if swayed.isdisjoint(_places(diagram, rule)) else requirements).append(rule)
    return Agenda(diagram, evidence, facts, requirements, known)


def _rules(constraints: Iterable[Constraint]) -> list[Rule]:
    rules = []
    for constraint in constraints:
        if not isinstance(constraint, Rule):
            raise InputError(f"expected a formula or a constraint, but got {constraint!r}")
        rules.append(constraint)
    return rules


def _places(diagram: InfluenceDiagram, rule: Rule) -> list[int]:
    return [diagram.index(name) for name in rule.scope(diagram)]


def _add(parents: list[Collection[int]], own: Iterable[int]) -> int:
    parents.append(tuple(own))
    return len(parents) - 1


def _in_order(known: Mapping[int, tuple[int, ...]], parents: Arcs) -> Known:
    """Each decision after those that lead to it, and otherwise as they are listed."""
    waiting = {at: _reached(parents[at], parents) & known.keys() for at in known}
    ordered: Known = {}
    while waiting:
        first = next(at for at, earlier in waiting.items() if earlier <= ordered.keys())
        ordered[first] = known[first]
        del waiting[first]
    return ordered


def _reversed(parents: Arcs) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for child, own in enumerate(parents):
        for parent in own:
            children[parent].append(child)
    return children


def _reached(starts: Iterable[int], arcs: Arcs) -> set[int]:
    reached = set(starts)
    waiting = list(reached)
    while waiting:
        fresh = set(arcs[waiting.pop()]) - reached
        reached |= fresh
        waiting += fresh
    return reached


def _bayes_ball(
    targets: set[int], given: set[int], parents: Arcs, children: Arcs
) -> tuple[set[int], set[int]]:
    """The nodes whose states, and those whose tables, can matter to P(targets | given)."""
    visited: set[int] = set()
    upward: set[int] = set()
    downward: set[int] = set()
    waiting = [(node, True) for node in targets]
    while waiting:
        node, from_child = waiting.pop()
        visited.add(node)
        if from_child != (node in given) and node not in upward:
            upward.add(node)
            waiting += [(parent, True) for parent in parents[node]]
        if node not in given and node not in downward:
            downward.add(node)
            waiting += [(child, False) for child in children[node]]
    return visited, upward
