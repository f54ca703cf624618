"""XMLBIF 0.3 with influence diagrams, and 0.2, whose tables have the child slowest."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from procnet.arrays import Floats
from procnet.errors import InputError
from procnet.formats.draft import Draft, Kind
from procnet.formats.export import dense, entries_for, row_texts
from procnet.formats.limits import Allowance
from procnet.formats.markup import HEADER, Document, attribute, escaped, text_of
from procnet.formats.rows import Rows
from procnet.formats.scanner import in_quotes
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


def read(document: Document) -> Network:
    body = document.one(document.root, "network")
    title = document.optional(body, "name")
    draft = Draft("" if title is None else text_of(title))
    old = attribute(document.root, "version") != "0.3"
    for element in body:
        if element.tag == "variable":
            _read_variable(document, element, draft)
        elif element.tag in ("definition", "probability"):
            parents = [*map(text_of, element.findall("given"))]
            read_table = _rows if old and element.tag == "probability" else _numbers
            table, child = read_table(document, element), text_of(document.one(element, "for"))
            draft.define(child, parents, table, document.line(element))
        elif element.tag not in ("name", "property"):
            raise document.error(f"<{element.tag}> is not supported", element)
    return draft.build()


def _read_variable(document: Document, element: Element, draft: Draft) -> None:
    name, inner = text_of(document.one(element, "name")), document.optional(element, "type")
    word = (attribute(element, "type") if inner is None else text_of(inner)).lower()
    if word not in _KINDS:
        raise document.error(f"{name!r} is of type {word!r}, which is not supported", element)
    states = [_outcome(text_of(each)) for each in element[:] if each.tag in ("outcome", "value")]
    if _KINDS[word] == "utility":
        states = []
    elif not states:
        states = _described(document, element)
    draft.declare(name, states, document.line(element), _KINDS[word])


def _outcome(text: str) -> str:
    """A state without the two layers of quotes that Weka puts around its intervals."""
    wrapped = "'" in text and _WEKA_QUOTES.fullmatch(text)
    return wrapped[1] if wrapped else text


def _described(document: Document, variable: Element) -> list[str]:
    """The states in aGrUM's `fast = X{a|b}`, `X[3]` or `X[1,4]`."""
    for note in variable.findall("property"):
        if found := _FAST.fullmatch(text := text_of(note)):
            labels, first, last = found.groups()
            if labels is not None:
                return str(labels).split("|")
            span = range(int(first), int(last) + 1) if last else range(int(first))
            if len(span) <= 1000:
                return list(map(str, span))
        if text.startswith("fast"):
            raise document.error(f"states described as {text!r} are not supported", note)
    return []


def _numbers(document: Document, parent: Element) -> Floats | None:
    table = document.optional(parent, "table")
    return None if table is None else document.numbers(table)


def _rows(document: Document, element: Element) -> Rows:
    rows = Rows(table=_numbers(document, element))
    if (default := document.optional(element, "default")) is not None:
        inner = _numbers(document, default)
        rows.default = document.numbers(default) if inner is None else inner
    for entry in element.findall("entry"):
        labels = " ".join(in_quotes(_outcome(text_of(each))) for each in entry.findall("value"))
        numbers = text_of(document.one(entry, "table"))
        rows.labelled.append((labels, numbers, document.line(entry)))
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
