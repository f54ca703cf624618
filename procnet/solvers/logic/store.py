"""Clauses that can be added and deleted, with unit propagation over lists of occurrences.

Literals are assumed on a trail, and taken back. Between two operations the trail holds just what
is true in every solution. Nothing is ever moved: a full store is exported, and loaded afresh.
"""

from typing import NamedTuple

import numpy as np

from procnet._native.jit import inlined, inner_loop, kernel
from procnet.arrays import Flags, Ints, row_sums
from procnet.solvers.logic.definitions import Definitions
from procnet.solvers.logic.encoding import CONTRADICTION, Clauses, clauses_of

CLAUSES, TRAIL, WORK, CHANGES, REFUTED, DEFINING = range(6)
"""The places in `Store.tally`."""
DELETED, LIVE, SUSPENDED = range(3)
ALL = 1 << 62


class ClauseStore(NamedTuple):
    starts: Ints
    literals: Ints
    """Ragged: the clauses, with room for more."""
    status: Ints
    first_use: Ints
    next_use: Ints
    user: Ints
    """A linked list of each literal's places among the `literals`, and each place's clause."""
    values: Ints
    """Of each literal: 1 if true, -1 if false, and otherwise 0."""
    trail: Ints
    draft: Ints
    """The literals of a clause in the making."""
    drafted: Flags
    found: Ints
    """Room for a list of clauses."""
    defining: Ints
    """In pairs: a variable that has gone, and a clause that had it as a true literal."""
    tally: Ints

    def export(self) -> Clauses:
        """What is known as unit clauses, and the clauses that it leaves, the longest first."""
        if self.tally[REFUTED]:
            return CONTRADICTION
        live = Clauses(self.starts, self.literals).take(np.flatnonzero(self.status == LIVE))
        live = live.take(
            np.flatnonzero(row_sums(live.starts, self.values[live.variables] > 0) == 0)
        )
        live = longest_first(live.without(self.values < 0))
        is_pair, literals = np.diff(live.starts) == 2, len(self.values)
        pairs = live.take(np.flatnonzero(is_pair)).variables.reshape(-1, 2)
        distinct = np.unique(np.minimum(*pairs.T) * literals + np.maximum(*pairs.T))
        return (
            live.take(np.flatnonzero(~is_pair))
            .followed_by(clauses_of(*np.divmod(distinct, literals)))
            .followed_by(clauses_of(self.trail[: self.tally[TRAIL]]))
        )

    def definitions(self) -> Definitions:
        variables, clauses = self.defining[: self.tally[DEFINING]].reshape(-1, 2).T
        return Definitions(variables.copy(), Clauses(self.starts, self.literals).take(clauses))


def longest_first(clauses: Clauses) -> Clauses:
    return clauses.take(np.argsort(-np.diff(clauses.starts), kind="stable"))


def store_of(clauses: Clauses, count: int) -> ClauseStore:
    """For so many variables."""
    room = 4 * len(clauses.variables) + 2 * count + 1000

    def ints(size: int) -> Ints:
        return np.zeros(size, np.int64)

    store = ClauseStore(
        starts=ints(room // 2 + 1),
        literals=ints(room),
        status=ints(room // 2),
        first_use=np.full(2 * count, -1),
        next_use=ints(room),
        user=ints(room),
        values=ints(2 * count),
        trail=ints(count),
        draft=ints(room),
        drafted=np.zeros(2 * count, np.bool_),
        found=ints(room // 2),
        defining=ints(room),
        tally=ints(6),
    )
    _load(store, clauses)
    return store


@kernel
def _load(store: ClauseStore, clauses: Clauses) -> None:
    for clause in range(len(clauses.starts) - 1):
        start, end = clauses.starts[clause], clauses.starts[clause + 1]
        for place in range(start, end):
            store.draft[place - start] = clauses.variables[place]
        add(store, tidy(store, end - start))
    store.tally[CHANGES] = 0


@inlined
def has_room(store: ClauseStore, literals: int) -> bool:
    return bool(store.starts[store.tally[CLAUSES]] + literals < len(store.literals))


@inlined
def length(store: ClauseStore, clause: int) -> int:
    return int(store.starts[clause + 1] - store.starts[clause])


@inner_loop
def copy_to_draft(store: ClauseStore, clause: int, size: int, without: int) -> int:
    """Extend the draft of this `size` by a clause, `without` some variable. Return the new size."""
    for place in range(store.starts[clause], store.starts[clause + 1]):
        store.draft[size] = store.literals[place]
        size += store.literals[place] >> 1 != without
    return size


@inner_loop
def tidy(store: ClauseStore, size: int) -> int:
    """Rid the draft of false and repeated literals. Return its size, or -1 if it always holds."""
    kept, holds = 0, False
    for place in range(size):
        literal = store.draft[place]
        holds |= store.values[literal] > 0 or store.drafted[literal ^ 1]
        if store.values[literal] == 0 and not store.drafted[literal]:
            store.draft[kept], store.drafted[literal] = literal, True
            kept += 1
    for place in range(kept):
        store.drafted[store.draft[place]] = False
    store.tally[WORK] += size
    return -1 if holds else kept


@inner_loop
def add(store: ClauseStore, size: int) -> None:
    """Add the draft, given what `tidy` said of it. There must be room."""
    if size == 0:
        store.tally[REFUTED] = 1
    elif size == 1:
        settle(store, store.draft[0])
    elif size > 1:
        clause = store.tally[CLAUSES]
        start = store.starts[clause]
        for place in range(start, start + size):
            literal = store.literals[place] = store.draft[place - start]
            store.next_use[place], store.user[place] = store.first_use[literal], clause
            store.first_use[literal] = place
        store.starts[clause + 1], store.status[clause] = start + size, LIVE
        store.tally[CLAUSES] += 1


@inner_loop
def settle(store: ClauseStore, literal: int) -> None:
    """The literal is true in every solution."""
    store.tally[CHANGES] += store.values[literal] == 0
    store.tally[REFUTED] |= not assume(store, literal)


@inner_loop
def assume(store: ClauseStore, literal: int) -> bool:
    """Make it true, with all that follows. False if that leads to a conflict."""
    if store.values[literal]:
        return bool(store.values[literal] > 0)
    _assign(store, literal)
    return propagate(store, store.tally[TRAIL] - 1)


@inner_loop
def propagate(store: ClauseStore, done: int) -> bool:
    """Follow up the trail from this place on."""
    while done < store.tally[TRAIL]:
        if not visit(store, store.trail[done] ^ 1):
            return False
        done += 1
    return True


@inlined
def visit(store: ClauseStore, false: int) -> bool:
    """Look at the clauses of a literal that has become false, and unlink the deleted ones."""
    before, place, possible = -1, store.first_use[false], True
    while place >= 0 and possible:
        clause, after = store.user[place], store.next_use[place]
        if store.status[clause] != DELETED:
            before = place
            possible = store.status[clause] == SUSPENDED or _enforce(store, clause)
        elif before < 0:
            store.first_use[false] = after
        else:
            store.next_use[before] = after
        place = after
    return possible


@inlined
def _enforce(store: ClauseStore, clause: int) -> bool:
    """If one literal is left that can make it hold, assign that. False if none is."""
    last, start, end = -1, store.starts[clause], store.starts[clause + 1]
    for place in range(start, end):
        value = store.values[store.literals[place]]
        if value > 0 or (value == 0 and last >= 0):
            store.tally[WORK] += place - start + 2
            return True
        if value == 0:
            last = store.literals[place]
    store.tally[WORK] += end - start + 2
    if last >= 0:
        _assign(store, last)
    return last >= 0


@inlined
def _assign(store: ClauseStore, literal: int) -> None:
    store.values[literal], store.values[literal ^ 1] = 1, -1
    store.trail[store.tally[TRAIL]] = literal
    store.tally[TRAIL] += 1


@inner_loop
def undo(store: ClauseStore, mark: int) -> None:
    """Cut the trail back to this length."""
    for place in range(mark, store.tally[TRAIL]):
        store.values[store.trail[place]] = store.values[store.trail[place] ^ 1] = 0
    store.tally[TRAIL] = mark


@inner_loop
def refutes(store: ClauseStore, size: int, spared: int) -> bool:
    """Whether a conflict follows if the draft's literals are false, but for the one `spared`."""
    mark, place = store.tally[TRAIL], 0
    while place < size and (place == spared or assume(store, store.draft[place] ^ 1)):
        place += 1
    undo(store, mark)
    return place < size


@inner_loop
def find_uses(store: ClauseStore, literal: int, count: int, most: int) -> int:
    """Put its live clauses after the first `count` that are `found`, and return the new count."""
    place = store.first_use[literal]
    while place >= 0 and count < most:
        store.found[count] = store.user[place]
        count += store.status[store.user[place]] == LIVE
        place = store.next_use[place]
        store.tally[WORK] += 1
    return count
