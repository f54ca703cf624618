"""Logical formulas over a network's variables."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import NamedTuple

from procnet.errors import InputError
from procnet.model.factor_graph import GraphBuilder
from procnet.model.logic import Condition, all_of, among, any_of, equivalent
from procnet.model.names import nearest
from procnet.model.network import Network
from procnet.model.rule import Rule, positions, same_state
from procnet.model.syntax import NOT, Atom, Connective, parse, pointed, quote


@dataclass(frozen=True, slots=True)
class Formula(Rule):
    """A constraint or an event, as text. Its syntax is checked at once, and its names on use.

    >>> print(Formula("smoke=yes -> xray in {yes, unsure}").negated())
    !(smoke=yes -> xray in {yes, unsure})
    """

    text: str
    _source: str = field(init=False, repr=False, compare=False)
    """What the user typed, which errors point into even after a negation."""
    _steps: tuple[Atom | Connective, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"a formula must be text, and not {type(self.text).__name__}")
        object.__setattr__(self, "_source", self.text)
        object.__setattr__(self, "_steps", parse(self.text))

    def __str__(self) -> str:
        return self.text

    def negated(self) -> "Formula":
        """The formula that holds just where this one does not."""
        opposite = copy.copy(self)
        object.__setattr__(opposite, "text", f"!({self.text})")
        object.__setattr__(opposite, "_steps", (*self._steps, NOT))
        return opposite

    def conditions(self, network: Network, builder: GraphBuilder) -> Iterable[Condition]:
        atoms = self._atoms(network)
        stack: list[_Junction] = []
        for step in self._steps:
            if isinstance(step, Atom):
                stack.append(atoms[step[:3]])
            else:
                first = len(stack) - step.arity
                stack[first:] = [_joined(builder, step.symbol, stack[first:])]
        return stack[0].under(builder, "&")

    def scope(self, network: Network) -> tuple[str, ...]:
        atoms = self._atoms(network).values()
        places = (place for atom in atoms for place in atom.parts[0].scope)
        return tuple(network.names[place] for place in dict.fromkeys(places))

    def written(self, network: Network) -> str:
        return self.text

    def _atoms(self, network: Network) -> dict[tuple[object, ...], "_Junction"]:
        """What each distinct atom means."""
        atoms: dict[tuple[object, ...], _Junction] = {}
        for step in self._steps:
            if isinstance(step, Atom) and step[:3] not in atoms:
                try:
                    atoms[step[:3]] = _Junction("&", [_meaning(network, step)])
                except InputError as error:
                    raise pointed(self._source, step.token, str(error)) from None
        return atoms


class _Junction(NamedTuple):
    """Conditions joined by & or |, and kept apart for as long as the same connective follows."""

    symbol: str
    parts: Sequence[Condition]

    def __invert__(self) -> "_Junction":
        return _Junction("|" if self.symbol == "&" else "&", [~part for part in self.parts])

    def under(self, builder: GraphBuilder, symbol: str) -> Sequence[Condition]:
        """Conditions that mean the same when joined by `symbol`."""
        if symbol == self.symbol or len(self.parts) == 1:
            return self.parts
        return [(all_of if self.symbol == "&" else any_of)(builder, self.parts)]


def _joined(builder: GraphBuilder, symbol: str, operands: list[_Junction]) -> _Junction:
    if symbol == "!":
        return ~operands[0]
    if symbol == "->":
        return _joined(builder, "|", [*(~premise for premise in operands[:-1]), operands[-1]])
    if symbol == "<->":
        sides = [part for side in operands for part in side.under(builder, symbol)]
        return _Junction("&", [reduce(partial(equivalent, builder), sides)])
    return _Junction(symbol, [part for each in operands for part in each.under(builder, symbol)])


def _meaning(network: Network, atom: Atom) -> Condition:
    place = network.index(atom.name)
    variable = network.variables[place]
    if atom.relation == "in":
        return among(place, len(variable.states), positions(variable, atom.others))
    (other,) = atom.others
    if atom.relation == "=" and other not in network:
        try:
            return among(place, len(variable.states), [variable.index(other)])
        except InputError as error:
            near = "".join(f" Or the variable {name!r}?" for name in nearest(other, network.names))
            raise InputError(f"{error}{near}") from None
    if atom.relation == "=" and other in variable.states:
        left, right = quote(variable.name), quote(other)
        raise InputError(
            f"{other!r} is both a state of {variable.name!r} and a variable."
            f" Write {left} in {{{right}}} for the state, or {left} = @{right} for the variable."
        )
    second = network.index(other)
    if set(variable.states).isdisjoint(network.variables[second].states):
        raise InputError(f"{variable.name!r} and {other!r} have no state in common to compare")
    return same_state(network, place, second)
