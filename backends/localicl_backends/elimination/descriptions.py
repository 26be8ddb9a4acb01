"""Whole descriptions from a bucket tree: drawn at random, or the heaviest."""

from __future__ import annotations

from functools import partial

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import IN_MAXIMA
from localicl.runtime.limits import reserve
from localicl.runtime.threads import spread
from localicl_backends.elimination.kernels.descent import descend, draw
from localicl_backends.elimination.kernels.tree import Messages, Piece
from localicl_backends.elimination.layout import (
    INPUT_PACE,
    INPUT_STEPS,
    MAX_CELLS,
    ROW_BITS,
    Layout,
)
from localicl_backends.elimination.messages import segments_downward, sent_up
from localicl_backends.shared.ranking import heaviest

#: Draws are shared between two threads once each would have this many.
FEWEST_LANES = 32
#: The loop steps that each input takes for each draw.
DRAW_STEPS = 2


def drawn(layout: Layout, messages: Messages, count: int, rng: np.random.Generator) -> Array:
    """A (count, n) array. It is made one segment at a time, whose messages are sent again if overlaid.

    How the random numbers are dealt out depends on neither the memory nor the cores.
    """
    n = len(layout.ranks)
    reserve(n * count, "this many draws")
    draws = np.empty((n, count), np.uint8)
    if not count:
        return draws.T
    lanes = min(1 << ROW_BITS, max(MAX_CELLS // (layout.most_inputs + 1), 1))
    groups = max(-(-count // lanes), min(count // FEWEST_LANES, 2))
    starts = [count * group // groups for group in range(groups + 1)]
    tasks = list(zip(starts, starts[1:], rng.spawn(groups)))
    steps = DRAW_STEPS * count + INPUT_STEPS * groups
    pace = INPUT_PACE * INPUT_STEPS * groups / steps

    def draw_group(piece: Piece, task: tuple[int, int, np.random.Generator]) -> None:
        first, last, own_rng = task
        chances = own_rng.random((piece.last - piece.first, last - first))
        scratch = layout.scratch(0, lanes=last - first)
        draw(
            layout.tree,
            piece,
            messages,
            layout.order,
            chances,
            draws,
            first,
            scratch,
            work=piece.work,
            pace=pace,
        )

    for first, last in segments_downward(layout, messages, "sampling"):
        work = float(layout.inputs[first:last].sum() + last - first) * steps
        spread("", partial(draw_group, Piece(first, last, work / groups)), tasks, work)
    return draws.T


def most_probable(layout: Layout, count: int) -> Array:
    n = len(layout.ranks)
    messages = sent_up(layout, IN_MAXIMA, layout.apart)
    scratch = layout.scratch(0)
    work = descent_work(layout)

    def descent(is_detour: Array) -> tuple[Array, Array]:
        bits = np.empty(n, np.uint8)
        regrets = np.empty(n)
        descend(layout.tree, messages, is_detour, bits, regrets, scratch, work=work, pace=INPUT_PACE)
        return bits[layout.ranks], regrets

    return heaviest(count, n, n, descent)


def descent_work(layout: Layout) -> float:
    """The loop steps of making one description."""
    return INPUT_STEPS * float(layout.inputs.sum() + len(layout.ranks))
