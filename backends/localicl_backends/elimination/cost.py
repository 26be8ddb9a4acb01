"""What a workload takes on one layout."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.compile.formula import Formula
from localicl.engine.arithmetic import FINGERPRINT_PRIMES, expected_bits, passes
from localicl.engine.workload import Workload
from localicl.model.functions import TABLE
from localicl.runtime.limits import available
from localicl_backends.elimination.descriptions import descent_work
from localicl_backends.elimination.kernels.passes import downward, upward
from localicl_backends.elimination.kernels.probes import visit_buckets
from localicl_backends.elimination.layout import Addresses, Layout
from localicl_backends.elimination.messages import DOWNWARD_STEPS
from localicl_backends.elimination.queries import Prober
from localicl_backends.elimination.support import BIN_BYTES, Support, most_entries
from localicl_backends.elimination.transfer import Blocks
from localicl_backends.shared.timings import SECONDS

#: Every message is kept, in case a query follows, while they take at most this share of the free memory.
KEPT_SHARE = 0.25
#: Past so many bytes, touching fresh memory takes longer than sending the messages twice. No later question
#: reads a pass in residues, so that has a lower limit.
MOST_KEPT_FLOATS, MOST_KEPT_RESIDUES = 1 << 27, 1 << 25
#: Messages are sent twice only if that takes this many times less room.
LEAST_SAVING = 3
#: Work takes this many times as long in residues, on whole tables and on a support.
RESIDUE_SLOWDOWN, SUPPORT_RESIDUE_SLOWDOWN = 1.4, 3
#: Ties cannot be foreseen, so a batch is taken to have one with at most this chance.
MOST_TIE_CHANCE = 0.5
#: An entry of a message sums two products, each of at least a bit's weight and one input.
LEAST_ENTRY_STEPS = 4
#: The bytes of each bucket's weights, exponents and the like.
BUCKET_BYTES = 64


class Progress(NamedTuple):
    """What a session has done or found out already."""

    is_sent_up: bool
    is_sent_down: bool
    support: Support | None
    #: The length of the longest integer that exact answers take, or a guess at it.
    bits: float
    blocks: Blocks | None


class Estimate(NamedTuple):
    seconds: float
    memory: float


def _is_cramped(layout: Layout) -> bool:
    return 8 * layout.apart.size > KEPT_SHARE * available()


def addresses_for(layout: Layout, most: float = MOST_KEPT_FLOATS, prober: Prober | None = None) -> Addresses:
    """Past `most` bytes the messages share their room, but for any that these probes read."""
    is_cramped = _is_cramped(layout)
    if 8 * layout.apart.size <= most and not is_cramped:
        return layout.apart
    shared = prober.addresses if prober else layout.overlaid
    return shared if is_cramped or LEAST_SAVING * shared.size < layout.apart.size else layout.apart


def pass_bytes(layout: Layout, addresses: Addresses) -> float:
    return 8.0 * addresses.size + BUCKET_BYTES * len(layout.ranks)


def least_seconds(formula: Formula, width: int, workload: Workload) -> float:
    """What any layout of this width takes. The buckets after the widest one hold as much again."""
    if not width:
        return 0.0
    rounds = 1.0
    if not len(formula.hard):  # Otherwise the support may be small, and the total short.
        rounds += DOWNWARD_STEPS * (bool(workload.queries) and not workload.draws)
        rounds *= max(passes(expected_bits(formula)) / workload.cores, 1) if workload.exact else 1
    entries = 2.0 ** (width + 1)
    return entries * (
        rounds * LEAST_ENTRY_STEPS * SECONDS["elimination.step"] + 8 * SECONDS["elimination.byte"]
    )


def _prime_seconds(work: float, primes: int, cores: int) -> float:
    """Of so many steps for each prime."""
    return primes * work * RESIDUE_SLOWDOWN * SECONDS["elimination.step"] / min(cores, primes)


def residue_seconds(layout: Layout, bits: float, cores: int) -> float:
    """Of the total, by a pass for each prime."""
    count = passes(bits)
    return _prime_seconds(layout.work, count, cores) + count * SECONDS["elimination.pass"] / min(cores, count)


def probe_seconds(prober: Prober, cores: int) -> float:
    """Of one pass of the probes over the whole tables."""
    work = prober.demand.work
    threads = min(cores, len(prober.probes.kinds))
    return work * SECONDS["elimination.step"] / threads + visit_buckets.delay(work, prober.pace)


def on_support(prober: Prober, support: Support, is_exact: bool = False) -> Estimate:
    """Of one pass of the probes over just the entries that have weight."""
    entries = float(support.sizes.sum())
    memory = BIN_BYTES * prober.bins * entries
    if memory > available() or (is_exact and not support.is_whole):
        return Estimate(math.inf, memory)
    each = SECONDS["support.product"] + SECONDS["support.lane"] * support.sizes
    seconds = float(prober.products @ each) + SECONDS["support.literal"] * len(prober.probes.bits)
    if not is_exact:
        return Estimate(seconds, memory)
    layout = prober.layout
    seconds = SUPPORT_RESIDUE_SLOWDOWN * (seconds + _finding_seconds(layout, entries))
    return Estimate(seconds + _upward_seconds(layout), memory + pass_bytes(layout, layout.apart))


def _upward_seconds(layout: Layout) -> float:
    """Of a pass that keeps every message."""
    seconds = layout.work * SECONDS["elimination.step"] + upward.delay(layout.work, layout.pace)
    return seconds + pass_bytes(layout, layout.apart) * SECONDS["elimination.byte"]


def _finding_seconds(layout: Layout, entries: float) -> float:
    return SECONDS["support.bucket"] * len(layout.ranks) + SECONDS["support.entry"] * entries


def seeking_seconds(layout: Layout) -> float:
    """The most that it takes to find the support, or to give that up."""
    if _is_cramped(layout):
        return math.inf
    return _upward_seconds(layout) + _finding_seconds(layout, most_entries(layout))


def estimate(layout: Layout, workload: Workload, prober: Prober | None, done: Progress) -> Estimate:
    """`prober` is that of the queries, unless they are marginals."""
    is_calibrated = bool(workload.queries) and not workload.draws
    up = 0.0 if done.is_sent_up else layout.work
    if workload.best:
        work = up + layout.work + workload.best * descent_work(layout)
        memory = pass_bytes(layout, layout.apart) + pass_bytes(layout, addresses_for(layout))
        seconds = work * SECONDS["elimination.step"] + workload.best * SECONDS["ranking"]
    elif is_calibrated:
        seconds, memory = _queries(layout, workload, prober, done)
    else:
        seconds, memory = _total(layout, workload, done)
    seconds += SECONDS["elimination"] + memory * SECONDS["elimination.byte"]
    work = layout.work * (passes(done.bits) if workload.exact else 1)
    if not workload.draws:
        seconds += upward.delay(work + workload.exact * layout.work, layout.pace)
    if is_calibrated:
        seconds += downward.delay(DOWNWARD_STEPS * work, layout.pace)
    whole = Estimate(seconds, memory)
    if not (prober and done.support):
        return whole
    seconds, memory = on_support(prober, done.support, workload.exact)
    return min(whole, Estimate(seconds * (passes(done.bits) if workload.exact else 1), memory))


def _total(layout: Layout, workload: Workload, done: Progress) -> Estimate:
    seconds = 0.0 if done.is_sent_up else layout.work * SECONDS["elimination.step"]
    memory = pass_bytes(layout, addresses_for(layout))
    if not workload.exact:
        return Estimate(seconds, memory)
    exact = residue_seconds(layout, done.bits, workload.cores)
    memory += pass_bytes(layout, layout.overlaid)
    if done.blocks and done.blocks.seconds(workload.cores) < exact:
        return Estimate(seconds + done.blocks.seconds(workload.cores), memory + done.blocks.memory)
    return Estimate(seconds + exact, memory)


def _tie_seconds(prober: Prober, cores: int) -> float:
    """What settling ties is expected to add. Even one takes both passes for each of several primes.

    A tie needs a uniform prior, and gets about half as likely with each function that reads a bit. Tables
    are often linear in some of their bits, and then mostly tie while there are fewer functions than bits.
    """
    layout = prober.layout
    if not layout.terms.weights.is_uniform:
        return 0.0
    n = max(len(layout.ranks), 1)
    kinds = prober.probes.kinds
    tied_tables = int(np.count_nonzero(kinds == TABLE)) * (1 - (len(layout.tree.kinds) / n) ** 2)
    ties = max(len(kinds) * 2.0 ** (-len(layout.tree.bits) / n), tied_tables)
    chance = min(ties, MOST_TIE_CHANCE)
    work = chance * (1 + DOWNWARD_STEPS) * layout.work + ties / len(kinds) * prober.demand.work
    return _prime_seconds(work, min(passes(n), FINGERPRINT_PRIMES), cores)


def _calibration(layout: Layout, most_kept: float, prober: Prober | None) -> tuple[float, float]:
    """The steps of a pass down, with any messages that it has to send again, and the bytes of a pool."""
    addresses = addresses_for(layout, most_kept, prober)
    work = layout.work * (prober.down_share if prober else 1)
    return (DOWNWARD_STEPS + (addresses is not layout.apart)) * work, pass_bytes(layout, addresses)


def _queries(layout: Layout, workload: Workload, prober: Prober | None, done: Progress) -> Estimate:
    """Threads are used only as far as they fit, so the memory is that of one."""
    seconds = 0.0 if done.is_sent_up else layout.work * SECONDS["elimination.step"]
    if workload.exact:
        exact = exact_queries(layout, prober, done.bits, workload.cores)
        return Estimate(seconds + exact.seconds, exact.memory)
    down, pool = _calibration(layout, MOST_KEPT_FLOATS, prober)
    seconds += down * (not done.is_sent_down) * SECONDS["elimination.step"]
    if not prober:
        return Estimate(seconds, 2 * pool)
    seconds += probe_seconds(prober, workload.cores) + _tie_seconds(prober, workload.cores)
    return Estimate(seconds, 2 * pool + prober.demand.memory)


def exact_queries(layout: Layout, prober: Prober | None, bits: float, cores: int) -> Estimate:
    """By a pass up, a pass down and one of the probes, for each prime."""
    down, pool = _calibration(layout, MOST_KEPT_RESIDUES, prober)
    count = passes(bits)
    probing, room = prober.demand if prober else (0.0, 0.0)
    seconds = _prime_seconds(layout.work + down + probing, count, cores)
    seconds += 3 * count * SECONDS["elimination.pass"]
    if prober:
        seconds += visit_buckets.delay(count * probing, prober.pace)
    return Estimate(seconds, 3 * pool + room)
