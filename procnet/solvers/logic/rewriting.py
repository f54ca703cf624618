"""Rewriting clauses so that the count stays the same, whatever weights the frozen variables have.

unchaining    makes a long clause whole again, which a graph keeps as a chain of gates
probing       assumes each literal in turn, to find the forced and the equivalent ones
vivification  shortens clauses, and drops those that the rest imply (Piette, Hamadi and Saïs)
elimination   resolves away a variable that the others define (Lagniez, Lonca and Marquis)
"""

from collections.abc import Callable, Generator
from copy import deepcopy

import numpy as np

from procnet._native.jit import inner_loop, kernel
from procnet.arrays import Flags, Ints
from procnet.core import costs
from procnet.solvers.logic.agenda import Agenda, Roles, goes_on, is_open_variable, next_item, remove
from procnet.solvers.logic.definitions import NO_DEFINITIONS
from procnet.solvers.logic.elimination import MOST_BRANCHES, eliminate_all, unchain_all
from procnet.solvers.logic.encoding import Clauses
from procnet.solvers.logic.store import (
    ALL,
    CHANGES,
    CLAUSES,
    DELETED,
    LIVE,
    REFUTED,
    SUSPENDED,
    TRAIL,
    WORK,
    ClauseStore,
    add,
    assume,
    copy_to_draft,
    find_uses,
    has_room,
    length,
    refutes,
    settle,
    store_of,
    tidy,
    undo,
)

_WORK_AT_ONCE = 5_000_000
_VARIABLE_SECONDS = 1e-4
"""A pass earns so much more time with each variable that it removes."""
_LONGEST_VIVIFIED = 16


class Rewriter:
    """Each pass yields the prices of its steps, and returns how many changes it made."""

    def __init__(self, clauses: Clauses, frozen: Flags) -> None:
        self.clauses, count = clauses, len(frozen)
        self.roles = Roles(frozen, np.zeros(count, np.bool_), 2 * np.arange(count) + 1)
        self.definitions = NO_DEFINITIONS
        self._rng = np.random.default_rng(0)

    def unchain(self, seconds: float) -> Generator[float, None, int]:
        return self._pass(unchain_all, None, seconds, 0)

    def probe(self, seconds: float) -> Generator[float, None, int]:
        return self._pass(_probe_all, np.flatnonzero(self._uses().any(axis=1)), seconds, 0)

    def vivify(self, seconds: float, shortest: int = 2) -> Generator[float, None, int]:
        return self._pass(_vivify_all, None, seconds, shortest)

    def eliminate(self, seconds: float, growth: int = 0) -> Generator[float, None, int]:
        """The cheapest go first. Ties are broken at random, so that a chain is joined in halves."""
        uses = self._uses()
        variables = self._rng.permutation(np.flatnonzero(uses.any(axis=1) & ~self.roles.frozen))
        order = np.argsort(uses[variables].prod(axis=1), kind="stable")
        return self._pass(eliminate_all, variables[order], seconds, growth)

    def open_variables(self) -> Flags:
        """Those that are neither known to be constant, nor replaced by an equal."""
        (starts, literals), same = self.clauses, self.roles.same
        is_open: Flags = same >> 1 == np.arange(len(same))
        is_open[literals[starts[:-1][np.diff(starts) == 1]] >> 1] = False
        return is_open

    def _uses(self) -> Ints:
        count = 2 * len(self.roles.frozen)
        return np.bincount(self.clauses.variables, minlength=count).reshape(-1, 2)

    def _pass(
        self, run: Callable[..., None], variables: Ints | None, seconds: float, setting: int
    ) -> Generator[float, None, int]:
        """Over these variables or else all clauses, for at most so many seconds at its prices."""
        count = len(self.roles.frozen)
        store = store_of(self.clauses, count)
        items = np.arange(store.tally[CLAUSES]) if variables is None else variables
        size = max(count, len(items))
        agenda = Agenda(
            np.pad(items, (0, size - len(items))),
            np.bincount(items, minlength=size) > 0,
            np.array([0, len(items)]),
            np.full(2 * count, -1),
            np.zeros(2 * count + MOST_BRANCHES, np.int64),
        )
        yield costs.CLAUSE_STORE.of(len(self.clauses.variables) + count / 5)
        # Its caller may abandon it at any step, so roles and clauses change together, at the end.
        roles, gone = deepcopy(self.roles), self.roles.gone.sum()
        try:
            while agenda.ends[0] < agenda.ends[1] and not store.tally[REFUTED]:
                left = seconds + _VARIABLE_SECONDS * (roles.gone.sum() - gone)
                if left <= 0:
                    break
                store.tally[WORK], work = 0, int(min(left / costs.CLAUSE_LOOK, _WORK_AT_ONCE))
                run(store, roles, agenda, work, setting)
                seconds -= (price := costs.CLAUSE_LOOK * int(store.tally[WORK]))
                yield price
        finally:  # A pass that is closed early has changed the roles too.
            self.clauses, self.roles = store.export(), roles
            self.definitions = self.definitions.followed_by(store.definitions())
        return int(store.tally[CHANGES])


@kernel
def _probe_all(store: ClauseStore, roles: Roles, agenda: Agenda, work: int, _: int) -> None:
    while goes_on(store, agenda, work):
        variable = next_item(agenda)
        if is_open_variable(store, roles, variable):
            _probe(store, roles, variable, agenda.marks, agenda.notes)


@inner_loop
def _probe(store: ClauseStore, roles: Roles, variable: int, marks: Ints, shared: Ints) -> None:
    """What follows from both of its values is true, and what follows it both ways is its equal."""
    mark, count = store.tally[TRAIL], 0
    for literal in range(2 * variable, 2 * variable + 2):
        if not assume(store, literal):
            undo(store, mark)
            settle(store, literal ^ 1)
            return
        for place in range(mark + 1, store.tally[TRAIL]):
            implied = store.trail[place]
            if not literal & 1:
                marks[implied] = variable
            elif marks[implied] == variable or marks[implied ^ 1] == variable:
                shared[count] = implied
                count += 1
        undo(store, mark)
    own = 2 * variable + 1
    for place in range(count):
        implied = shared[place]
        if marks[implied] == variable:
            settle(store, implied)
        elif is_open_variable(store, roles, own >> 1) and is_open_variable(
            store, roles, implied >> 1
        ):
            # A frozen variable stays rather than another, and then the earlier one.
            if (roles.frozen[implied >> 1], own) > (roles.frozen[own >> 1], implied):
                own, implied = implied, own
            _replace(store, roles, implied, own)


@inner_loop
def _replace(store: ClauseStore, roles: Roles, old: int, new: int) -> None:
    """Put a literal for its equal. A frozen one is left with the two clauses that say so."""
    variable = old >> 1
    same_sign = find_uses(store, old, 0, ALL)
    count, needed = find_uses(store, old ^ 1, same_sign, ALL), 4
    for place in range(count):
        needed += length(store, store.found[place])
    if not has_room(store, needed):
        return
    for place in range(count):
        store.status[store.found[place]] = DELETED
    for place in range(count):
        store.draft[0] = new ^ (place >= same_sign)
        add(store, tidy(store, copy_to_draft(store, store.found[place], 1, variable)))
    store.tally[CHANGES] += 1
    if not roles.frozen[variable]:
        remove(store, roles, variable, 0 if old & 1 else same_sign, same_sign if old & 1 else count)
        return
    roles.same[variable] = new ^ old & 1 ^ 1
    for sign in range(2):
        store.draft[0], store.draft[1] = old ^ sign, new ^ sign ^ 1
        add(store, tidy(store, 2))


@kernel
def _vivify_all(store: ClauseStore, _: Roles, agenda: Agenda, work: int, shortest: int) -> None:
    while goes_on(store, agenda, work):
        clause = next_item(agenda)
        if length(store, clause) >= shortest and has_room(store, length(store, clause)):
            _vivify(store, clause)


@inner_loop
def _vivify(store: ClauseStore, clause: int) -> None:
    size = before = tidy(store, copy_to_draft(store, clause, 0, -1))
    for place in range(size - 1 if 2 < size <= _LONGEST_VIVIFIED else -1, -1, -1):
        if refutes(store, size, place):
            size -= 1
            store.draft[place] = store.draft[size]
    store.status[clause] = SUSPENDED
    is_implied = size < 0 or (size > 1 and size == before and refutes(store, size, -1))
    store.status[clause] = DELETED if is_implied or size < before else LIVE
    store.tally[CHANGES] += store.status[clause] == DELETED
    if size < before:
        add(store, size)
