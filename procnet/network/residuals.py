"""Nodes whose minterms merge whenever they leave the same problem, even if their keys differ.

Once a clause holds or a gate is decided, its other inputs no longer matter. So around each node a
few of the tables still to come are multiplied out, which propagates their constraints. Each state
of their assigned variables then has a *residual*: a table over the unassigned ones. A minterm whose
residual is zero dies. Among states whose residuals are in proportion, all take the key of the
first, and the channels merge them as usual, like the nodes of a decision diagram.

Only variables that no other table still reads may change. The mass makes up for the proportion, and
trades the guide's bound at the old key for that at the new one. A key then no longer tells the
worlds behind it. The backward pass needs none, since it reads each state where it is assigned. But
the variables of a joint table stay, and so do those on which a solved target depends.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from procnet._native.jit import inlined, kernel
from procnet.arrays import Floats, Ints, Words
from procnet.core.logs import LOG_ZERO
from procnet.network.batch import Batch, KeyIndex, cell_of
from procnet.network.guided import Wiring
from procnet.network.keys import Slots
from procnet.network.node import GuidedNode
from procnet.tables.powersum import Store

_MOST_ENTRIES, _MOST_TABLES, _MOST_PRODUCTS = 1 << 12, 12, 1500
"""Of one product; and how many are tried in all."""
_MOST_KEPT = 0.8
"""A rewrite must leave no more than this part of its states distinct."""


class Rewrite(NamedTuple):
    scope: Ints
    flips: Words
    gains: Floats
    """For each state of the scope: the bits of the key to flip, and what multiplies the mass."""
    messages: Ints
    """The guide's, as far as they are in the mass and read a variable that may change."""


class _MergingNode(GuidedNode):
    rewrites: list[Rewrite]

    def extend(self, batch: Batch) -> Batch:
        return self._rewritten(super().extend(batch))[0]

    def follow(self, batch: Batch, masses: Floats, onward: KeyIndex) -> Ints:
        """The `masses` are rewritten too."""
        children, origins = self._rewritten(super().extend(batch))
        parents, states = (each[origins] for each in np.nonzero(masses.T > LOG_ZERO))
        rows, masses[:] = np.full(masses.shape, -1), LOG_ZERO
        masses[states, parents] = children.masses
        rows[states, parents] = _rows_of(onward, children.keys)
        return rows

    def _rewritten(self, children: Batch) -> tuple[Batch, Ints]:
        """Those that are left, and the row that each had."""
        origins = np.arange(children.size)
        for rewrite in self.rewrites:
            count = _rewrite(self.store, self.slots, rewrite, children, origins)
            children = children.trimmed(count)
        return children, origins[: children.size]


def merging(wiring: Wiring, remembered: Iterable[int], seeded: Iterable[int]) -> Wiring:
    """With rewrites at the nodes where they are worth it.

    None changes a `remembered` variable, or one that a `seeded` table has yet to read.
    """
    nodes, residuals, additions = [*wiring.nodes], _Residuals(wiring, remembered, seeded), 0
    for place, node in enumerate(nodes):
        if type(node) is GuidedNode and (rewrites := residuals.rewrites(place)):
            merger = nodes[place] = _MergingNode(*node._replace(forgets=True))
            merger.rewrites = rewrites
            additions += sum(len(each.messages) + _MOST_TABLES for each in rewrites)
    # The guide allows for five additions at each node, of numbers a third as large.
    return wiring._replace(nodes=nodes, rounding=1 + 2 * additions / max(len(nodes), 1))


class _Residuals:
    def __init__(self, wiring: Wiring, remembered: Iterable[int], seeded: Iterable[int]) -> None:
        self._wiring, self._products = wiring, 0
        self._remembered, self._seeded = frozenset(remembered), frozenset(seeded)
        nodes = [*enumerate(wiring.nodes)]
        self._place = {node.variable: at for at, node in nodes}
        self._made = {table: at for at, node in nodes for table in node.made.tolist()}
        self._read = {table: at for at, node in nodes for table in node.received.tolist()}
        self._scopes: dict[int, list[int]] = {}
        self._tables: dict[int, list[int]] = defaultdict(list)
        self._messages: dict[int, list[int]] = defaultdict(list)
        """Both by variable."""
        for table, at in self._read.items():
            store = wiring.nodes[at].store
            self._scopes[table] = store.scopes[
                slice(*store.scope_starts[table : table + 2])
            ].tolist()
            for variable in self._scopes[table]:
                (self._messages if table in self._made else self._tables)[variable].append(table)

    def rewrites(self, place: int) -> list[Rewrite]:
        """Around each variable in the key whose tables this node has touched."""
        node, groups = self._wiring.nodes[place], {}
        touched = self._variables(t for t in self._tables[node.variable] if self._read[t] >= place)
        for variable in (each for each in touched if self._place[each] <= place):
            own = self._to_come([variable], place)
            unassigned = [each for each in self._variables(own) if self._place[each] > place]
            for tables in (self._to_come(unassigned, place), own):
                if own and len(tables) <= _MOST_TABLES and self._fits(tables, node.store):
                    groups[tables] = True
                    break
        found = []
        for tables in groups if self._products < _MOST_PRODUCTS else ():
            self._products += 1
            found.append(self._rewrite(tables, place))
        return [each for each in found if each is not None]

    def _variables(self, tables: Iterable[int]) -> list[int]:
        """In the order of their nodes."""
        variables = {variable for table in tables for variable in self._scopes[table]}
        return sorted(variables, key=self._place.__getitem__)

    def _to_come(self, variables: list[int], place: int) -> frozenset[int]:
        """Their tables that are read after this node, and have a variable assigned by then."""
        tables = (table for each in variables for table in self._tables[each])
        first = (table for table in tables if self._place[self._scopes[table][-1]] <= place)
        return frozenset(table for table in first if self._read[table] > place)

    def _fits(self, tables: frozenset[int], store: Store) -> bool:
        return math.prod(store.cards[self._variables(tables)].tolist()) <= _MOST_ENTRIES

    def _rewrite(self, tables: frozenset[int], place: int) -> Rewrite | None:
        store, slots = self._wiring.nodes[place].store, self._wiring.slots
        variables = self._variables(tables)
        scope = [each for each in variables if self._place[each] <= place]
        blind = tables - self._seeded
        is_free = np.array(
            [
                each not in self._remembered and self._to_come([each], place) <= blind
                for each in scope
            ]
        )
        states = np.indices(store.cards[scope].tolist()).reshape(len(scope), -1)
        residuals = self._product(sorted(tables), variables, store).reshape(states.shape[1], -1)
        peaks = residuals.max(axis=1)
        alive = np.flatnonzero(peaks > LOG_ZERO)
        rows = np.column_stack([states[~is_free].T[alive], residuals[alive] - peaks[alive, None]])
        firsts: dict[bytes, int] = {}
        leaders, gains = np.arange(len(peaks)), np.full(len(peaks), LOG_ZERO)
        leaders[alive] = [
            firsts.setdefault(row.tobytes(), at)
            for at, row in zip(alive.tolist(), rows, strict=True)
        ]
        if len(firsts) > _MOST_KEPT * len(alive):
            return None
        gains[alive] = peaks[alive] - peaks[leaders[alive]]
        flips = np.zeros((len(peaks), self._wiring.words), np.uint64)
        for variable, column in zip(scope, states.astype(np.uint64), strict=True):
            flips[:, slots.word[variable]] |= (column ^ column[leaders]) << slots.shift[variable]
        messages = {table for each in np.array(scope)[is_free] for table in self._messages[each]}
        pending = [table for table in messages if self._read[table] <= place < self._made[table]]
        return Rewrite(np.array(scope), flips, gains, np.array(sorted(pending), np.int64))

    def _product(self, tables: list[int], variables: list[int], store: Store) -> Floats:
        """A table's axes are in the opposite order to the nodes."""
        product = np.zeros(store.cards[variables])
        for table in tables:
            scope = self._scopes[table]
            logs = store.logs[store.offsets[table] :][: store.cards[scope].prod()]
            shape = [store.cards[each] if each in scope else 1 for each in variables]
            product += logs.reshape(store.cards[scope]).T.reshape(shape)
        return product


@kernel
def _rewrite(store: Store, slots: Slots, rewrite: Rewrite, batch: Batch, origins: Ints) -> int:
    """In place. Return how many minterms are left."""
    return _rewrite_rows(store, slots, rewrite, batch, origins)


@inlined
def _rewrite_rows(store: Store, slots: Slots, rewrite: Rewrite, batch: Batch, origins: Ints) -> int:
    keys, count = batch.keys, 0
    for row in range(len(keys)):
        state, changes = _entry(store, slots, rewrite.scope, keys, row), False
        mass = batch.masses[row] + rewrite.gains[state]
        for word in range(keys.shape[1]):
            changes |= rewrite.flips[state, word] != 0
        if changes:
            mass -= _bound(store, slots, rewrite.messages, keys, row)
        for word in range(keys.shape[1]):
            keys[count, word] = keys[row, word] ^ rewrite.flips[state, word]
        if changes:
            mass += _bound(store, slots, rewrite.messages, keys, count)
        batch.masses[count], origins[count] = mass, origins[row]
        count += mass > -np.inf
    return count


@kernel
def _rows_of(index: KeyIndex, keys: Words) -> Ints:
    rows = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        rows[row] = np.int64(index.cells[cell_of(index, keys, row)]) - 1
    return rows


@inlined
def _bound(store: Store, slots: Slots, messages: Ints, keys: Words, row: int) -> float:
    bound = 0.0
    for table in messages:
        scope = store.scopes[store.scope_starts[table] : store.scope_starts[table + 1]]
        bound += store.logs[store.offsets[table] + _entry(store, slots, scope, keys, row)]
    return bound


@inlined
def _entry(store: Store, slots: Slots, scope: Ints, keys: Words, row: int) -> int:
    entry = 0
    for variable in scope:
        state = keys[row, slots.word[variable]] >> slots.shift[variable] & slots.mask[variable]
        entry = entry * store.cards[variable] + int(np.int64(state))
    return entry
