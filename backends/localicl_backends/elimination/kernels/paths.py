"""Which buckets a probe has to visit, and where the messages that carry its tally are kept.

Only the messages on the paths between a probe's bits are made again, with one table for each bin of the
tally so far. The paths within one tree end at its *top*: the first bucket that sees all of the probe there.
"""

from __future__ import annotations

from typing import NamedTuple

from localicl.arrays import Array
from localicl.compile.probes import Probes, bins_within, widened
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.words import lowest, single
from localicl_backends.elimination.kernels.tree import NONE, BucketTree
from localicl_backends.shared.tallies import last_bin

#: The columns of `Plan.visits`. SEEN counts the probe's bits at or under the bucket. A message takes 2^SIZE
#: entries at ADDRESS, and NEXT_FREE links the visits whose room of that size is free again. PRODUCTS counts
#: the products of bins that each entry takes.
COLUMNS = 9
BUCKET, PROBE, IS_TOP, REACH, SEEN, ADDRESS, SIZE, NEXT_FREE, PRODUCTS = range(COLUMNS)
#: The places of `Plan.totals`: the visits, the entries that their messages need, and their loop steps.
VISITS, ROOM, STEPS = range(3)
#: A plan takes no further probe once it has so many visits.
BATCH = 4096
#: The steps that each entry takes for each product of bins, those of starting on a row, and on a visit.
PRODUCT_STEPS = 1.0
ROW_STEPS = 12
VISIT_STEPS = 600


class Plan(NamedTuple):
    #: (n + BATCH, COLUMNS) The visits of one probe after another, each probe's in the order of the buckets.
    visits: Array
    #: (n + BATCH,) The loop steps of each.
    costs: Array
    totals: Array
    #: (n,) The literal that last read each bit, and the last visit to each bucket. Both may be out of date.
    literals: Array
    last_visits: Array


@helper
def note_literals(plan: Plan, probes: Probes, q: int) -> None:
    for j in range(probes.starts[q], probes.starts[q + 1]):
        plan.literals[probes.bits[j]] = j


@helper
def literal_of(plan: Plan, probes: Probes, q: int, bit: int) -> int:
    """Probe q's literal of this bit, or NONE. What was noted is checked, so it never has to be cleared."""
    j: int = plan.literals[bit]
    is_current = probes.starts[q] <= j < probes.starts[q + 1] and probes.bits[j] == bit
    return j if is_current else NONE


@helper
def visit_before(plan: Plan, visit: int, child: int) -> int:
    """The visit of the same probe to this child, or NONE if the child carries none of the tally."""
    earlier: int = plan.last_visits[child]
    if not 0 <= earlier < visit or plan.visits[earlier, BUCKET] != child:
        return NONE
    return earlier if plan.visits[earlier, PROBE] == plan.visits[visit, PROBE] else NONE


@helper
def _allocate(plan: Plan, visit: int, entries: int, free: Array, end: int) -> int:
    """Gives the visit's message the room of an earlier one, or room at the end. Returns the new end."""
    size = 0
    while 1 << size < entries:
        size += 1
    plan.visits[visit, SIZE] = size
    if free[size] == NONE:
        plan.visits[visit, ADDRESS] = end
        return end + (1 << size)
    plan.visits[visit, ADDRESS] = plan.visits[free[size], ADDRESS]
    free[size] = plan.visits[free[size], NEXT_FREE]
    return end


@helper
def _release_children(tree: BucketTree, plan: Plan, visit: int, free: Array) -> None:
    child = tree.first_child[plan.visits[visit, BUCKET]]
    while child != NONE:
        earlier = visit_before(plan, visit, child)
        if earlier != NONE:
            plan.visits[earlier, NEXT_FREE] = free[plan.visits[earlier, SIZE]]
            free[plan.visits[earlier, SIZE]] = earlier
        child = tree.next_sibling[child]


@helper
def _plan_visit(tree: BucketTree, probes: Probes, plan: Plan, visit: int, wanted: int) -> None:
    """Fills in SEEN, IS_TOP, REACH and PRODUCTS, if the tree has `wanted` of the bits."""
    row = plan.visits[visit]
    v, q = row[BUCKET], row[PROBE]
    kind = probes.kinds[q]
    last = last_bin(probes, q)
    seen = 0
    reach = 0
    row[PRODUCTS] = 1
    child = tree.first_child[v]
    while child != NONE:
        earlier = visit_before(plan, visit, child)
        if earlier != NONE:
            more = plan.visits[earlier, REACH]
            row[PRODUCTS] += bins_within(more, kind) * (1 + bins_within(reach, kind))
            reach = widened(reach, more, kind, last)
            seen += plan.visits[earlier, SEEN]
        child = tree.next_sibling[child]
    own = literal_of(plan, probes, q, v)
    if own != NONE:
        reach = widened(reach, probes.steps[own], kind, last)
        seen += 1
    row[SEEN] = seen
    row[REACH] = reach
    for bit in tree.scopes[tree.scope_starts[v] : tree.scope_starts[v + 1]]:
        later = literal_of(plan, probes, q, bit)
        if later != NONE:
            reach = widened(reach, probes.steps[later], kind, last)
            seen += 1
    row[IS_TOP] = seen == wanted
    if row[IS_TOP]:
        row[REACH] = reach


@helper
def _take_next(pending: Array, start: int) -> int:
    """Removes the lowest member of a set in words, which is no lower than `start`."""
    word = start >> 6
    while not pending[word]:
        word += 1
    member = 64 * word + lowest(pending[word])
    pending[word] ^= single(member)
    return member


@Kernel
def plan_probes(
    tree: BucketTree,
    roots: Array,
    costs: Array,
    probes: Probes,
    first: int,
    last: int,
    stride: int,
    plan: Plan,
    wanted: Array,
    pending: Array,
    free: Array,
) -> int:
    """Plans a batch of the probes in `range(first, last, stride)`. Returns the first that was left out.

    tree: in.
    roots, costs: (n,) in, each bucket's root and loop steps.
    probes: in, with the buckets' numbers for their bits.
    plan: out.
    wanted: (n,) scratch, the probe's bits in the tree of each root.
    pending: (n / 64 + 1,) scratch, all 0: the set of buckets to visit.
    free: (64,) scratch, the first visit of each SIZE whose room is free.
    """
    visit = 0
    plan.totals[:] = 0
    q = first
    while q < last and visit < BATCH:
        bits = probes.bits[probes.starts[q] : probes.starts[q + 1]]
        note_literals(plan, probes, q)
        v = len(roots)
        for bit in bits:
            wanted[roots[bit]] = 0
            pending[bit >> 6] |= single(bit)
            v = min(v, bit)
        for bit in bits:
            wanted[roots[bit]] += 1
        free[:] = NONE
        end = 0
        unseen = len(bits)
        while unseen:
            v = _take_next(pending, v)
            scope = tree.scopes[tree.scope_starts[v] : tree.scope_starts[v + 1]]
            plan.visits[visit, BUCKET] = v
            plan.visits[visit, PROBE] = q
            plan.last_visits[v] = visit
            _plan_visit(tree, probes, plan, visit, wanted[roots[v]])
            products = plan.visits[visit, PRODUCTS]
            bins = bins_within(plan.visits[visit, REACH], probes.kinds[q])
            plan.costs[visit] = VISIT_STEPS + costs[v]
            plan.costs[visit] += products * PRODUCT_STEPS * ((2 << len(scope)) + ROW_STEPS)
            if plan.visits[visit, IS_TOP]:
                plan.costs[visit] += bins * (last_bin(probes, q) + 1.0) * (unseen < len(bits))
                unseen -= wanted[roots[v]]
                for bit in scope:
                    pending[bit >> 6] &= ~single(bit)
            else:
                pending[tree.parents[v] >> 6] |= single(tree.parents[v])
                end = _allocate(plan, visit, bins << len(scope), free, end)
            _release_children(tree, plan, visit, free)
            plan.totals[STEPS] += plan.costs[visit]
            visit += 1
        plan.totals[ROOM] = max(plan.totals[ROOM], end)
        q += stride
    plan.totals[VISITS] = visit
    return q
