"""GeNIe's XDSL."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from procnet.arrays import Floats, starts_of
from procnet.errors import InputError
from procnet.formats.draft import Draft, Entry, Kind, Recipe, afford_gate, deterministic
from procnet.formats.export import dense, entries_for, identifiers, layout
from procnet.formats.limits import Allowance
from procnet.formats.markup import HEADER, Element, escaped
from procnet.formats.numbers import written
from procnet.formats.text import LineError
from procnet.model.network import Network
from procnet.model.noisy import NoisyMax

_KINDS: dict[str, Kind] = {
    "cpt": "chance",
    "deterministic": "chance",
    "noisymax": "chance",
    "decision": "decision",
    "utility": "utility",
}
_ORIGINAL = "procnet"
"""A property that keeps what XDSL cannot: a node's position, its name and then its states."""


def read(root: Element) -> Network:
    if dynamic := root.optional("dynamic"):
        raise LineError("dynamic networks are not supported; unroll it first", dynamic.line)
    elements = root.one("nodes").children
    weights = _weights(elements)
    genie = [each for part in root.all("extensions") for each in part.all("genie")]
    ours = genie and genie[0].attribute("app") == _ORIGINAL
    draft = Draft(genie[0].attribute("name") if ours else root.attribute("id"))
    nodes = [(_original(node, at), node) for at, node in enumerate(elements) if node.tag != "mau"]
    for (_, name, *states), element in sorted(nodes, key=lambda node: int(node[0][0])):
        key, line = element.attribute("id"), element.line
        if element.tag not in _KINDS:
            raise LineError(
                f"{key!r} is a node of type {element.tag}, which is not supported", line
            )
        draft.declare(key, states, line, _KINDS[element.tag]).name = name
        draft.define(key, _parents(element), _table(element, weights.get(key, 1.0)), line)
    return draft.build()


def _original(element: Element, position: int) -> list[str]:
    """The node's position, name and states: as they were saved, if the states still fit."""
    ids = [element.attribute("id"), *(state.attribute("id") for state in element.all("state"))]
    if not all(ids):
        raise LineError(f"<{element.tag}> or one of its states has no id", element.line)
    for note in element.all("property"):
        if note.attribute("id") == _ORIGINAL:
            try:
                saved, *names = json.loads(note.text)
                if identifiers(names[1:]) == ids[1:]:
                    return [str(int(saved)), str(names[0]), *names[1:]]
            except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
                raise LineError(f"the property {_ORIGINAL!r} is damaged", note.line) from None
    return [str(position), *ids]


def _parents(element: Element) -> list[str]:
    parents = element.optional("parents")
    return parents.text.split() if parents else []


def _weights(elements: list[Element]) -> dict[str, float]:
    """How much each utility counts, where `mau` nodes add them up with weights."""
    weights: dict[str, float] = defaultdict(float)
    earlier = {each.attribute("id") for each in elements if each.tag in ("utility", "mau")}
    for element in (each for each in reversed(elements) if each.tag == "mau"):
        name, parents, given = element.attribute("id"), _parents(element), element.all("weights")
        earlier.discard(name)
        shares = given[0].numbers().tolist() if given else []
        if len(shares) != len(parents) or not earlier.issuperset(parents):
            raise LineError(
                f"the mau node {name!r} is supported only as a weighted sum of earlier utilities",
                element.line,
            )
        for parent, share in zip(parents, shares, strict=True):
            weights[parent] += share * weights.get(name, 1.0)
    return weights


def _table(element: Element, weight: float) -> Floats | Recipe | None:
    if element.tag == "cpt":
        return element.one("probabilities").numbers()
    if element.tag == "utility":
        with np.errstate(all="ignore"):  # The diagram refuses what is not finite.
            return element.one("utilities").numbers() * weight
    if element.tag == "decision":
        return None
    return partial(_noisy_max if element.tag == "noisymax" else _function, element)


def _function(element: Element, entry: Entry, allowance: Allowance) -> Floats:
    results = element.one("resultingstates").text.split()
    return deterministic(entry, results, entry.state, allowance)


def _noisy_max(element: Element, entry: Entry, allowance: Allowance) -> NoisyMax:
    afford_gate(entry, allowance)
    *sizes, width = entry.shape
    starts = starts_of(sizes)
    strengths = element.one("strengths").numbers() if sizes else np.zeros(0)
    parameters = element.one("parameters").numbers()
    if len(strengths) != starts[-1] or len(parameters) != (starts[-1] + 1) * width:
        raise InputError(
            f"{entry.name!r} needs {starts[-1]} strengths and {(starts[-1] + 1) * width}"
            f" parameters, but has {len(strengths)} and {len(parameters)}"
        )
    rows, effects = parameters.reshape(-1, width), []
    for parent, start, end in zip(entry.parents, starts, starts[1:], strict=False):
        if sorted(strengths[start:end]) != list(range(end - start)):
            raise InputError(
                f"the strengths of {entry.name!r} must list each state of {parent.name!r} once"
            )
        effects.append(rows[start:end][np.argsort(strengths[start:end])])
    return NoisyMax(effects, rows[-1], strongest_first=True)


def write(network: Network) -> Iterator[str]:
    entries, allowance = entries_for(network, "XDSL"), Allowance()
    ids = dict(zip(entries, identifiers([entry.name for entry in entries]), strict=True))
    positions = {entry: position for position, entry in enumerate(entries)}
    cells = layout(network, entries)
    yield f'{HEADER}<smile version="1.0" id="{identifiers([network.name])[0]}">\n  <nodes>\n'
    for position, entry in enumerate(cells):
        tag, numbers = _content(entry, allowance)
        states = identifiers(entry.states)
        yield f'    <{tag} id="{ids[entry]}">\n'
        yield from (f'      <state id="{state}" />\n' for state in states)
        if entry.parents:
            yield f"      <parents>{' '.join(ids[each] for each in entry.parents)}</parents>\n"
        yield from (f"      <{key}>{text}</{key}>\n" for key, text in numbers.items())
        original = [positions[entry], entry.name, *entry.states]
        if original != [position, ids[entry], *states]:
            yield f'      <property id="{_ORIGINAL}">{escaped(json.dumps(original))}</property>\n'
        yield f"    </{tag}>\n"
    yield "  </nodes>\n  <extensions>\n"
    yield f'    <genie version="1.0" app="{_ORIGINAL}" name="{escaped(network.name)}">\n'
    for entry, (column, row) in cells.items():
        left, top = 20 + 140 * column, 20 + 100 * row
        yield (
            f'      <node id="{ids[entry]}"><name>{escaped(entry.name)}</name>'
            '<interior color="e5f6f7" /><outline color="000080" />'
            '<font color="000000" name="Arial" size="8" />'
            f"<position>{left} {top} {left + 100} {top + 50}</position></node>\n"
        )
    yield "    </genie>\n  </extensions>\n</smile>\n"


def _content(entry: Entry, allowance: Allowance) -> tuple[str, dict[str, str]]:
    """A node's tag, and the text of the elements that hold its numbers."""
    if entry.kind == "decision":
        return "decision", {}
    if entry.kind == "utility":
        return "utility", {"utilities": written(dense(entry, allowance))}
    gate = entry.table
    if isinstance(gate, NoisyMax) and gate.strongest_first and gate.effects:
        idle = [~effect[:, :-1].any(axis=1) for effect in gate.effects]
        if all(each.any() for each in idle):  # GeNIe wants a last state that has no effect.
            orders = [np.argsort(each, kind="stable") for each in idle]
            rows = [effect[order] for effect, order in zip(gate.effects, orders, strict=True)]
            return "noisymax", {
                "strengths": " ".join(map(str, np.concatenate(orders))),
                "parameters": written(np.vstack([*rows, gate.leak])),
            }
    return "cpt", {"probabilities": written(dense(entry, allowance))}
