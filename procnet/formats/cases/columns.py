"""What the columns of a table of cases mean: which variable each observes, and in which state."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from procnet.errors import InputError
from procnet.formats.cases.writer import unguarded
from procnet.model.names import Lookup, loose, nearest, quoted, state_lookup
from procnet.model.network import Network

Codes = NDArray[np.int32]
"""A row for each case and a column for each observed variable: its state, or UNOBSERVED."""

UNOBSERVED = -1

_NO_VALUE = frozenset(["na", "n/a", "#n/a", "<na>", "nan", "null", "?", "*"])
_NEARLY = 0.8


class Heading:
    """The header of a table, matched against a network. `ignore` names columns to leave alone."""

    def __init__(self, network: Network, header: Sequence[str], ignore: Collection[str]) -> None:
        self._header = header
        ignored = {loose(header[at]) for at in map(Lookup(header, "column", "the table"), ignore)}
        names = {at: name for at, name in enumerate(header) if loose(name) not in ignored}
        spellings = spellings_of(network)
        found: dict[int, int] = {}
        for place, name in names.items():
            if loose(unguarded(name)) in spellings:
                variable = network.index(unguarded(name))
                if (earlier := found.setdefault(variable, place)) != place:
                    raise InputError(
                        f"columns {earlier + 1} and {place + 1} both name the variable"
                        f" {network.names[variable]!r}"
                    )
        self.variables, self.places = tuple(found), tuple(found.values())
        """The observed variables, and the column of each."""
        others = [names[place] for place in sorted(names.keys() - set(self.places))]
        _refuse_near_misses(others, [n for at, n in enumerate(network.names) if at not in found])
        if not found and not ignored:
            raise InputError(
                f"no column names a variable. The columns are {quoted(header)}, and the variables"
                f" are {quoted(network.names)}"
            )
        self._states = {
            place: state_lookup(variable.name, variable.states)
            for variable, place in ((network.variables[at], found[at]) for at in found)
        }

    def codes(
        self, places: Iterable[int], texts: Sequence[str], where: Callable[[int], str]
    ) -> Codes:
        """The state for each text, given its column. `where` names a text's row for a message."""
        codes: list[int] = []
        for place, text in zip(places, texts, strict=False):
            states = self._states.get(place)
            try:
                codes.append(UNOBSERVED if states is None else _state(states, text))
            except InputError as error:
                column = self._header[place]
                raise InputError(f"{where(len(codes))}, column {column!r}: {error}") from None
        return np.array(codes, np.int32)


def spellings_of(network: Network) -> frozenset[str]:
    """The loose spelling of each variable's name."""
    return frozenset(map(loose, network.names))


def _state(states: Lookup, text: str) -> int:
    if not text or (text.isspace() and text not in states.places):
        return UNOBSERVED
    if text in states.places:
        return states.places[text]
    if loose(text) in _NO_VALUE and loose(text) not in map(loose, states.places):
        return UNOBSERVED
    if (bare := unguarded(text.strip())) != text.strip():
        with suppress(InputError):
            return states(bare)
    return states(text)


def _refuse_near_misses(columns: Sequence[str], names: Sequence[str]) -> None:
    """A misspelt column would pass through, and every answer would lack its evidence."""
    if not columns:
        return
    bare = {_letters(name): name for name in names}
    for column in columns:
        if _letters(column) and (near := nearest(_letters(column), list(bare), _NEARLY)):
            raise InputError(
                f"the column {column!r} is not a variable, but is close to {bare[near[0]]!r}."
                f" Correct its name, or pass it through with --ignore {column!r}"
                f" (in Python, ignore={column!r})"
            )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
