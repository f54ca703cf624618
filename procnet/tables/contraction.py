"""The one step of exact inference: multiply two tables, and sum out what the result lacks.

No entry ever underflows. A table stands for its entries times 2**`scale`, and its positive entries
lie between 2**`low` and 2**`high`. A step whose products are sure to fit a float is done in plain
arithmetic, and centres its result. Any other is done in base-2 logarithms, some fifty times more
slowly, and its result leaves them again if it can. A table's `error` bounds how far rounding has
moved the logarithm of any entry.
"""

import math
from typing import NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, Offsets, Record, Records
from procnet.intrinsics import bits_of, exp2, float_of
from procnet.jit import helper, inlined, inner_loop
from procnet.plan.loops import BLOCK, DEEP, FIXED, KEPT, LOAD, PANELS, SUMMED, TILE, WIDE
from procnet.tables.tiles import add_rows

ROUNDING = 2.0**-52
NO_BITS = (1 << 63) - 1
_EXPONENTS = 1000
_LOG_SLOWDOWN = 100


class Scratch(NamedTuple):
    numbers: Floats
    offsets: Offsets
    digits: Ints
    """The counters of the outer loops, followed by the offset that each panel was gathered at."""


@helper
def new_scratch(room: int) -> Scratch:
    numbers = np.empty(room + 8)
    aligned = numbers[-(np.int64(numbers.ctypes.data) // 8) % 8 :]  # To a cache line.
    return Scratch(aligned, np.empty(room, np.uint32), np.empty(64 + 2 * PANELS, np.int64))


@inlined
def is_linear(left: Record, right: Record) -> bool:
    """Whether every product of two entries, and any sum of those, fits a float."""
    if left.in_logs or right.in_logs:
        return False
    return bool(left.low + right.low > -_EXPONENTS and left.high + right.high < _EXPONENTS - 50)


@inlined
def seconds_of(step: Record, slots: Records) -> float:
    slowdown = 1 if is_linear(slots[step.left], slots[step.right]) else _LOG_SLOWDOWN
    return float(step.seconds * slowdown)


@inlined
def _inside(step: Record) -> int:
    """How many products there are at each kept position."""
    return int(step.sizes[SUMMED] * step.sizes[WIDE] * step.sizes[DEEP] * step.sizes[BLOCK])


@inlined
def _centring(left: Record, right: Record) -> int:
    return int(-(left.low + right.low + left.high + right.high) // 2)


@inner_loop
def multiply(
    step: Record,
    axes: Records,
    slots: Records,
    source: Floats,
    arena: Floats,
    scratch: Scratch,
    first: int,
    last: int,
) -> tuple[int, int]:
    """Make the entries of some kept positions. A LOAD copies them from `source`.

    Returns the bits of the least positive entry less one, and those of the greatest.
    """
    left, right = slots[step.left], slots[step.right]
    one = source if step.action == LOAD else arena[left.offset :]
    tables = one, arena[right.offset :], arena[slots[step.out].offset :]
    if step.action != LOAD and not is_linear(left, right):
        _in_logs(step, axes, tables, left.in_logs, right.in_logs, scratch.digits, first, last)
        return NO_BITS, 0
    factor = float_of((1023 + _centring(left, right)) << 52)
    if step.sizes[WIDE] > 1:
        return _by_panels(step, axes, tables, factor, scratch, first, last)
    return _by_blocks(step, axes, tables, factor, scratch, first, last)


@inner_loop
def conclude(step: Record, slots: Records, arena: Floats, least: int, most: int) -> None:
    """Describe a finished table, given the extremes that `multiply` returned."""
    left, right, out = slots[step.left], slots[step.right], slots[step.out]
    terms = step.sizes[KEPT] * _inside(step) // out.size
    out.scale = left.scale + right.scale
    out.error = left.error + right.error + (terms + 1) * ROUNDING
    out.low = ((least + 1) >> 52) - 1023 if most else 0
    out.high = (most >> 52) - 1022 if most else 0
    out.in_logs = 0
    entries = arena[out.offset : out.offset + out.size]
    if step.action == LOAD:
        if left.in_logs or out.low < -200 or out.high > 200:
            for place in range(len(entries)):
                entry = entries[place]
                entries[place] = entry / math.log(2) if left.in_logs else math.log2(entry)
            _settle(out, entries, 4.0)
    elif is_linear(left, right):
        out.scale -= _centring(left, right)
    else:
        spread = max(-left.low, left.high) + max(-right.low, right.high)
        out.error += 4 * ROUNDING * spread
        _settle(out, entries, 2.0 * terms)


@inner_loop
def _settle(table: Record, entries: Floats, roundings: float) -> None:
    """Bring logarithms near 0, and turn them into plain numbers if their range allows."""
    low, high = np.inf, -np.inf
    for entry in entries:
        low = entry if -np.inf < entry < low else low
        high = entry if entry > high else high
    if high == -np.inf:
        low = high = 0.0
    table.error += roundings * ROUNDING * (max(-low, high) + 64)
    table.in_logs = high - low > _EXPONENTS - 100
    shift = np.rint(high if table.in_logs else (low + high) / 2)
    table.scale += shift
    table.low, table.high = max(low - shift, -1e18) - 2, high - shift + 2
    for place in range(len(entries)):
        entry = entries[place] - shift
        entries[place] = entry if table.in_logs else exp2(entry)


@inner_loop
def _by_blocks(
    step: Record,
    axes: Records,
    tables: tuple[Floats, Floats, Floats],
    factor: float,
    scratch: Scratch,
    first: int,
    last: int,
) -> tuple[int, int]:
    left, right, out = tables
    size, terms = step.sizes[BLOCK], step.sizes[SUMMED]
    outer = axes[step.edges[KEPT] : step.edges[WIDE]]
    offsets = scratch.offsets
    left_at, right_at, out_at = offsets[:size], offsets[size : 2 * size], offsets[2 * size :][:size]
    inner = axes[step.edges[BLOCK] : step.edges[FIXED]]
    left_run, right_run = _spread(inner, left_at, right_at, out_at)
    sums, folded = scratch.numbers[:size], scratch.numbers[size:][: out_at[size - 1] + 1]
    left_panels, right_panels = scratch.numbers[2 * size :], scratch.numbers[(2 + PANELS) * size :]
    left_tags, right_tags = scratch.digits[64:], scratch.digits[64 + PANELS :]
    for panel in range(2 * PANELS):
        left_tags[panel] = -1
    least, most = NO_BITS, 0
    one, two, three = _seek(outer, scratch.digits, first * terms)
    for _ in range(first, last):
        target = out[three : three + len(folded)]
        for term in range(terms):
            panel = term % PANELS
            these = left[one:] if left_run else left_panels[panel * size :]
            those = right[two:] if right_run else right_panels[panel * size :]
            if not left_run and left_tags[panel] != one:
                left_tags[panel] = one
                _gather(left[one:], left_at, these)
            if not right_run and right_tags[panel] != two:
                right_tags[panel] = two
                _gather(right[two:], right_at, those)
            if term:
                for place in range(size):
                    sums[place] += these[place] * those[place]
            else:
                for place in range(size):
                    sums[place] = these[place] * those[place]
            one, two, three = _advance(outer, scratch.digits, one, two, three)
        if len(folded) < size:
            _fold(sums, out_at, folded)
        result = folded if len(folded) < size else sums
        least, most = _scale_into(target, result, factor, least, most)
    return least, most


@inner_loop
def _by_panels(
    step: Record,
    axes: Records,
    tables: tuple[Floats, Floats, Floats],
    factor: float,
    scratch: Scratch,
    first: int,
    last: int,
) -> tuple[int, int]:
    left, right, out = tables
    size, wide, deep = step.sizes[BLOCK], step.sizes[WIDE], step.sizes[DEEP]
    outer, offsets = axes[step.edges[KEPT] : step.edges[WIDE]], scratch.offsets
    left_at, out_at, offsets = offsets[:size], offsets[size : 2 * size], offsets[2 * size :]
    wide_right, wide_out, offsets = offsets[:wide], offsets[wide : 2 * wide], offsets[2 * wide :]
    deep_left, deep_right, spare = offsets[:deep], offsets[deep : 2 * deep], offsets[2 * deep :]
    _spread(axes[step.edges[BLOCK] : step.edges[FIXED]], left_at, spare, out_at)
    _spread(axes[step.edges[WIDE] : step.edges[DEEP]], spare, wide_right, wide_out)
    _spread(axes[step.edges[DEEP] : step.edges[BLOCK]], deep_left, deep_right, spare)
    padded = (size + TILE - 1) // TILE * TILE
    sums, panel = scratch.numbers[: wide * padded], scratch.numbers[wide * padded :]
    weights = panel[deep * padded :]
    for place in range(deep * padded):
        panel[place] = 0.0
    least, most = NO_BITS, 0
    one, two, three = _seek(outer, scratch.digits, first * step.sizes[SUMMED])
    for _ in range(first, last):
        target = out[three:]
        for place in range(len(sums)):
            sums[place] = 0.0
        for _ in range(step.sizes[SUMMED]):
            for row in range(deep):
                _gather(left[one + deep_left[row] :], left_at, panel[row * padded :])
            for column in range(wide):
                count, entries = np.uint64(0), right[two + wide_right[column] :]
                for row in range(deep):  # Only the rows with a weight: many tables are sparse.
                    weights[count], spare[count] = entries[deep_right[row]], row * padded
                    count += np.uint64(weights[count] != 0)
                for tile in range(0, padded, TILE):
                    add_rows(sums[column * padded :], panel, spare, weights, tile, count)
            one, two, three = _advance(outer, scratch.digits, one, two, three)
        least, most = _scale_into(sums, sums, factor, least, most)
        for column in range(wide):
            made, entries = sums[column * padded :], target[wide_out[column] :]
            for place in range(size):
                entries[out_at[place]] = made[place]
    return least, most


@inner_loop
def _in_logs(
    step: Record,
    axes: Records,
    tables: tuple[Floats, Floats, Floats],
    left_in_logs: int,
    right_in_logs: int,
    digits: Ints,
    first: int,
    last: int,
) -> None:
    left, right, out = tables
    nest = axes[step.edges[KEPT] : step.edges[FIXED]]
    inside = _inside(step)
    for adding in range(2):
        one, two, three = _seek(nest, digits, first * inside)
        for _ in range(first * inside, last * inside):
            total = -np.inf
            if adding:
                term = left[one] if left_in_logs else math.log2(left[one])
                term += right[two] if right_in_logs else math.log2(right[two])
                small, total = min(term, out[three]), max(term, out[three])
                if small > total - 64:
                    total += math.log2(1 + exp2(small - total))
            out[three] = total
            one, two, three = _advance(nest, digits, one, two, three)


@inner_loop
def _spread(axes: Records, left: Offsets, right: Offsets, out: Offsets) -> tuple[bool, bool]:
    """List the offsets of all positions, and say whether left and right are contiguous."""
    left[0] = right[0] = out[0] = 0
    size, left_run, right_run = 1, True, True
    for index in range(len(axes) - 1, -1, -1):
        axis = axes[index]
        left_run &= axis.left == size
        right_run &= axis.right == size
        for place in range(size * (axis.size - 1)):
            left[np.uint64(size + place)] = left[place] + axis.left
            right[np.uint64(size + place)] = right[place] + axis.right
            out[np.uint64(size + place)] = out[place] + axis.out
        size *= axis.size
    return left_run, right_run


@inlined
def _seek(axes: Records, digits: Ints, position: int) -> tuple[int, int, int]:
    """Set the counters of some loops to a position, and return its three offsets."""
    one = two = three = 0
    for index in range(len(axes) - 1, -1, -1):
        axis, digit = axes[index], 0
        if position:
            position, digit = position // axis.size, position % axis.size
        digits[index] = digit
        one, two, three = (
            one + digit * axis.left,
            two + digit * axis.right,
            three + digit * axis.out,
        )
    return one, two, three


@inlined
def _advance(axes: Records, digits: Ints, one: int, two: int, three: int) -> tuple[int, int, int]:
    for index in range(len(axes) - 1, -1, -1):
        axis = axes[index]
        digits[index] += 1
        if digits[index] < axis.size:
            return one + axis.left, two + axis.right, three + axis.out
        digits[index], back = 0, axis.size - 1
        one, two, three = one - back * axis.left, two - back * axis.right, three - back * axis.out
    return one, two, three


@inner_loop
def _gather(table: Floats, offsets: Offsets, block: Floats) -> None:
    if offsets[len(offsets) - 1] == 0:
        entry = table[0]
        for place in range(len(offsets)):
            block[place] = entry
    else:
        for place in range(len(offsets)):
            block[place] = table[offsets[place]]


@inner_loop
def _fold(sums: Floats, offsets: Offsets, folded: Floats) -> None:
    """Sum out axes within a block. A run with one offset is added up in a register."""
    run = 1
    while run < len(offsets) and offsets[run] == 0:
        run += 1
    for place in range(len(folded)):
        folded[place] = 0.0
    for start in range(0, len(offsets), run):
        total = 0.0
        for place in range(run):
            total += sums[np.uint64(start + place)]
        folded[offsets[start]] += total


@inner_loop
def _scale_into(
    target: Floats, sums: Floats, factor: float, least: int, most: int
) -> tuple[int, int]:
    for place in range(len(target)):
        target[place] = entry = sums[place] * factor
        bits = bits_of(entry) & NO_BITS
        below = (bits - 1) & NO_BITS
        least, most = below if below < least else least, bits if bits > most else most
    return least, most
