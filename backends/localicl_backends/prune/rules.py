"""A formula as the search reads it: rules, each with a price for breaking it.

A description weighs `scale` times 2 to the power of minus its price, which is the sum of the prices of its
bits' values and of the rules that it breaks. A price is held as two integers, a coarse part and a fine
remainder, so that sums of prices are exact however many there are.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, distinct
from localicl.compile.formula import Formula
from localicl.model.functions import TABLE, THRESHOLD, XOR, Functions
from localicl.model.prior import Weights
from localicl.numbers import DECIMALS, Factored, rounded
from localicl.runtime.blocks import make_room
from localicl.runtime.limits import checkpoint, reserve

#: The units of a price's two parts, in bits.
COARSE, FINE = 2.0**-24, 2.0**-64
#: The coarse price of a hard rule.
FORBIDDEN = 1 << 62
#: The columns of `Rules.rows`.
RULE, WIDTH, SLACK, KIND = range(4)

_LN_2 = DECIMALS.ln(2)


class Rules(NamedTuple):
    """A threshold holds if at most `slack` of its literals fail, and an XOR if their number has that parity.

    A *state* is twice a bit plus a value of that bit.
    """

    #: (rules, 4): each rule's index, width, slack and kind.
    rows: Array
    #: Rule after rule, the state in which each literal fails.
    failures: Array
    #: (rules, 2)
    prices: Array
    #: (states, 2): minus the logarithm of each state's prior probability.
    priors: Array


def scale_of(formula: Formula) -> Factored:
    return formula.weights.total * formula.penalties.largest


@lru_cache(maxsize=1 << 12)
def _price(weight: int, whole: int) -> tuple[int, int]:
    """Of a share `weight / whole`, rounded down."""
    checkpoint()
    bits = DECIMALS.divide(DECIMALS.ln(DECIMALS.divide(rounded(whole), rounded(weight))), _LN_2)
    return divmod(int(DECIMALS.multiply(bits, int(1 / FINE))), int(COARSE / FINE))


def prices_of(weights: Weights, whole: Callable[[tuple[int, int]], int]) -> Array:
    """(items, 2, 2): the price of each item's two values, as shares of the `whole` of its pair."""
    table = np.zeros((len(weights.pairs), 2, 2), np.int64)
    for used in distinct(weights.index).tolist():
        pair = weights.pairs[used]
        table[used] = [_price(weight, whole(pair)) for weight in pair]
    prices: Array = table[weights.index]
    return prices


def in_bits(prices: Array) -> Array:
    bits: Array = prices[..., 0] * COARSE + prices[..., 1] * FINE
    return bits


def priced(formula: Formula) -> tuple[Functions, Array]:
    """The functions, each turned so that 1 is its cheaper value, and the (functions, 2) prices of 0."""
    prices = prices_of(formula.penalties, max)
    is_turned = prices[:, 1].sum(axis=1) > 0
    soft = formula.soft.agreeing(~is_turned) if is_turned.any() else formula.soft
    forbidden = np.tile(np.array([FORBIDDEN, 0]), (len(formula.hard), 1))
    return Functions.join([formula.hard, soft]), np.concatenate([forbidden, prices.sum(axis=1)])


def rules_of(formula: Formula) -> Rules:
    functions, prices = priced(formula)
    is_table = functions.kinds == TABLE
    batches = [(functions.take(~is_table), np.flatnonzero(~is_table))]
    for width in distinct(functions.widths[is_table]).tolist():
        tables = np.flatnonzero(is_table & (functions.widths == width))
        clauses, owners = _clauses(functions.take(tables), width)
        batches.append((clauses, tables[owners]))
    rules = Functions.join(batch for batch, _ in batches)

    make_room(20 * len(rules.literals) + 64 * len(rules), "the rules for pruning")
    slacks = rules.widths - rules.zeros
    is_odd = rules.values[rules.offsets[:-1]] == 0
    slacks = np.where(rules.kinds == XOR, (rules.widths - is_odd) & 1, slacks)
    return Rules(
        np.stack([np.arange(len(rules)), rules.widths, slacks, rules.kinds], axis=1).astype(np.int32),
        (2 * rules.bits + (rules.literals < 0)).astype(np.uint32),
        prices[np.concatenate([owners for _, owners in batches])],
        prices_of(formula.weights, sum).reshape(-1, 2),
    )


def _clauses(tables: Functions, width: int) -> tuple[Functions, Array]:
    """Clauses of which one fails where a table is 0 and none where it is 1, and the table of each.

    They rule out the paths to 0 of a decision tree that reads the last literal first.
    """
    reserve(32.0 * width * len(tables.values), "the tables as clauses")
    literals = tables.literals.reshape(len(tables), width)
    is_zero = (tables.values == 0).reshape(len(tables), -1)
    batches, owners = [], []
    for unread in range(width + 1):
        checkpoint()
        is_merged = is_zero[:, ::2] & is_zero[:, 1::2] if unread < width else np.zeros((len(tables), 1), bool)
        owner, path = (is_zero & ~is_merged.repeat(2, axis=1)[:, : is_zero.shape[1]]).nonzero()
        is_true = path[:, None] >> np.arange(width - unread) & 1
        own = literals[owner, unread:] * (1 - 2 * is_true)
        batches.append(Functions.build(THRESHOLD, np.arange(len(owner) + 1) * (width - unread), own.ravel()))
        owners.append(owner)
        is_zero = is_merged
    return Functions.join(batches), np.concatenate(owners)
