"""Queries on a calibrated bucket tree.

Only the messages on the paths between a probe's bits are recomputed, with one table for each bin of the
tally so far. The paths of one tree end at its *top*: the first bucket that sees all of the probe there.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from localicl.arrays import Array
from localicl.compile.probes import Probes, bins_within, merged, previous, widened
from localicl.engine.arithmetic import reduced
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.elimination.buckets import (
    ROW_BITS,
    SCATTERED,
    Scratch,
    Tree,
    absorb,
    begin_row,
    index_of,
    lay,
    open_bucket,
)
from localicl_backends.shared.old_semiring import accumulate, copy, multiply, plus, rescale, times, zero_of
from localicl_backends.shared.rows import file


class Carry(NamedTuple):
    """Room for one probe. Slot j is about its literal j, or about the message that took that in."""

    #: The bucket where each slot is next needed (-1 when done), the child it comes from, and its reach.
    buckets: Array
    children: Array
    reaches: Array
    #: Which of the buffers holds each slot's message: one table for each bin of the tally so far.
    holders: Array
    buffers: Array
    rows: Array
    bins: Array


@helper
def _in_scope(t: Tree, v: int, bit: int) -> bool:
    for place in range(t.widths[v]):
        if t.scopes[v, place] == bit:
            return True
    return False


@helper
def _product_rows(
    t: Tree,
    v: int,
    entry: int,
    slots: int,
    kind: int,
    last: int,
    pool: Array,
    modulus: float,
    s: Scratch,
    c: Carry,
) -> tuple[int, int]:
    """One row of the bucket for each bin, left in `c.rows[side]`. Returns the side and the reach, or -1."""
    low = min(t.widths[v], ROW_BITS)
    lanes, side, reach, child = 1 << low, 0, 0, t.first_child[v]
    if not begin_row(c.rows[0, 0, :lanes], t, v, entry, low, s):
        return 0, -1
    for i in range(s.counts[0]):
        if s.places[child] >= 0:
            absorb(c.rows[0, 0, :lanes], pool[index_of(s, i, entry, low) :], s, i, modulus)
        child = t.next_child[child]
    for slot in range(slots):
        child = c.children[slot]
        if c.buckets[slot] != v or child < 0:
            continue
        i = -1 - s.places[child]
        source = c.buffers[c.holders[slot], index_of(s, i, entry, low) - t.messages[child] :]
        wider = a = widened(reach, c.reaches[slot], kind, last)
        while a >= 0:
            c.rows[1 - side, a, :lanes] = zero_of(modulus)
            a = previous(a, wider, kind)
        b, term = c.reaches[slot], s.rows[:lanes]
        while b >= 0:
            a = reach
            while a >= 0:
                copy(term, c.rows[side, a])
                absorb(term, source[b << t.widths[child] :], s, i, modulus)
                accumulate(c.rows[1 - side, merged(a + b, kind, last)], term, modulus)
                a = previous(a, reach, kind)
            b = previous(b, c.reaches[slot], kind)
        side, reach, a = 1 - side, wider, wider
        while a >= 0 and modulus > 0:
            rescale(c.rows[side, a, :lanes], modulus)
            a = previous(a, reach, kind)
    return side, reach


@helper
def _is_held(c: Carry, slots: int, buffer: int) -> bool:
    for slot in range(slots):
        if c.holders[slot] == buffer:
            return True
    return False


@helper
def _convolve(result: Array, whole: int, bins: Array, reach: int, kind: int, modulus: float) -> int:
    """Adds one tree's tally, `bins[0]`, to that of the trees before it. Returns the new reach."""
    last, b = len(result) - 1, reach
    bins[1, : last + 1] = zero_of(modulus)
    while b >= 0:
        a = whole
        while a >= 0:
            at, term = merged(a + b, kind, last), times(result[a], reduced(bins[0, b], modulus), modulus)
            bins[1, at] = plus(bins[1, at], term, modulus)
            a = previous(a, whole, kind)
        b = previous(b, reach, kind)
    copy(result, bins[1])
    rescale(result, modulus)
    return widened(whole, reach, kind, last)


@helper
def _next(t: Tree, c: Carry, slots: int) -> tuple[int, bool]:
    """The slot whose bucket comes first, or -1, and whether that bucket is a top."""
    own, is_top = -1, True
    for slot in range(slots):
        if c.buckets[slot] >= 0 and (own < 0 or c.buckets[slot] < c.buckets[own]):
            own = slot
    for slot in range(slots if own >= 0 else 0):
        v, other = c.buckets[own], c.buckets[slot]
        if other > v and t.roots[other] == t.roots[v]:
            is_top &= c.children[slot] < 0 and _in_scope(t, v, other)
    return own, is_top


@helper
def _settles(t: Tree, v: int, is_top: bool, bucket: int) -> bool:
    return bucket == v or (is_top and bucket > v and t.roots[bucket] == t.roots[v])


@helper
def _prepare(t: Tree, v: int, is_top: bool, p: Probes, q: int, s: Scratch, c: Carry) -> int:
    """Readies the open bucket, and returns the reach of its tally.

    Children that carry a tally are marked with their input's number. One extra input is the tally of
    the probe's bits that this bucket settles.
    """
    start, slots, extra = p.starts[q], p.starts[q + 1] - p.starts[q], t.inputs[v]
    low, i, child, reach = min(t.widths[v], ROW_BITS), 0, t.first_child[v], 0
    while child >= 0:
        s.places[child] = 0
        for slot in range(slots):
            if c.buckets[slot] == v and c.children[slot] == child:
                s.places[child] = -1 - i
        i, child = i + 1, t.next_child[child]
    s.steps[extra, : t.widths[v] + 1] = 0
    s.bases[extra] = 0
    for slot in range(slots):
        if _settles(t, v, is_top, c.buckets[slot]):
            step = c.reaches[slot]
            if c.children[slot] < 0:
                step, sign = p.steps[start + slot], p.signs[start + slot]
                s.steps[extra, s.places[c.buckets[slot]]] = step * (2 * sign - 1)
                s.bases[extra] += step * (1 - sign)
            reach = widened(reach, step, p.kinds[q], p.offsets[q + 1] - p.offsets[q] - 1)
    lay(s, extra, low, False)
    return reach


@helper
def _finish(
    row: Array,
    outside: Array,
    tally: int,
    i: int,
    kind: int,
    last: int,
    modulus: float,
    s: Scratch,
    bins: Array,
) -> None:
    """At a top, weighs a row by the rest of its tree and files each entry under its bin."""
    tallies = s.lows[i * len(row) : (i + 1) * len(row)]
    if s.shapes[i] != SCATTERED:
        tallies[:] = 0
    multiply(row, outside, modulus)
    if modulus >= 0:
        file(bins[: last + 1], tallies, tally, row, kind)
    for j in range(len(row) if modulus < 0 else 0):
        at = merged(tally + tallies[j], kind, last)
        bins[at] = plus(bins[at], row[j], modulus)
    if modulus > 0:
        rescale(bins[: last + 1], modulus)


@Kernel
def probe(
    t: Tree,
    p: Probes,
    first: int,
    end: int,
    pool: Array,
    down: Array,
    modulus: float,
    scales: Array,
    out: Array,
    s: Scratch,
    c: Carry,
) -> None:
    for q in range(first, end):
        slots, kind = p.starts[q + 1] - p.starts[q], p.kinds[q]
        result, last = out[p.offsets[q] : p.offsets[q + 1]], p.offsets[q + 1] - p.offsets[q] - 1
        result[:] = zero_of(modulus)
        result[0], whole = 0.0 if modulus < 0 else 1.0, 0
        for slot in range(slots):
            c.buckets[slot], c.children[slot], c.holders[slot] = p.bits[p.starts[q] + slot], -1, -1
        own, is_top = _next(t, c, slots)
        while own >= 0:
            v, spare = c.buckets[own], 0
            size, low = 1 << t.widths[v], min(t.widths[v], ROW_BITS)
            open_bucket(t, v, low, pool, modulus, s)
            reach = _prepare(t, v, is_top, p, q, s, c)
            while _is_held(c, slots, spare):
                spare += 1
            a, message = reach, c.buffers[spare]
            c.bins[0, : last + 1] = zero_of(modulus)
            while a >= 0 and not is_top:
                message[a * size : (a + 1) * size] = zero_of(modulus)
                a = previous(a, reach, kind)
            for entry in range(0, 2 * size, 1 << low):
                side, carried = _product_rows(t, v, entry, slots, kind, last, pool, modulus, s, c)
                shift, a, at = index_of(s, t.inputs[v], entry, low), carried, entry & size - 1
                while a >= 0:
                    row = c.rows[side, a, : 1 << low]
                    if is_top:
                        _finish(
                            row,
                            down[t.messages[v] + at :],
                            a + shift,
                            t.inputs[v],
                            kind,
                            last,
                            modulus,
                            s,
                            c.bins[0],
                        )
                    else:
                        accumulate(message[merged(a + shift, kind, last) * size + at :], row, modulus)
                    a = previous(a, carried, kind)
            for slot in range(slots):
                if _settles(t, v, is_top, c.buckets[slot]):
                    c.buckets[slot], c.holders[slot] = -1, -1
            if is_top:
                whole = _convolve(result, whole, c.bins, reach, kind, modulus)
            else:
                c.buckets[own], c.children[own] = t.scopes[v, t.widths[v] - 1], v
                c.reaches[own], c.holders[own], a = reach, spare, reach
                factor = 1.0 if modulus > 0 else -scales[v] if modulus < 0 else math.exp(-scales[v])
                while a >= 0:
                    table = message[a * size : (a + 1) * size]
                    for j in range(size if scales[v] or modulus > 0 else 0):
                        table[j] = times(table[j], factor, modulus)
                    a = previous(a, reach, kind)
            own, is_top = _next(t, c, slots)


@Kernel
def work(t: Tree, p: Probes, stride: int, costs: Array, c: Carry) -> int:
    """Follows every so many probes as `probe` does, and adds up their buckets' costs and bins."""
    total = 0.0
    for q in range(0, len(p.kinds), stride):
        start, slots, last = p.starts[q], p.starts[q + 1] - p.starts[q], p.offsets[q + 1] - p.offsets[q] - 1
        for slot in range(slots):
            c.buckets[slot], c.children[slot], c.reaches[slot] = (
                p.bits[start + slot],
                -1,
                p.steps[start + slot],
            )
        own, is_top = _next(t, c, slots)
        while own >= 0:
            v, reach, products = c.buckets[own], 0, 1
            for slot in range(slots):
                if c.buckets[slot] == v and c.children[slot] >= 0:
                    products *= bins_within(c.reaches[slot], p.kinds[q])
                if _settles(t, v, is_top, c.buckets[slot]):
                    reach, c.buckets[slot] = widened(reach, c.reaches[slot], p.kinds[q], last), -1
            total += costs[v] + products * (1.5 + is_top) * ((2 << t.widths[v]) + 20)
            if not is_top:
                c.buckets[own], c.children[own], c.reaches[own] = t.scopes[v, t.widths[v] - 1], v, reach
            own, is_top = _next(t, c, slots)
    return int(min(total, 1e18))
