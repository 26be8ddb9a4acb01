"""The exact total of a long, narrow tree in nearly linear time, by a product of transfer matrices.

A pass for each prime takes time in the square of the length, as the total's digits grow with it. So the tree
is cut into blocks. Each block is given a copy of the bits by which the cuts under it enter, and never sums
those copies out. Its last message is then a matrix of short integers, from the messages that enter to the one
that leaves, and a few primes give all of these at once. FLINT multiplies them in a balanced tree.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from localicl.arrays import Array, positions, select, starts_of
from localicl.engine.arithmetic import integers, passes
from localicl.engine.arithmetic.remainders import PRIME_BITS
from localicl.engine.session import Precision
from localicl.model.functions import XOR, Functions
from localicl.numbers import product
from localicl.runtime.limits import available, checkpoint, reserve
from localicl_backends.elimination.building import homes_of, lay_out, layout_bytes
from localicl_backends.elimination.kernels.tree import HARD, MAX_WIDTH, NONE, cut
from localicl_backends.elimination.layout import Layout
from localicl_backends.elimination.messages import entry_bits, sent_up, sent_up_safely, taken_bits
from localicl_backends.shared.timings import SECONDS

#: The values that are tried for the buckets that a block has for each bit of the cut above it.
SPACINGS = (8, 16, 32, 128, 512, 2048)
#: The bytes that an entry of a matrix takes besides its digits, which are held about this many times over.
ENTRY_BYTES = 120
COPIES = 6
#: The blocks have a layout of their own, and their passes take about as much memory again.
COPIED_LAYOUTS = 2
#: A product of matrices is made in strips of at most so many products of 64-bit words.
STRIP_WORDS = 2e7


@dataclass(frozen=True, eq=False)
class Blocks:
    """A way to cut a tree, with the seconds of its passes, which can share the cores, and of the rest."""

    is_cut: Array
    pass_seconds: float
    other_seconds: float
    memory: float

    def seconds(self, cores: int) -> float:
        return self.pass_seconds / cores + self.other_seconds


def best_blocks(layout: Layout, bits: float) -> Blocks | None:
    """For a total of so many bits. None if the tree is too short to be cut, or too wide for the memory."""
    options = [blocks for spacing in SPACINGS if (blocks := _blocks(layout, bits, spacing))]
    fitting = [blocks for blocks in options if blocks.memory <= available()]
    return min(fitting, key=lambda blocks: blocks.seconds(1), default=None)


def _blocks(layout: Layout, bits: float, spacing: int) -> Blocks | None:
    checkpoint()
    n = len(layout.ranks)
    widths = layout.widths
    parents = layout.tree.parents
    is_cut = np.empty(n, bool)
    counts = np.zeros((3, n), np.int64)
    cut(parents, widths, spacing, is_cut, counts, work=6 * n)
    sizes, _, open_bits = counts
    if not is_cut.any() or (widths + open_bits).max() > MAX_WIDTH:
        return None
    block_bits = sizes * (bits / n)
    work = layout.work + float(layout.row_costs @ (np.exp2(open_bits) - 1))
    is_top = is_cut | (parents == NONE)
    entries = np.exp2((widths + open_bits)[is_top])
    residues = float(entries @ (block_bits[is_top] / PRIME_BITS + 2))
    levels = math.log2(np.count_nonzero(is_cut) + 1)
    words = levels * float(entries**1.5 @ (block_bits[is_top] / 64 + 1))
    entry_bytes = ENTRY_BYTES + COPIES * block_bits[is_top] / 8
    return Blocks(
        is_cut,
        pass_seconds=(passes(block_bits.max()) + 1) * work * SECONDS["elimination.step"],
        other_seconds=SECONDS["transfer"]
        + len(layout.tree.bits) * SECONDS["elimination.literal"]
        + residues * SECONDS["transfer.residue"]
        + words * SECONDS["transfer.word"],
        memory=COPIED_LAYOUTS * layout_bytes(layout.terms) + float(entries @ entry_bytes),
    )


def total_by_blocks(layout: Layout, blocks: Blocks) -> int:
    from flint import fmpz_mat

    reserve(blocks.memory, "the exact count")
    opened = _opened(layout, blocks.is_cut)
    tops = np.flatnonzero(opened.tree.parents == NONE)
    starts = starts_of(1 << opened.widths[tops])
    entries = _exact_entries(opened, tops, starts).tolist()

    # For each block, the chains of matrices whose products enter it, in the order of the cuts.
    entering: dict[int, list[list[Any]]] = {}
    totals = []
    for top, first, last in zip(tops.tolist(), starts.tolist(), starts[1:].tolist()):
        checkpoint("multiplying")
        rows = 1 << int(layout.widths[top])
        if last - first == 1:
            totals.append(entries[first])
            continue
        chain = _joined(entering.pop(top, []))
        chain.append(fmpz_mat(rows, (last - first) // rows, entries[first:last]))
        if blocks.is_cut[top]:
            entering.setdefault(int(opened.roots[layout.tree.parents[top]]), []).append(chain)
        else:
            totals.append(int(_product(chain)[0, 0]))
    return product(totals)


def _opened(layout: Layout, is_cut: Array) -> Layout:
    """In place of each cut message, its parent gets functions that tie each bit of its scope to a copy.

    The copies come after all other bits, so they take the lowest places: those of earlier cuts first.
    """
    tree = layout.tree
    terms = layout.terms
    n = len(layout.ranks)
    cuts = np.flatnonzero(is_cut)
    originals = layout.order[tree.scopes[select(tree.scope_starts, cuts)[1]]]
    copies = n + np.arange(len(originals))[::-1]
    literals = np.column_stack([originals, copies]).ravel() + 1
    ties = Functions.build(XOR, 2 * np.arange(len(copies) + 1), literals, goals=0)
    homes = np.append(tree.parents[cuts].repeat(layout.widths[cuts]), homes_of(terms, layout.ranks))
    terms = terms._replace(
        functions=Functions.join([terms.functions, ties]),
        rows=np.append(len(terms.functions) + np.arange(len(ties)), terms.rows),
        pairs=np.append(np.full(len(ties), HARD, np.int32), terms.pairs),
    )
    opened = lay_out(terms, np.append(layout.ranks, copies[::-1]), homes, is_cut)
    assert opened is not None
    return opened


def _exact_entries(opened: Layout, tops: Array, starts: Array) -> Array:
    """The messages of these buckets, end to end. A pass in floats tells how many primes each needs."""
    sizes = np.diff(starts)
    addresses = opened.overlaid.starts[tops].repeat(sizes) + positions(starts)
    floats = sent_up_safely(opened, opened.overlaid)
    bits = taken_bits(opened, floats)[tops].repeat(sizes) + entry_bits(floats, addresses)
    memory = floats.pool.nbytes
    del floats
    return integers(
        lambda arithmetic: sent_up(opened, arithmetic, opened.overlaid).pool[addresses],
        bits,
        Precision.EXACT,
        opened.work,
        memory,
    )


def _joined(chains: list[list[Any]]) -> list[Any]:
    """One chain for all that enters a block. Several messages become their Kronecker product."""
    from flint import fmpz_mat

    if len(chains) < 2:
        return chains[0] if chains else []
    entries = [1]
    for chain in chains:
        message = _product(chain).entries()
        entries = [high * low for high in message for low in entries]
    return [fmpz_mat(len(entries), 1, entries)]


def _product(chain: list[Any]) -> Any:
    """Of matrices that apply from the first to the last. It is split at the narrowest cut near its middle."""
    if len(chain) == 1:
        return chain[0]
    margin = max(len(chain) // 4, 1)
    middle = min(
        range(margin, len(chain) - margin + 1),
        key=lambda at: (chain[at].ncols(), abs(2 * at - len(chain))),
    )
    return _times(_product(chain[middle:]), _product(chain[:middle]))


def _times(left: Any, right: Any) -> Any:
    """FLINT cannot be interrupted, so a long product is made a few rows at a time."""
    from flint import fmpz_mat

    checkpoint("multiplying")
    rows = left.nrows()
    inner = left.ncols()
    columns = right.ncols()
    diagonal = (left[i % rows, i] for i in range(inner))
    words = inner * columns * (max(entry.bit_length() for entry in diagonal) / 64 + 1)
    height = max(int(STRIP_WORDS / words), 1)
    if height >= rows:
        return left * right
    table = left.tolist()
    strips = []
    for first in range(0, rows, height):
        checkpoint("multiplying")
        strips += (fmpz_mat(table[first : first + height]) * right).tolist()
    return fmpz_mat(strips)
