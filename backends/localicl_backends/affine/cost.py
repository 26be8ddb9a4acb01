"""What linear algebra will take."""

from __future__ import annotations

from localicl.compile.gf2 import SIGNATURE_BITS, gauss_delay, gauss_steps
from localicl.model.functions import XOR, Functions
from localicl_backends.shared.layers import Layers
from localicl_backends.shared.timings import SECONDS

#: The bytes for each bit beside its form and its row, and those for each literal.
BIT_BYTES = 60
LITERAL_BYTES = 16
#: The steps for each literal of a query, and for each literal at each value of its bits.
LITERAL_STEPS = 10
POINT_STEPS = 3
#: The steps that a set of checks takes for each word and field of its form.
WALK_STEPS = 0.3
#: Multiplying two long integers takes as long as weighing so many counts.
PRODUCT_CELLS = 3


def gauss_seconds(xors: Functions, is_repeatable: bool = False) -> float:
    """A repeatable estimate does not depend on whether there is machine code."""
    steps = gauss_steps(xors)
    seconds = SECONDS["gauss"] + SECONDS["gauss.row"] * len(xors) + SECONDS["gauss.step"] * steps
    return seconds if is_repeatable else seconds + gauss_delay(steps)


def gauss_memory(xors: Functions, n: int) -> float:
    """The rows are taken to be as long as the elimination's steps suggest, and no longer than n bits."""
    rows = min(len(xors), n)
    pool = min(rows * n / 8, gauss_steps(xors))
    return n * (BIT_BYTES + SIGNATURE_BITS / 4) + LITERAL_BYTES * len(xors.bits) + pool


def query_seconds(queries: Functions) -> float:
    """A query that is not an XOR visits each value of its bits."""
    widths = queries.widths[queries.kinds != XOR]
    return float(
        SECONDS["affine.literal"] * len(queries.bits) + SECONDS["affine.step"] * (widths << widths).sum()
    )


def walk_seconds(layers: Layers, checks: int) -> float:
    """For one signed sum over all sets of the checks, on one core."""
    words = len(layers.functions) / 64 + 1
    each = WALK_STEPS * (words + sum(map(len, layers.kinds))) * SECONDS["affine.step"]
    if not layers.is_single:
        each += PRODUCT_CELLS * len(layers) * SECONDS["census.cell"]
    return 2.0**checks * each


def weighing_seconds(layers: Layers, checks: int) -> float:
    """For turning the counts of such a sum into an integer."""
    words = len(layers.functions) / 64 + 1
    return SECONDS["affine.sum"] + min(sum(layers.sizes), 2.0**checks) * words * SECONDS["census.cell"]
