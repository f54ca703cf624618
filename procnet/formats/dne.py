"""Netica's DNE."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from procnet.arrays import Floats
from procnet.errors import InputError
from procnet.formats import limits
from procnet.formats.attributes import Attributes, intervals
from procnet.formats.draft import Draft, Entry, Kind, Recipe, deterministic
from procnet.formats.faults import on_line
from procnet.formats.numbers import number
from procnet.formats.scanner import Scanner, Syntax, flattened
from procnet.model.network import Network

_SYNTAX = Syntax("//", "=")
_KINDS: dict[str, Kind] = {"nature": "chance", "decision": "decision", "utility": "utility"}


def read(text: str) -> Network:
    draft, allowance = Draft(), limits.Allowance()
    for name, attributes, line in _nodes(text, draft):
        with on_line(line):
            word = attributes.word("kind") or "nature"
            if word not in _KINDS:
                raise InputError(f"{name!r} is of kind {word.upper()}, which is not supported")
            if set(attributes.names("delays")) - {"0"}:
                raise InputError(f"{name!r} has time delays, which are not supported")
            kind = _KINDS[word]
            states = [] if kind == "utility" else _states(name, attributes, allowance)
            draft.declare(name, states, line, kind)
            draft.define(name, attributes.names("parents"), _table(name, attributes, kind), line)
    return draft.build()


def findings(text: str, network: Network) -> Iterator[tuple[str, str | list[float]]]:
    """The findings that were entered when the file was saved. They are no part of the model."""
    for name, attributes, line in _nodes(text, Draft()):
        with on_line(line):
            if state := attributes.names("evidence"):
                entry = Entry(name, network[name].states, line)
                yield name, entry.states[_state(entry, attributes, state[0])]
            elif "likelihood" in attributes:
                yield name, attributes.numbers("likelihood").tolist()
            elif "value" in attributes:
                raise InputError(f"the finding of {name!r} is a number, and not a state")


def _nodes(text: str, draft: Draft) -> Iterator[tuple[str, Attributes, int]]:
    """Each node's name, attributes and line, but not the constants of equations and titles."""
    scanner = Scanner(text, _SYNTAX)
    scanner.expect("bnet")
    draft.name = scanner.name()
    for _ in scanner.block():
        line = scanner.line
        if scanner.token == "define":
            raise scanner.error("inheritance ('define') is not supported")
        if not (scanner.accept("node") or scanner.accept("param")):
            scanner.skip()
            continue
        name = scanner.name()
        if scanner.token == "(":
            raise scanner.error(f"{name!r} uses inheritance, which is not supported")
        attributes = Attributes(scanner)
        if attributes.word("kind") != "constant":
            yield name, attributes, line
    scanner.accept(";")
    if scanner.token:
        raise scanner.unexpected("the end of the file")


def _states(name: str, attributes: Attributes, allowance: limits.Allowance) -> list[str]:
    if states := attributes.names("states"):
        return states
    levels = attributes.names("levels")
    if attributes.word("discrete") == "false":
        if not levels:
            raise InputError(f"{name!r} is continuous, which is not supported; give it levels")
        levels = intervals(levels)
    titles, count = attributes.names("statetitles"), attributes.word("numstates")
    size = len(levels) or (int(count) if count.isdecimal() and len(count) < 20 else len(titles))
    limits.within(size, limits.STATES, f"states in {name!r}")
    allowance.spend([size])
    return titles if len(set(titles)) == size else levels or [str(at) for at in range(size)]


def _table(name: str, attributes: Attributes, kind: Kind) -> Floats | Recipe | None:
    if kind == "decision":
        return None  # Its table is a saved policy.
    if kind == "chance" and "probs" in attributes:
        text, line = attributes["probs"]
        return flattened(text.replace("@imposs", "0"), line)
    if "functable" in attributes:
        chance = kind == "chance"
        return partial(_function, attributes) if chance else attributes.numbers("functable")
    if "equation" in attributes:
        raise InputError(f"{name!r} has only an equation, which is not supported; make its table")
    return None


def _function(attributes: Attributes, entry: Entry, allowance: limits.Allowance) -> Floats:
    results = attributes.names("functable")
    return deterministic(entry, results, partial(_state, entry, attributes), allowance)


def _state(entry: Entry, attributes: Attributes, word: str) -> int:
    """The state that a name, a `#position` or a number stands for."""
    if word[:1] == "#" and word[1:].isdecimal() and len(word) < 20:
        place = int(word[1:])
    elif word in entry.state.places or word[:1].isalpha() or "levels" not in attributes:
        place = entry.state(word)
    else:
        levels, value = attributes.numbers("levels"), number(word, entry.line)
        if len(levels) == len(entry.states):
            fits = levels == value
        else:  # A bin holds its lower edge, and the highest bin its upper edge too.
            low, high = np.minimum(levels[:-1], levels[1:]), np.maximum(levels[:-1], levels[1:])
            fits = (low <= value) & (value < high)
            fits = fits if fits.any() else high == value
        place = int(fits.argmax()) if fits.any() else len(entry.states)
    if place >= len(entry.states):
        raise InputError(f"{entry.name!r} has no state for {word}")
    return place
