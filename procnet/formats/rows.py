"""A conditional table given piece by piece, as in BIF, DSC and XMLBIF 0.2.

Labelled rows override a whole table, and a default fills what is left. No row is ever made up.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from procnet.arrays import Flags, Floats
from procnet.errors import InputError
from procnet.formats.draft import Entry, sized
from procnet.formats.limits import Allowance
from procnet.formats.numbers import parse_numbers
from procnet.formats.scanner import STRING, Scanner, split_names
from procnet.formats.text import LineError, on_line

_ROW = re.compile(rf'\(((?:[^()";{{}}]++|{STRING})*+)\)\s*+:?([^;(){{}}]*+);\s*+', re.S)
_NOISY = re.compile(r"\W*function\W+max\b", re.I)


@dataclass(slots=True)
class Rows:
    """A recipe for a table. With `by_index`, rows are labelled by the positions of states."""

    by_index: bool = False
    table: Floats | None = None
    """All entries, with the child slowest."""
    default: Floats | None = None
    labels: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """The text of each labelled row, and where it is."""

    def add(self, labels: str, numbers: str, line: int) -> None:
        self.labels.append(labels)
        self.numbers.append(numbers)
        self.lines.append(line)

    def scan(self, scanner: Scanner) -> None:
        """Take a run of rows `(a, b) 0.1, 0.9;`."""
        place, line = scanner.start, scanner.line
        while row := _ROW.match(scanner.text, place):
            self.add(row[1], row[2], line)
            place, line = row.end(), line + row[0].count("\n")
        if place == scanner.start:
            raise scanner.error("expected a row: states in brackets, then numbers, then ';'")
        scanner.seek(place)

    def __call__(self, entry: Entry, allowance: Allowance) -> Floats:
        shape = entry.shape
        if self.table is not None:
            table = sized(entry, self.table, allowance).reshape(shape[-1], -1).T.copy()
        else:
            table = np.empty((allowance.spend(shape) // shape[-1], shape[-1]))
        known = np.full(len(table), self.table is not None)
        if self.default is not None:
            if len(self.default) != shape[-1]:
                raise InputError(f"the default row of {entry.name!r} needs {shape[-1]} numbers")
            table[~known], known[:] = self.default, True
        if self.labels:
            self._fill(entry, table, known, allowance)
        if not known.all():
            cell = np.unravel_index(known.argmin(), shape[:-1]) if entry.parents else ()
            pairs = zip(entry.parents, cell, strict=True)
            where = ", ".join(f"{parent.name}={parent.states[int(at)]}" for parent, at in pairs)
            raise InputError(f"{entry.name!r} has no {f'row for {where}' if where else 'table'}")
        return table.reshape(shape)

    def _fill(self, entry: Entry, table: Floats, known: Flags, allowance: Allowance) -> None:
        values = self._values(entry)
        places = self._plain_places(entry)
        if places is not None:
            table[places], known[places] = values, True
            return
        shape, seen = entry.shape, set()
        cells, marks = table.reshape(shape), known.reshape(shape[:-1])
        for labels, row, line in zip(self.labels, values, self.lines, strict=True):
            with on_line(line):
                cell = self._cell(entry, split_names(labels, len(entry.parents)))
                if cell in seen:
                    raise InputError(f"{entry.name!r} has the row ({labels.strip()}) twice")
                seen.add(cell)
                index = tuple(slice(None) if at is None else at for at in cell)
                if None in cell:
                    allowance.spend(cells[index].shape)
                cells[index], marks[index] = row, True

    def _values(self, entry: Entry) -> Floats:
        """The numbers of all rows in one call, with a NaN after each row to check its length."""
        width = len(entry.states)
        text = " nan ".join([*self.numbers, ""]).replace(",", " ")
        try:
            values = parse_numbers(text).reshape(len(self.numbers), width + 1)
            if not np.isnan(values[:, :-1]).any():
                return values[:, :-1]
        except (InputError, ValueError):
            pass
        for numbers, line in zip(self.numbers, self.lines, strict=True):
            row = parse_numbers(numbers.replace(",", " "), line)
            if len(row) != width:
                fault = f"needs {width} numbers, but has {len(row)}"
                raise LineError(f"a row of {entry.name!r} {fault}", line)
        raise InputError(f"the table of {entry.name!r} holds nan, which is not a probability")

    def _plain_places(self, entry: Entry) -> list[int] | None:
        """Each row's position, if the rows are distinct and spell their states exactly."""
        count, width = len(self.labels), len(entry.parents) + 1
        words = split_names(" ; ".join([*self.labels, ""]))
        if len(words) != count * width or set(words[width - 1 :: width]) != {";"}:
            return None
        if self.by_index and set(words) == {"0", ";"} and count == np.prod(entry.shape[:-1]):
            return list(range(count))  # GeNIe labels every row with zeros, and keeps them in order.
        places = [0] * count
        for axis, parent in enumerate(entry.parents):
            size, column = len(parent.states), words[axis::width]
            states = self._indices(parent, column) if self.by_index else parent.state.places
            if not states.keys() >= set(column):
                return None
            places = [at * size + states[word] for at, word in zip(places, column, strict=True)]
        return places if len(set(places)) == count else None

    def _cell(self, entry: Entry, labels: Sequence[str]) -> tuple[int | None, ...]:
        """The state of each parent, or None where `*` stands for all of them."""
        if len(labels) != len(entry.parents):
            raise InputError(
                f"a row of {entry.name!r} needs {len(entry.parents)} labels, but has {len(labels)}"
            )
        cell: list[int | None] = []
        for parent, label in zip(entry.parents, labels, strict=True):
            if label == "*" and label not in parent.state.places:
                cell.append(None)
            elif not self.by_index:
                cell.append(parent.state(label))
            elif indices := self._indices(parent, [label]):
                cell.append(indices[label])
            else:
                raise InputError(f"{parent.name!r} has no state number {label}")
        return tuple(cell)

    @staticmethod
    def _indices(parent: Entry, labels: Sequence[str]) -> dict[str, int]:
        numbers = {word: int(word) for word in set(labels) if word.isdecimal() and len(word) < 10}
        return {word: at for word, at in numbers.items() if at < len(parent.states)}


def refuse_noisy_max(attribute: str, child: str, line: int) -> None:
    """Refuse MSBN's noisy-MAX, of which it is not known whether its rows include the leak."""
    if _NOISY.match(attribute):
        raise LineError(
            f"{child!r} is a noisy-MAX node ('function max') with only some of its rows, which is"
            " not supported; export it with its full table, or as XDSL",
            line,
        )
