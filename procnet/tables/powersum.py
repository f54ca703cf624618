"""The arithmetic of weighted mini-buckets, on tables of base-2 logarithms.

A mini-bucket with weight w sends (sum over x of product^(1/w))^w, which is the maximum when w is
0. By Hoelder's inequality the messages of a bucket multiply to at least its true sum if their
weights add up to 1, and to at most that sum if all weights but one are negative. Each product is
first *shifted* by a function of x. The shifts of a bucket cancel, so any choice is sound, and a
good one makes the mini-buckets agree about x, which tightens the bound.

A product is never stored. It is rebuilt in blocks of columns, with a row for each state of x.
"""

import math
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, Records
from procnet.intrinsics import exp2, log2
from procnet.jit import helper, inner_loop, kernel
from procnet.runtime.workers import TURN_SECONDS

SURVEY, WEIGH, MATCH, SEND, BELIEVE = range(5)
"""SURVEY finds a mini-bucket's view of x from below. WEIGH finds it in the light of the beliefs
that BELIEVE passed down. MATCH updates a bucket's shifts and weights, and SEND makes a message."""

TASK = np.dtype([(name, np.int64) for name in ("action", "part", "end")] + [("seconds", "f8")])
PART = np.dtype(
    [(name, np.int64) for name in ("table", "card", "first_input", "last_input", "row", "root")]
    + [(name, np.float64) for name in ("share", "heat")]
)
"""A mini-bucket. Its weight is its `share` of the bucket's `heat`: 1 to sum, 0 to maximise."""

_BLOCK = 256
_LEAST_SHARE = 0.002


class Store(NamedTuple):
    """The tables of the unsolved buckets. Each has the variable of its bucket as first axis."""

    cards: Ints
    scope_starts: Ints
    scopes: Ints
    offsets: Ints
    inputs: Ints
    logs: Floats


class Fit(NamedTuple):
    """What is tuned. A mini-bucket has a row with an item for each state, and one for entropy."""

    parts: Records
    shifts: Floats
    views: Floats
    """One copy for each thread."""
    beliefs: Floats
    """A distribution over each message's scope, laid out like the messages in the store."""


@kernel
def play(store: Store, fit: Fit, tasks: Records, first: int, longest: float, pace: float) -> int:
    """Do tasks until the turn is over, or one is longer than `longest`. Return the next."""
    spent = 0.0
    for index in range(first, len(tasks)):
        task = tasks[index]
        if spent > TURN_SECONDS or task.seconds > longest:
            return index
        spent += task.seconds
        if task.action == MATCH:
            _match(fit, fit.parts[task.part : task.end], tasks[index - 1].action == WEIGH, pace)
        else:
            visit(store, fit, task.action, task.part, 0.0, 1.0, np.int64(0))
    return len(tasks)


@kernel
def visit(
    store: Store, fit: Fit, action: int, index: int, start: float, stop: float, thread: int
) -> None:
    """Carry out an action on the stretch from `start` to `stop` of a mini-bucket's columns."""
    part = fit.parts[index]
    inputs = store.inputs[part.first_input : part.last_input]
    scope = store.scopes[store.scope_starts[part.table] : store.scope_starts[part.table + 1]]
    strides = _strides(store, inputs, scope)
    outer, width, blocks = len(scope), 1, 1
    while outer and (width == 1 or width * store.cards[scope[outer - 1]] <= 2 * _BLOCK):
        outer -= 1
        width *= store.cards[scope[outer]]
    for variable in scope[:outer]:
        blocks *= store.cards[variable]
    columns = np.empty((len(inputs), width), np.uint32)
    runs, bases = np.empty(len(inputs), np.int64), np.empty(len(inputs), np.int64)
    _spread(store.cards, scope, outer, strides, columns, runs)
    product, spare = np.empty((part.card, width)), np.empty((2, width))
    weight, view = part.share * part.heat, fit.views[thread, part.row :]
    for block in range(int(start * blocks), int(stop * blocks)):
        rest = block
        for place in range(len(inputs)):
            bases[place] = store.offsets[inputs[place]]
        for axis in range(outer - 1, -1, -1):
            rest, digit = rest // store.cards[scope[axis]], rest % store.cards[scope[axis]]
            for place in range(len(inputs)):
                bases[place] += digit * strides[axis + 1, place]
        _multiply(store.logs, fit.shifts[part.row :], bases, strides[0], columns, runs, product)
        first = store.offsets[part.table] + block * width
        if action == SURVEY:
            _survey(product, weight, view)
        elif action == SEND:
            _power_sum(product, weight, spare, store.logs[first : first + width])
        else:
            beliefs = fit.beliefs[first : first + width]
            if part.root:
                beliefs[0] = 1.0
            view[part.card] += _condition(product, weight, spare, beliefs, view)
            if action == BELIEVE:
                _pass_down(fit.beliefs, bases, strides[0], columns, runs, product)
    for state in range(part.card + 1 if action == BELIEVE else 0):
        view[state] = 0.0


@helper
def _strides(store: Store, inputs: Ints, scope: Ints) -> Ints:
    """Each input's stride for x, and then for each axis of the message."""
    strides = np.zeros((len(scope) + 1, len(inputs)), np.int64)
    for place in range(len(inputs)):
        table, stride, axis = inputs[place], 1, len(scope)
        for entry in range(store.scope_starts[table + 1] - 1, store.scope_starts[table], -1):
            while scope[axis - 1] != store.scopes[entry]:
                axis -= 1
            strides[axis, place] = stride
            stride *= store.cards[store.scopes[entry]]
        strides[0, place] = stride
    return strides


@inner_loop
def _spread(cards: Ints, scope: Ints, outer: int, strides: Ints, columns: Ints, runs: Ints) -> None:
    """Each input's offsets within a block. Its run is 1 if they are 0, 1, 2..., and 0 if all 0."""
    for place in range(len(runs)):
        offsets, size, contiguous = columns[place], 1, True
        offsets[0] = 0
        for axis in range(len(scope), outer, -1):
            contiguous &= strides[axis, place] == size
            for column in range(size * (cards[scope[axis - 1]] - 1)):
                offsets[np.uint64(size + column)] = offsets[column] + strides[axis, place]
            size *= cards[scope[axis - 1]]
        runs[place] = 0 if offsets[size - 1] == 0 else 1 if contiguous else -1


@inner_loop
def _multiply(
    logs: Floats, shifts: Floats, bases: Ints, steps: Ints, columns: Ints, runs: Ints, out: Floats
) -> None:
    for state in range(len(out)):
        row, constant = out[state], shifts[state]
        for place in range(len(bases)):
            constant += logs[bases[place] + state * steps[place]] if runs[place] == 0 else 0.0
        for column in range(len(row)):
            row[column] = constant
        for place in range(len(bases)):
            table, offsets = logs[bases[place] + state * steps[place] :], columns[place]
            for column in range(len(row) if runs[place] == 1 else 0):
                row[column] += table[column]
            for column in range(len(row) if runs[place] == -1 else 0):
                row[column] += table[offsets[column]]


@inner_loop
def _pass_down(
    beliefs: Floats, bases: Ints, steps: Ints, columns: Ints, runs: Ints, joint: Floats
) -> None:
    for place in range(len(bases)):
        for state in range(len(joint) if bases[place] < len(beliefs) else 0):
            table, row = beliefs[bases[place] + state * steps[place] :], joint[state]
            offsets = columns[place]
            for column in range(len(row) if runs[place] == 1 else 0):
                table[column] += row[column]
            for column in range(len(row) if runs[place] != 1 else 0):
                table[offsets[column]] += row[column]


@inner_loop
def _peaks(product: Floats, weight: float, peaks: Floats) -> None:
    """The entry of each column that dominates its power sum."""
    sign = -1.0 if weight < 0 else 1.0
    for state in range(len(product)):
        row = product[state]
        for column in range(len(peaks)):
            beaten = state == 0 or sign * row[column] > sign * peaks[column]
            peaks[column] = row[column] if beaten else peaks[column]


@inner_loop
def _power_sum(product: Floats, weight: float, spare: Floats, message: Floats) -> None:
    """Terms that underflow here do so beside a 1, so the sum is right to rounding."""
    _peaks(product, weight, message)
    if weight == 0:
        return
    sums, power = spare[0], 1 / weight
    for state in range(len(product)):
        row = product[state]
        for column in range(len(message)):
            term = exp2((row[column] - message[column]) * power)  # 0 in a column of zeros.
            sums[column] = sums[column] + term if state else term
    for column in range(len(message)):
        message[column] += weight * log2(sums[column]) if sums[column] > 0 else 0.0


@inner_loop
def _condition(
    product: Floats, weight: float, spare: Floats, beliefs: Floats, view: Floats
) -> float:
    """Turn the product into beliefs, add up those of x, and return its conditional entropy."""
    message, power, entropy = spare[1], 1 / weight, 0.0
    _power_sum(product, weight, spare, message)
    for state in range(len(product)):
        row, total = product[state], 0.0
        for column in range(len(row)):
            surprise = (row[column] - message[column]) * power
            surprise = surprise if surprise > -1100.0 else -1100.0
            row[column] = belief = beliefs[column] * exp2(surprise)
            total += belief
            entropy -= belief * surprise
        view[state] += total
    return entropy


@inner_loop
def _survey(product: Floats, weight: float, view: Floats) -> None:
    """Fold each row's power sum into the view. Negative weights count as positive here."""
    weight = abs(weight)
    for state in range(len(product)):
        row, peak, total = product[state], -np.inf, 0.0
        for column in range(len(row)):
            peak = row[column] if row[column] > peak else peak
        power = 1 / weight
        for column in range(len(row) if weight else 0):
            total += exp2((row[column] - peak) * power)
        view[state] = _power_add(view[state], peak + (weight * log2(total) if total else 0), weight)


@inner_loop
def _power_add(one: float, other: float, weight: float) -> float:
    small, large = min(one, other), max(one, other)
    if weight == 0 or small == -np.inf:
        return large
    return large + weight * log2(1 + exp2((small - large) / weight))


@inner_loop
def _match(fit: Fit, parts: Records, informed: bool, pace: float) -> None:
    """Move each mini-bucket's view of x towards their geometric mean, and clear the views."""
    views, card, entropy = fit.views[0], parts[0].card, 0.0
    for part in parts:
        weight = part.share * part.heat
        for place in range(part.row, part.row + card + 1):
            for others in fit.views[1:]:
                both = views[place] + others[place]
                views[place] = both if informed else _power_add(views[place], others[place], weight)
                others[place] = 0.0
            if informed and place < part.row + card:
                views[place] = weight * log2(views[place] + 1e-30)
        entropy += part.share * views[part.row + card]
    for state in range(card):
        agreed = 0.0
        for part in parts:
            agreed += views[part.row + state]
        for part in parts:
            change = part.share * agreed - views[part.row + state]
            fit.shifts[part.row + state] += pace * change if agreed > -np.inf else -np.inf
            views[part.row + state] = 0.0
    total = 0.0
    for part in parts:
        if informed:
            excess = views[part.row + card] - entropy
            part.share = max(part.share * math.exp(-2 * pace * part.share * excess), _LEAST_SHARE)
        total += part.share
        views[part.row + card] = 0.0
    for part in parts:
        part.share /= total
