"""What the passes of rewriting share: the roles of the variables, and a queue of work."""

from typing import NamedTuple

from procnet._native.jit import inner_loop
from procnet.arrays import Flags, Ints
from procnet.solvers.logic.store import (
    DEFINING,
    REFUTED,
    WORK,
    ClauseStore,
)


class Roles(NamedTuple):
    """What may become of each variable, and what has."""

    frozen: Flags
    """Those that have weights, are asked about, or are in tables that stay as they are."""
    gone: Flags
    same: Ints
    """A literal that it equals, of a frozen variable that has taken its place. At first its own."""


class Agenda(NamedTuple):
    """A queue of variables or clauses, in a ring."""

    items: Ints
    waiting: Flags
    ends: Ints
    marks: Ints
    notes: Ints
    """Room for the work on one item: a number for each literal, twice."""


@inner_loop
def goes_on(store: ClauseStore, agenda: Agenda, work: int) -> bool:
    store.tally[WORK] += 10
    return agenda.ends[0] < agenda.ends[1] and store.tally[WORK] < work and not store.tally[REFUTED]


@inner_loop
def next_item(agenda: Agenda) -> int:
    item = agenda.items[agenda.ends[0] % len(agenda.items)]
    agenda.ends[0] += 1
    agenda.waiting[item] = False
    return int(item)


@inner_loop
def is_open_variable(store: ClauseStore, roles: Roles, variable: int) -> bool:
    replaced = roles.gone[variable] or roles.same[variable] >> 1 != variable
    return not (replaced or store.values[2 * variable])


@inner_loop
def remove(store: ClauseStore, roles: Roles, variable: int, first: int, last: int) -> None:
    """It has gone. These of the clauses that are `found` had it as a true literal."""
    roles.gone[variable] = True
    for place in range(first, last):
        end = store.tally[DEFINING]
        store.defining[end], store.defining[end + 1] = variable, store.found[place]
        store.tally[DEFINING] += 2
