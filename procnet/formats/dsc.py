"""MSBN's DSC, which bnlearn and GeNIe also write."""

from procnet.formats.bif import read_variable
from procnet.formats.draft import Draft
from procnet.formats.rows import Rows, refuse_noisy_max
from procnet.formats.scanner import Scanner, Syntax
from procnet.model.network import Network

_SYNTAX = Syntax("//", ":=")


def read(text: str) -> Network:
    scanner = Scanner(text, _SYNTAX)
    if scanner.token.lower() != "network":
        scanner.name("'belief network'")
    scanner.expect("network")
    draft = Draft("" if scanner.token.lower() in ("node", "{") else scanner.name())
    while scanner.token:
        if scanner.accept("node"):
            read_variable(scanner, draft)
        elif scanner.accept("probability"):
            _read_probability(scanner, draft)
        elif scanner.token.lower() in ("{", ";", "service", "partitions", "properties"):
            scanner.skip()
        else:
            raise scanner.unexpected("'node' or 'probability'")
    return draft.build()


def _read_probability(scanner: Scanner, draft: Draft) -> None:
    line, (child, parents), rows = scanner.line, scanner.family(), Rows(by_index=True)
    for _ in scanner.block():
        if scanner.token == "(":
            rows.scan(scanner)
        elif rows.default is None and scanner.accept("default"):
            scanner.accept(":")
            rows.default = scanner.numbers()
        elif scanner.token[0].isalpha():
            refuse_noisy_max(scanner.value(), child, line)
            scanner.skip()
        elif rows.table is None and not parents:
            rows.table = scanner.numbers()
        else:
            raise scanner.unexpected("a row such as '(0, 1): 0.9, 0.1;'")
    draft.define(child, parents, rows, line)
