"""Text that is nothing but numbers, parsed in bulk. Lines are counted only to report a fault."""

import re
from collections.abc import Iterator

import numpy as np

from procnet.arrays import Floats, Ints
from procnet.errors import InputError
from procnet.formats.faults import Line, LineError, number_of, shown

_LARGEST = 2**53
_SHORT, _PIECE = 1000, 2**16
_HASH_COMMENT = re.compile(r"#.*")
_C_COMMENT = re.compile(r"^[ \t]*+[cC](?!\S).*", re.M)
_SPACE = re.compile(r"\s")


def parse_numbers(text: str, line: Line = 1) -> Floats:
    """The numbers between the white space of `text`, which starts on `line`."""
    try:
        if len(text) < _SHORT or text.isspace():
            return np.array(text.split(), np.float64)
        parts = [np.loadtxt([row], comments=None, ndmin=1) for row in _pieces(text)]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]
    except ValueError:
        rows = enumerate(text.split("\n"), number_of(line))
        return np.array([number(word, at) for at, row in rows for word in row.split()])


def _pieces(text: str) -> Iterator[str]:
    """The text as lines that fit a cache, none of them blank."""
    start = 0
    while start < len(text):
        space = _SPACE.search(text, start + _PIECE)
        end = space.end() if space else len(text)
        if not (piece := text[start:end]).isspace():
            yield piece.replace("\n", " ")
        start = end


def number(word: str, line: Line) -> float:
    try:
        return float(word)
    except ValueError:
        hint = " (the decimal mark is a point)" if "," in word.strip(",") else ""
        raise LineError(f"expected a number, but found {shown(word)}{hint}", line) from None


def uncommented(text: str) -> str:
    """The text without `#` comments and `c` lines."""
    if "#" in text:
        text = _HASH_COMMENT.sub("", text)
    return _C_COMMENT.sub("", text) if "c" in text or "C" in text else text


class Numbers:
    """A cursor over a file of numbers."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.values = parse_numbers(text)
        self.at = 0

    def take(self, count: int, what: str) -> Floats:
        if self.at + count > len(self.values):
            raise self.error(f"the file ends before {what}", len(self.values))
        self.at += count
        return self.values[self.at - count : self.at]

    def integers(self, count: int, what: str, least: int = 0, most: int = _LARGEST) -> Ints:
        self.take(count, what)
        return self.integers_at(np.arange(self.at - count, self.at), what, least, most)

    def integer(self, what: str, least: int = 0, most: int = _LARGEST) -> int:
        value = float(self.take(1, what)[0])
        if not (least <= value <= most and value.is_integer()):
            raise self._out_of_range(self.at - 1, what, least, most)
        return int(value)

    def integers_at(self, places: Ints, what: str, least: int, most: int) -> Ints:
        values = self.values[places]
        valid = (values >= least) & (values <= most) & (values == np.floor(values))
        if not valid.all():
            raise self._out_of_range(places[valid.argmin()], what, least, most)
        return values.astype(np.int64)

    def finish(self, what: str) -> None:
        if self.at < len(self.values):
            raise self.error(f"more numbers follow {what}", self.at)

    def error(self, message: str, place: int) -> InputError:
        """A fault at the number with this position."""
        seen, rows = 0, self._text.rstrip().split("\n")
        for line, row in enumerate(rows, 1):
            seen += len(row.split())
            if seen > place:
                return LineError(message, line)
        return LineError(message, len(rows))

    def _out_of_range(self, place: int, what: str, least: int, most: int) -> InputError:
        span = f"from {least} to {most:,}" if most < _LARGEST else f"of at least {least}"
        found = f"{self.values[place]:.15g}"
        return self.error(f"{what} must be a whole number {span}, but is {found}", place)
