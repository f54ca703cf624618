"""Hugin NET, which SamIam, bnlearn, UnBBayes, GeNIe and aGrUM also write."""

from collections.abc import Iterator

from procnet.arrays import Floats
from procnet.formats.attributes import Attributes, intervals
from procnet.formats.draft import Draft, Kind
from procnet.formats.export import dense, entries_for, identifiers, layout, row_texts
from procnet.formats.faults import LineError
from procnet.formats.limits import Allowance
from procnet.formats.scanner import Scanner, Syntax, in_quotes
from procnet.model.network import Network

_SYNTAX = Syntax("%")
_KINDS: dict[str, Kind] = {"node": "chance", "decision": "decision", "utility": "utility"}
_UNSUPPORTED = {
    "continuous": "continuous nodes",
    "function": "function nodes",
    "class": "classes",
    "instance": "instances of classes",
    "temporal": "temporal nodes",
}
_KEYWORDS = {"net", "potential", "discrete", "data", "states", *_KINDS, *_UNSUPPORTED}
_TRUE_NAME = "procnet_name"
"""The attribute that keeps a name which is not an identifier."""


def read(text: str) -> Network:
    scanner, draft = Scanner(text, _SYNTAX), Draft()
    while scanner.token:
        scanner.accept("discrete")
        line, word = scanner.line, scanner.token.lower()
        if word in _KINDS:
            scanner.expect(word)
            key, attributes = scanner.name(), Attributes(scanner)
            states = [] if word == "utility" else _states(attributes)
            draft.declare(key, states, line, _KINDS[word], *attributes.names(_TRUE_NAME)[:1])
        elif scanner.accept("potential"):
            _read_potential(scanner, draft, line)
        elif scanner.accept("net"):
            draft.name = " ".join(Attributes(scanner).names("name"))
        elif word in _UNSUPPORTED:
            found = " ".join(scanner.names()[:3])
            raise LineError(f"{_UNSUPPORTED[word]} are not supported: {found!r}", line)
        elif not scanner.accept(";"):
            raise scanner.unexpected("'node', 'decision', 'utility' or 'potential'")
    return draft.build()


def _states(attributes: Attributes) -> list[str]:
    """The labels, or where they are all empty the numbers or intervals that they stand for."""
    if any(labels := attributes.names("states")):
        return labels
    values, subtype = attributes.names("state_values"), attributes.word("subtype")
    if len(labels) == 1 and not values:
        return labels
    if subtype == "boolean":
        return ["false", "true"]
    if subtype == "interval":
        return intervals(values)
    return values or [str(place) for place in range(len(labels))]


def _read_potential(scanner: Scanner, draft: Draft, line: int) -> None:
    (child, parents), attributes = scanner.family(), Attributes(scanner)
    if "data" not in attributes and "model_data" in attributes:
        raise LineError(
            f"{child!r} is given by expressions ('model_data'), which are not supported;"
            " save it with its table",
            line,
        )
    table = attributes.numbers("data") if "data" in attributes else None
    draft.define(child, parents, table, line)


def write(network: Network) -> Iterator[str]:
    entries, allowance = entries_for(network, "NET"), Allowance()
    ids = dict(zip(entries, identifiers([each.name for each in entries], _KEYWORDS), strict=True))
    cells = layout(network, entries)
    yield f"net\n{{\n  name = {in_quotes(network.name)};\n}}\n"
    for entry in entries:
        column, row = cells[entry]
        yield f"\n{'node' if entry.kind == 'chance' else entry.kind} {ids[entry]}\n{{\n"
        if entry.states:
            yield f"  states = ({' '.join(map(in_quotes, entry.states))});\n"
        for key in ("label", _TRUE_NAME) if ids[entry] != entry.name else ():
            yield f"  {key} = {in_quotes(entry.name)};\n"
        yield f"  position = ({140 * column} {100 * row});\n}}\n"
    for entry in entries:
        given = "".join(f" {ids[parent]}" for parent in entry.parents)
        yield f"\npotential ({ids[entry]}{given and ' |'}{given})\n{{\n"
        if entry.kind != "decision":
            yield f"  data = {_nested(dense(entry, allowance))};\n"
        yield "}\n"


def _nested(table: Floats) -> str:
    texts = [f"({row})" for row in row_texts(table)]
    for length in reversed(table.shape[:-1]):
        groups = (texts[start : start + length] for start in range(0, len(texts), length))
        texts = ["(" + "\n    ".join(group) + ")" for group in groups]
    return texts[0]
