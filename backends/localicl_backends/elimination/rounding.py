"""Worst-case bounds on the rounding in floats.

Nothing is ever subtracted, so a result is off by at most the share that its worst term is. That is one unit
roundoff for each operation which the term goes through (Higham, "Accuracy and stability of numerical
algorithms", chapter 3).
"""

from __future__ import annotations

from localicl.arrays import Array
from localicl.engine.session import UNIT_ROUNDOFF
from localicl_backends.elimination.kernels.tree import Messages
from localicl_backends.elimination.layout import Layout
from localicl_backends.elimination.messages import bucket_spreads
from localicl_backends.shared.semiring import is_logarithmic
from localicl_backends.shared.underflow import LOG_ROUNDINGS

#: For turning the bins into shares, and the like.
FINAL_ROUNDINGS = 8
#: For making a bucket's shares, and for taking them into a product and a sum.
SHARE_ROUNDINGS = 4


def total_error(layout: Layout, messages: Messages) -> float:
    if is_logarithmic(messages.arithmetic):
        roundings = float((layout.factors + 1) @ _log_sizes(layout, messages, 0))
    else:
        # Each bucket has a sum and is a factor. Each weight other than 1 is rounded, and is a factor too.
        weighted = sum(count for (zero, one), count in layout.terms.weights.counts if zero != one)
        roundings = 2 * len(layout.ranks) + weighted + 2 * layout.soft_count
    return (roundings + FINAL_ROUNDINGS) * UNIT_ROUNDOFF


def tally_error(layout: Layout, messages: Messages, outside_spreads: Array | int, convolving: float) -> float:
    """A term of a marginal or a tally also goes through the sums down one path, and those of its top."""
    roundings = layout.longest_sum + convolving
    if not is_logarithmic(messages.arithmetic):
        return total_error(layout, messages) + roundings * UNIT_ROUNDOFF
    sizes = _log_sizes(layout, messages, outside_spreads)
    return float((layout.factors + 1) @ sizes + roundings * sizes.max(initial=0)) * UNIT_ROUNDOFF


def support_error(layout: Layout, messages: Messages, entries: int, convolving: float) -> float:
    """Along a term, the errors of the messages cancel between one share and the next.

    Each of the support's entries can add two terms to a sum of masses, and one to a bin.
    """
    roundings = SHARE_ROUNDINGS * len(layout.ranks) + 3 * entries + convolving
    return 2 * total_error(layout, messages) + roundings * UNIT_ROUNDOFF


def _log_sizes(layout: Layout, messages: Messages, outside_spreads: Array | int) -> Array:
    """The unit roundoffs that one operation on logarithms can cost in each bucket."""
    sizes: Array = LOG_ROUNDINGS * (1 + bucket_spreads(layout, messages) + outside_spreads)
    return sizes
