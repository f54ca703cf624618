"""Blocks of `key = value;`, as in NET and DNE."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from procnet.arrays import Floats
from procnet.formats.scanner import STRING, Scanner, flattened, unquoted
from procnet.formats.text import LineError

_ATTRIBUTE = re.compile(rf'([^\s=;{{}}"]++)\s*+=((?:[^;{{}}"]++|{STRING})*+);\s*+', re.S)
_ITEM = re.compile(rf'{STRING}|[^\s,()"]++', re.S)


class Value(NamedTuple):
    text: str
    line: int

    def numbers(self) -> Floats:
        return flattened(self.text, self.line)

    def names(self) -> list[str]:
        return [unquoted(item) for item in _ITEM.findall(self.text)]


class Attributes(dict[str, Value]):
    """The attributes of one block, by their keys in lower case. Inner blocks are passed over."""

    def __init__(self, scanner: Scanner) -> None:
        super().__init__()
        for _ in scanner.block():
            place, line = scanner.start, scanner.line
            while found := _ATTRIBUTE.match(scanner.text, place):
                self._add(found[1], Value(found[2], line))
                place, line = found.end(), line + found[0].count("\n")
            if place > scanner.start:
                scanner.seek(place)
                continue
            key, _equals, text = scanner.value().partition("=")
            if scanner.token == "}" and text:  # The last semicolon is missing.
                self._add(key.strip(), Value(text, line))
            scanner.skip()

    def names(self, key: str) -> list[str]:
        return self[key].names() if key in self else []

    def word(self, key: str) -> str:
        """A keyword value in lower case, or nothing."""
        return self[key].text.strip().lower() if key in self else ""

    def _add(self, key: str, value: Value) -> None:
        if self.setdefault(key.lower(), value).text != value.text:
            raise LineError(f"{key!r} was given on line {self[key.lower()].line}", value.line)


def intervals(edges: Sequence[str]) -> list[str]:
    """Names for the states that lie between these end points."""
    return [f"{low}..{high}" for low, high in pairwise(edges)]
