"""What a workload takes on one layout."""

from __future__ import annotations

import math
from typing import NamedTuple

from localicl.engine.arithmetic import Demand, passes
from localicl.engine.workload import Workload
from localicl.runtime.limits import available
from localicl_backends.elimination.descriptions import descent_work
from localicl_backends.elimination.kernels.passes import downward, upward
from localicl_backends.elimination.kernels.probes import visit_buckets
from localicl_backends.elimination.layout import Addresses, Layout
from localicl_backends.elimination.messages import DOWNWARD_STEPS
from localicl_backends.elimination.queries import Prober
from localicl_backends.elimination.transfer import Blocks
from localicl_backends.shared.timings import SECONDS

#: Every message is kept, in case a query follows, while they take at most this share of the free memory.
KEPT_SHARE = 0.25
#: Past so many bytes, touching fresh memory takes longer than sending the messages twice. No later question
#: reads a pass in residues, so that has a lower limit.
MOST_KEPT_FLOATS, MOST_KEPT_RESIDUES = 1 << 27, 1 << 25
#: Messages are sent twice only if that takes this many times less room.
LEAST_SAVING = 3
#: Interpreted probes take this many times as long for each step as a pass, and so many seconds to compile.
PROBING_PACE, PROBES_COMPILE = 2, 8.0
#: The bytes of each bucket's weights, exponents and the like.
BUCKET_BYTES = 64


class Progress(NamedTuple):
    """What a session has done or found out already."""

    is_sent_up: bool
    is_sent_down: bool
    #: The length of the longest of the total's factors, or a guess at it.
    bits: float
    blocks: Blocks | None


def _is_large(layout: Layout, most: float) -> bool:
    return 8 * layout.apart.size > min(most, KEPT_SHARE * available())


def float_addresses(layout: Layout) -> Addresses:
    """For a pass that gives the total or draws."""
    return layout.overlaid if _is_large(layout, math.inf) else two_way_addresses(layout, is_exact=False)


def two_way_addresses(layout: Layout, is_exact: bool, prober: Prober | None = None) -> Addresses:
    """For passes up and down, after which the marginals are read, or else what these probes want."""
    if not _is_large(layout, MOST_KEPT_RESIDUES if is_exact else MOST_KEPT_FLOATS):
        return layout.apart
    addresses = prober.addresses if prober else layout.overlaid
    return addresses if LEAST_SAVING * addresses.size < layout.apart.size else layout.apart


def lasting_addresses(layout: Layout, prober: Prober) -> Addresses:
    """For probes that follow others, and so suggest that more will come."""
    return two_way_addresses(layout, False, prober) if _is_large(layout, math.inf) else layout.apart


def pass_bytes(layout: Layout, addresses: Addresses) -> float:
    return 8.0 * addresses.size + BUCKET_BYTES * len(layout.ranks)


def residue_seconds(layout: Layout, bits: float, cores: int) -> float:
    """Of the total, by a pass for each prime."""
    count = passes(bits)
    return (
        count * (layout.work * SECONDS["elimination.step"] + SECONDS["elimination.pass"]) / min(cores, count)
    )


def estimate(
    layout: Layout, workload: Workload, prober: Prober | None, done: Progress
) -> tuple[float, float]:
    """The seconds and the bytes. `prober` is that of the queries, unless they are marginals."""
    is_calibrated = bool(workload.queries) and not workload.draws
    up = 0.0 if done.is_sent_up else layout.work
    if workload.best:
        work = up + layout.work + workload.best * descent_work(layout)
        memory = pass_bytes(layout, layout.apart) + pass_bytes(layout, float_addresses(layout))
        seconds = work * SECONDS["elimination.step"] + workload.best * SECONDS["ranking"]
    elif is_calibrated:
        seconds, memory = _queries(layout, workload, prober, done)
    else:
        seconds = up * SECONDS["elimination.step"]
        memory = pass_bytes(layout, float_addresses(layout))
        if workload.exact:
            exact = residue_seconds(layout, done.bits, workload.cores)
            memory += pass_bytes(layout, layout.overlaid)
            if done.blocks and done.blocks.seconds(workload.cores) < exact:
                exact = done.blocks.seconds(workload.cores)
                memory += done.blocks.memory
            seconds += exact
    seconds += SECONDS["elimination"] + memory * SECONDS["elimination.byte"]
    if not workload.draws:
        delays = [upward.delay(layout.work * (1 + workload.exact * passes(done.bits)), layout.pace)]
        if is_calibrated:
            delays.append(downward.delay(DOWNWARD_STEPS * layout.work, layout.pace))
        if prober:
            delays.append(visit_buckets.delay(prober.demand.work, PROBING_PACE * layout.pace, PROBES_COMPILE))
        seconds += sum(delays)
    return seconds, memory


def _queries(
    layout: Layout, workload: Workload, prober: Prober | None, done: Progress
) -> tuple[float, float]:
    """Threads are used only as far as they fit, so the memory is that of one."""
    assert workload.queries is not None
    probing = prober.demand if prober else Demand(0, 0)
    up = 0.0 if done.is_sent_up else layout.work
    down = DOWNWARD_STEPS * layout.work
    addresses = two_way_addresses(layout, workload.exact, prober)
    pool = pass_bytes(layout, addresses)
    if addresses is not layout.apart:
        down += layout.work
    if workload.exact:
        count = passes(done.bits)
        work = up + count * (layout.work + down + probing.work) / min(workload.cores, count)
        seconds = work * SECONDS["elimination.step"] + 3 * count * SECONDS["elimination.pass"]
        return seconds, 3 * pool + probing.memory
    threads = min(workload.cores, len(workload.queries))
    work = up + down * (not done.is_sent_down) + probing.work / threads
    return work * SECONDS["elimination.step"], 2 * pool + probing.memory
