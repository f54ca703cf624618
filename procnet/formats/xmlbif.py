"""XMLBIF 0.3 with influence diagrams, and 0.2, whose tables have the child slowest."""

import re
from collections.abc import Iterator

from procnet.errors import InputError
from procnet.formats.draft import Draft, Kind
from procnet.formats.export import dense, entries_for, row_texts
from procnet.formats.limits import Allowance
from procnet.formats.markup import HEADER, Element, escaped
from procnet.formats.rows import Rows
from procnet.formats.scanner import in_quotes
from procnet.formats.text import LineError
from procnet.model.network import Network

_KINDS: dict[str, Kind] = {
    "": "chance",
    "nature": "chance",
    "chance": "chance",
    "discrete": "chance",
    "decision": "decision",
    "utility": "utility",
}
_WEKA_QUOTES = re.compile(r"'\\'(.*)\\''")
_FAST = re.compile(r"fast\s*=[^{\[]*+(?:\{(.*)\}|\[(-?\d{1,9})(?:,\s*(-?\d{1,9}))?\])")


def read(root: Element) -> Network:
    body = root.one("network")
    title = body.optional("name")
    draft = Draft(title.text if title else "")
    for element in body.children:
        if element.tag == "variable":
            _read_variable(element, draft)
        elif element.tag in ("definition", "probability"):
            parents = [given.text for given in element.all("given")]
            table = element.optional("table")
            old = element.tag == "probability" and root.attribute("version") != "0.3"
            numbers = _rows(element) if old else table.numbers() if table else None
            draft.define(element.one("for").text, parents, numbers, element.line)
        elif element.tag not in ("name", "property"):
            raise LineError(f"<{element.tag}> is not supported", element.line)
    return draft.build()


def _read_variable(element: Element, draft: Draft) -> None:
    name, inner = element.one("name").text, element.optional("type")
    word = (inner.text if inner else element.attribute("type")).lower()
    if word not in _KINDS:
        raise LineError(f"{name!r} is of type {word!r}, which is not supported", element.line)
    states = [_outcome(each.text) for each in element.all("outcome", "value")]
    if _KINDS[word] == "utility":
        states = []
    elif not states:
        states = _described(element)
    draft.declare(name, states, element.line, _KINDS[word])


def _outcome(text: str) -> str:
    """A state without the two layers of quotes that Weka puts around its intervals."""
    wrapped = _WEKA_QUOTES.fullmatch(text)
    return wrapped[1] if wrapped else text


def _described(variable: Element) -> list[str]:
    """The states in aGrUM's `fast = X{a|b}`, `X[3]` or `X[1,4]`."""
    for note in variable.all("property"):
        if found := _FAST.fullmatch(note.text):
            labels, first, last = found.groups()
            if labels is not None:
                return str(labels).split("|")
            span = range(int(first), int(last) + 1) if last else range(int(first))
            if len(span) <= 1000:
                return list(map(str, span))
        if note.text.startswith("fast"):
            raise LineError(f"states described as {note.text!r} are not supported", note.line)
    return []


def _rows(element: Element) -> Rows:
    table, default = element.optional("table"), element.optional("default")
    rows = Rows(table=table.numbers() if table else None)
    rows.default = (default.optional("table") or default).numbers() if default else None
    for entry in element.all("entry"):
        labels = " ".join(in_quotes(_outcome(value.text)) for value in entry.all("value"))
        rows.add(labels, entry.one("table").text, entry.line)
    return rows


def write(network: Network) -> Iterator[str]:
    entries, allowance = entries_for(network, "XMLBIF"), Allowance()
    yield f'{HEADER}<BIF VERSION="0.3">\n<NETWORK>\n<NAME>{escaped(network.name)}</NAME>\n'
    for entry in entries:
        yield f'<VARIABLE TYPE="{"nature" if entry.kind == "chance" else entry.kind}">\n'
        yield _field("NAME", entry.name)
        yield from (_field("OUTCOME", state) for state in entry.states or ["0"])
        yield "</VARIABLE>\n"
    for entry in entries:
        yield "<DEFINITION>\n" + _field("FOR", entry.name)
        yield from (_field("GIVEN", parent.name) for parent in entry.parents)
        if entry.kind != "decision":
            yield "  <TABLE>\n"
            yield from (f"    {row}\n" for row in row_texts(dense(entry, allowance)))
            yield "  </TABLE>\n"
        yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"


def _field(tag: str, name: str) -> str:
    if _outcome(name.strip()) != name:
        raise InputError(f"XMLBIF cannot hold the spaces or quotes around the name {name!r}")
    return f"  <{tag}>{escaped(name)}</{tag}>\n"
