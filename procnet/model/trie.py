"""A list of tuples as a condition whose tables grow with the list, and not with the domain.

The tuples are read one variable at a time by the smallest automaton that accepts just them. Its
state after each variable is hidden, and state 0 means that no tuple matches any more. A wide
automaton's state is spread over several digits, because one table from state to state would be
quadratic in the number of tuples.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from procnet.arrays import Ints
from procnet.model.factor_graph import GraphBuilder
from procnet.model.logic import Condition, afford, define

_DENSE = 4096
_WIDEST_STATE = 32
_BASE = 4


def listed(builder: GraphBuilder, scope: Sequence[int], rows: Ints) -> Condition:
    """The variables take the states in one of the rows."""
    if not len(rows) or not scope:
        return Condition.of((), len(rows) > 0)
    cards = [builder.cards[variable] for variable in scope]
    dense = prod(cards)
    steps = _automaton(rows, cards) if dense > _DENSE else []
    digits = [_digits(len(step)) for step in steps[1:]]
    chained = sum(
        step.size * sum(after) for step, after in zip(steps, [*digits, [1]], strict=False)
    )
    afford(min(dense, chained), f"a list of {len(rows):,} tuples")
    if dense <= max(chained, _DENSE):
        table = np.zeros(cards, bool)
        table[tuple(rows.T)] = True
        return Condition.of(scope, table)
    state: list[int] = []
    for variable, step, after in zip(scope, steps, digits, strict=False):
        values = np.unravel_index(_padded(builder, state, step), after)
        state = [
            define(builder, [*state, variable], value, card)
            for value, card in zip(values, after, strict=True)
        ]
    return Condition.of([*state, scope[-1]], _padded(builder, state, steps[-1]))


def _automaton(rows: Ints, cards: Sequence[int]) -> list[Ints]:
    """For each variable, the next state by the present state and the variable's own."""
    prefixes = np.zeros(len(rows), np.int64)
    branches = []
    for column, card in zip(rows.T, cards, strict=True):
        taken, prefixes = np.unique(prefixes * card + column, return_inverse=True)
        branches.append(taken)
    steps = []
    states = np.ones(len(branches[-1]), np.int64)
    for taken, card in zip(branches[::-1], cards[::-1], strict=True):
        count = int(taken[-1]) // card + 2
        afford(count * card, f"a list of {len(rows):,} tuples")
        moves = np.zeros((count, card), np.int64)
        moves.ravel()[taken + card] = states
        # Prefixes with the same moves become one state. The dead row of zeros sorts first.
        step, merged = np.unique(moves, axis=0, return_inverse=True)
        states = merged.ravel()[1:]
        steps.append(step)
    steps[-1] = steps[-1][1:]  # Nothing is dead before the first variable.
    return steps[::-1]


def _digits(width: int) -> list[int]:
    """The sizes of the variables that together hold one of `width` states."""
    if width <= _WIDEST_STATE:
        return [width]
    digits = []
    while width > _BASE:
        digits.append(_BASE)
        width = -(-width // _BASE)
    return [width, *digits]


def _padded(builder: GraphBuilder, state: Sequence[int], step: Ints) -> Ints:
    """The step, with dead rows for the digits that stand for no state."""
    spare = prod(builder.cards[digit] for digit in state) - len(step)
    return np.pad(step, ((0, spare), (0, 0)))
