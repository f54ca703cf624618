"""Writing tables of cases as CSV, a block of rows at a time.

A spreadsheet runs a cell that starts like a formula, quoted or not. Such a cell is written behind
an apostrophe, the spreadsheets' own mark for text, and `unguarded` takes the mark off again.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from procnet.errors import InputError
from procnet.formats.faults import in_file
from procnet.formats.text import Location, extension
from procnet.formats.writing import print_text, write_text

_NOT_TEXT = ("xlsx", "xlsm", "xls", "ods", "parquet", "feather")
_FORMULA = re.compile(r"\s*(?![-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?\s*\Z)[-+=@]")


def separator_for(path: Location | None) -> str:
    """What stands between the cells of a file of this name."""
    return "\t" if path is not None and extension(path) in ("tsv", "tab") else ","


def cell(text: str, separator: str = ",") -> str:
    """Text as it must be written, so that readers and spreadsheets take it for text."""
    if _FORMULA.match(text):
        text = "'" + text
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def unguarded(text: str) -> str:
    """A cell without the apostrophe that `cell` put before it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def line(texts: Iterable[str], separator: str = ",") -> str:
    """One row of text, with its line end."""
    return (separator.join([cell(text, separator) for text in texts]) or '""') + "\n"


def named_lines(
    states: Sequence[Sequence[str]], codes: NDArray[np.integer], separator: str = ","
) -> str:
    """Rows of states. `codes[row, column]` is a position in `states[column]`, or -1 for none."""
    names = np.array([cell(name, separator) for each in states for name in ("", *each)], object)
    firsts = np.cumsum([1, *(len(each) + 1 for each in states)])[:-1]
    rows = names[codes + firsts].tolist()
    return "".join([(separator.join(row) or '""') + "\n" for row in rows])


def write_cases(path: Location | None, header: Iterable[str], blocks: Iterable[str]) -> None:
    """Write a header and then blocks of finished lines, to standard output if there is no path.

    The file appears whole or not at all: if `blocks` raises, an existing file stays as it was.
    """
    if path is not None and extension(path) in _NOT_TEXT:
        raise InputError(f"{path}: tables are written as text, so name it .csv or .tsv")
    pieces = chain([line(header, separator_for(path))], blocks)
    if path is None:
        print_text(pieces)
        return
    faults: list[InputError] = []
    try:
        with in_file(path):
            write_text(path, _noting(pieces, faults))
    except InputError:
        if faults:  # The fault lies with whatever made the rows, not with this file.
            raise faults[0] from None
        raise


def _noting(pieces: Iterator[str], faults: list[InputError]) -> Iterator[str]:
    try:
        yield from pieces
    except InputError as error:
        faults.append(error)
        raise
