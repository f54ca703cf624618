"""Resolving away the variables that the others define (Lagniez, Lonca and Marquis).

A variable is *defined* if no two solutions differ in it alone. A sum over it then has one term, and
so is the same as asking whether it has a value at all, which is what resolution does.
"""

from procnet._native.jit import inner_loop, kernel
from procnet.arrays import Ints
from procnet.solvers.logic.agenda import Agenda, Roles, goes_on, is_open_variable, next_item, remove
from procnet.solvers.logic.store import (
    ALL,
    CHANGES,
    CLAUSES,
    DELETED,
    LIVE,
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
    propagate,
    refutes,
    tidy,
    undo,
    visit,
)

_MOST_PAIRS = 2000
"""Of clauses to resolve, for one variable."""
MOST_BRANCHES = 100
"""In the proof that a variable is defined."""
_IMPLIED = 4
"""At most so many resolvents are looked at for each that may stay."""


@kernel
def unchain_all(store: ClauseStore, roles: Roles, agenda: Agenda, work: int, _: int) -> None:
    while goes_on(store, agenda, work):
        clause = next_item(agenda)
        if store.status[clause] == LIVE and has_room(store, len(store.values)):
            _unchain(store, roles, clause, agenda.marks)


@inner_loop
def _unchain(store: ClauseStore, roles: Roles, clause: int, marks: Ints) -> None:
    """Put its inputs for each OR gate that only this clause uses, and so on down."""
    store.status[clause] = SUSPENDED
    size, place, before = copy_to_draft(store, clause, 0, -1), 0, store.tally[CHANGES]
    for other in range(size):
        marks[store.draft[other]] = clause
    while place < size:
        literal = store.draft[place]
        is_free = not roles.frozen[literal >> 1] and marks[literal ^ 1] != clause
        count = _find_gate(store, literal) if is_free else 0
        if not count:
            place += 1
            continue
        size -= 1
        store.draft[place] = store.draft[size]
        remove(store, roles, literal >> 1, literal & 1, count if literal & 1 else 1)
        for other in range(store.starts[store.found[0]], store.starts[store.found[0] + 1]):
            cause = store.literals[other]
            if cause != literal ^ 1 and marks[cause] != clause:
                store.draft[size], marks[cause] = cause, clause
                size += 1
        for other in range(count):
            store.status[store.found[other]] = DELETED
        store.tally[CHANGES] += 1
    store.status[clause] = LIVE if store.tally[CHANGES] == before else DELETED
    if store.status[clause] == DELETED:
        add(store, tidy(store, size))


@inner_loop
def _find_gate(store: ClauseStore, output: int) -> int:
    """If all its clauses say that a literal is the OR of others, they are `found`: how many?"""
    if store.values[output] or find_uses(store, output ^ 1, 0, 2) != 1:
        return 0
    gate = store.found[0]
    count = find_uses(store, output, 1, length(store, gate) + 1)
    if count != length(store, gate):
        return 0
    for place in range(store.starts[gate], store.starts[gate + 1]):
        implies = store.literals[place] == output ^ 1
        for index in range(1, count):
            start = store.starts[store.found[index]]
            partner = store.literals[start] ^ store.literals[start + 1] ^ output
            implies |= (
                length(store, store.found[index]) == 2 and partner ^ 1 == store.literals[place]
            )
        store.tally[WORK] += count
        if not implies:
            return 0
    return count


@kernel
def eliminate_all(store: ClauseStore, roles: Roles, agenda: Agenda, work: int, growth: int) -> None:
    while goes_on(store, agenda, work):
        variable = next_item(agenda)
        if not is_open_variable(store, roles, variable):
            continue
        negative = find_uses(store, 2 * variable, 0, ALL)
        count = find_uses(store, 2 * variable + 1, negative, ALL)
        if (
            negative * (count - negative) <= _MOST_PAIRS
            and _has_few_resolvents(store, variable, negative, count, growth)
            and _is_defined(store, variable, count, agenda.notes)
            and _resolve(store, variable, negative, count, growth)
        ):
            remove(store, roles, variable, negative, count)
            store.tally[CHANGES] += 1
            for place in range(count):
                _revisit(store, roles, agenda, store.found[place])


@inner_loop
def _revisit(store: ClauseStore, roles: Roles, agenda: Agenda, clause: int) -> None:
    for place in range(store.starts[clause], store.starts[clause + 1]):
        variable = store.literals[place] >> 1
        if not (agenda.waiting[variable] or roles.frozen[variable]):
            agenda.items[agenda.ends[1] % len(agenda.items)] = variable
            agenda.waiting[variable] = True
            agenda.ends[1] += 1


@inner_loop
def _is_defined(store: ClauseStore, variable: int, count: int, branches: Ints) -> bool:
    """Whether a short search shows that its clauses, which are `found`, cannot do without it."""
    mark, depth = store.tally[TRAIL], 0
    store.values[2 * variable] = store.values[2 * variable + 1] = -1
    possible = visit(store, 2 * variable) and visit(store, 2 * variable + 1)
    possible = possible and propagate(store, mark)
    for _ in range(MOST_BRANCHES):
        literal = _wanted_literal(store, count) if possible else -1
        if literal >= 0:
            branches[depth] = store.tally[TRAIL]
            depth += 1
        elif not possible and depth:
            depth -= 1
            literal = store.trail[branches[depth]] ^ 1
            undo(store, branches[depth])
        else:
            break
        possible = assume(store, literal)
    undo(store, mark)
    store.values[2 * variable] = store.values[2 * variable + 1] = 0
    return not (possible or depth)


@inner_loop
def _wanted_literal(store: ClauseStore, count: int) -> int:
    """An open one in a clause that is `found` and does not hold yet, or -1."""
    for index in range(count):
        clause, wanted, holds = store.found[index], -1, False
        for place in range(store.starts[clause], store.starts[clause + 1]):
            holds |= store.values[store.literals[place]] > 0
            wanted = wanted if store.values[store.literals[place]] else store.literals[place]
        store.tally[WORK] += length(store, clause)
        if wanted >= 0 and not holds:
            return wanted
    return -1


@inner_loop
def _draft_resolvent(store: ClauseStore, variable: int, negative: int, pair: int) -> int:
    size = copy_to_draft(store, store.found[pair % negative], 0, variable)
    return tidy(
        store, copy_to_draft(store, store.found[negative + pair // negative], size, variable)
    )


@inner_loop
def _has_few_resolvents(
    store: ClauseStore, variable: int, negative: int, count: int, growth: int
) -> bool:
    """A quick look, which allows for some that will turn out to be implied."""
    allowed = _IMPLIED * (count + growth)
    for pair in range(negative * (count - negative)):
        allowed -= _draft_resolvent(store, variable, negative, pair) >= 0
        if allowed < 0:
            return False
    return True


@inner_loop
def _resolve(store: ClauseStore, variable: int, negative: int, count: int, growth: int) -> bool:
    """Replace the clauses that are `found` by their resolvents, unless those would be more."""
    first, clauses, literals = store.tally[CLAUSES], count + growth, 4 * growth
    for place in range(count):
        store.status[store.found[place]] = SUSPENDED
        literals += 2 * length(store, store.found[place])
    fits = has_room(store, literals)
    for pair in range(negative * (count - negative) if fits else 0):
        size = _draft_resolvent(store, variable, negative, pair)
        if size < 0 or (size > 1 and refutes(store, size, -1)):
            continue
        clauses, literals = clauses - 1, literals - size
        fits = min(clauses, literals) >= 0
        if not fits:
            break
        add(store, size)
    for place in range(count):
        store.status[store.found[place]] = DELETED if fits else LIVE
    for clause in range(first, first if fits else store.tally[CLAUSES]):
        store.status[clause] = DELETED
    return fits
