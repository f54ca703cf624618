"""BIF, as JavaBayes, bnlearn, pgmpy and aGrUM write it, and MSBN's DSC, which has its shape."""

from procnet.formats.draft import Draft
from procnet.formats.rows import Rows, refuse_noisy_max
from procnet.formats.scanner import Scanner, Syntax
from procnet.formats.text import LineError
from procnet.model.network import Network

_SYNTAX = Syntax("//")


def read(text: str) -> Network:
    scanner, draft = Scanner(text, _SYNTAX), Draft()
    while scanner.token:
        if scanner.accept("variable"):
            read_variable(scanner, draft)
        elif scanner.accept("probability"):
            _read_probability(scanner, draft)
        elif scanner.accept("network"):
            if draft.name:
                raise scanner.error("the file holds a second network")
            draft.name = " ".join(scanner.names())
            scanner.skip()
        elif not scanner.accept(";"):
            raise scanner.unexpected("'network', 'variable' or 'probability'")
    return draft.build()


def read_variable(scanner: Scanner, draft: Draft) -> None:
    """Read `NAME { type discrete [ 2 ] { a, b }; }`, where DSC adds a colon and an equals sign."""
    line, name = scanner.line, scanner.name()
    states: list[str] = []
    for _ in scanner.block():
        if not scanner.accept("type"):
            scanner.skip()
            continue
        scanner.accept(":")
        if not scanner.accept("discrete"):
            kind = scanner.name("a type")
            raise scanner.error(f"{name!r} is {kind}, and only discrete variables are supported")
        count = None
        if scanner.accept("["):
            if not (scanner.token.isdecimal() and len(scanner.token) < 20):
                raise scanner.unexpected("the number of states")
            count = int(scanner.name())
            scanner.expect("]")
        scanner.accept("=")
        scanner.expect("{")
        states = scanner.names(count)
        scanner.expect("}")
        if count not in (None, len(states)):
            raise LineError(f"{name!r} declares {count} states, but lists {len(states)}", line)
    draft.declare(name, states, line)


def _read_probability(scanner: Scanner, draft: Draft) -> None:
    line, (child, parents), rows = scanner.line, scanner.family(), Rows()
    for _ in scanner.block():
        if scanner.token == "(":
            rows.scan(scanner)
        elif rows.table is None and scanner.accept("table"):
            rows.table = scanner.numbers()
        elif rows.default is None and scanner.accept("default"):
            rows.default = scanner.numbers()
        elif scanner.accept("property"):
            refuse_noisy_max(scanner.value(), child, line)
            scanner.skip()
        else:
            raise scanner.unexpected("a row, or one 'table' or 'default'")
    draft.define(child, parents, rows, line)
