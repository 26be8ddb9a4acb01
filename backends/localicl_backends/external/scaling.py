"""Weighted counts from a solver that works in doubles, which overflow and vanish in silence.

The weights are scaled by powers of two, so that the count comes out within a double's range. Its size is
not known beforehand, so after a miss it is found by bisection.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

from localicl.compile.cnf import Cnf
from localicl.numbers import Factored, Rounded

Pair = tuple[int, int]
FloatWeights = dict[int, tuple[float, float]]

#: A count is trusted if it is within about this many bits of 1.
RANGE_BITS = 960
#: A double from here to there has lost digits to underflow. Anything smaller never was a double.
UNDERFLOWING = (Decimal("1e-330"), Decimal(2.0**-RANGE_BITS))
#: No weight is smaller than 2 to minus this power. Copies of its variable carry the rest of it.
LEAST_WEIGHT_BITS = 500
MAX_COPIES = 20_000


def rescaled_count(
    cnf: Cnf,
    count: Callable[[Cnf, FloatWeights], Rounded],
    divisor: Callable[[Pair], int],
    boost: int = 0,
    is_signed: bool = False,
    is_faithful: bool = False,
) -> int | Rounded | None:
    """The weighted count, or None if no scaling brings it within range.

    `count` gets each pair of weights over its `divisor`, which is at least the larger of them, and times
    a power of two. The first try aims at 2**boost times the count with each pair summing to 1.
    With `is_signed`, `count` negates some weights, so that the terms may cancel.
    With `is_faithful`, it gives 0 only where that is the nearest double, which can spare a SAT call.
    """
    copies = sum(_copies(pair) for pair in cnf.weights.values())
    if copies > MAX_COPIES:
        return None
    divisors = Factored(tuple((divisor(pair), 1) for pair in cnf.weights.values()))
    sums = Factored(tuple((sum(pair), 1) for pair in cnf.weights.values()))
    divided, weights = _divided(cnf, divisor)
    # These are base-2 logarithms of the count with the divided weights.
    natural = sums.log2() - divisors.log2()
    low = -divisors.log2() - 1 if is_signed else -math.inf  # No integer lies between 0 and 1.
    high = natural + len(cnf.counted) - len(cnf.weights)
    guess = natural - boost
    while low <= high:
        shift = -round(guess)
        result = count(divided, _shifted(divided, weights, shift))
        if not result.value.is_finite():
            low = max(low, guess + RANGE_BITS)
        elif not result.value or UNDERFLOWING[0] < result.value.copy_abs() < UNDERFLOWING[1]:
            high = min(high, guess - RANGE_BITS)
        else:
            return result * Rounded((divisors * Factored(((2, -shift),))).rounded())
        if low == -math.inf:
            if is_faithful and not result.value and high < _log_least_weight(weights):
                return 0
            low = _log_weight_of_a_model(divided, weights) - 1
            if low == -math.inf:
                return 0
        guess = (low + high) / 2
    return 0 if is_signed else None


def is_a_double(weight: int) -> bool:
    """Whether dividing it by a power of two gives a double with nothing rounded off."""
    return (weight // (weight & -weight)).bit_length() <= sys.float_info.mant_dig


def with_double_weights(cnf: Cnf) -> Cnf:
    """A CNF of the same count in which every weight `is_a_double`.

    A longer weight is a sum of such terms. Each gets a variable, and the literal makes just one of them true.
    """
    width = sys.float_info.mant_dig
    mask = (1 << width) - 1
    n = cnf.n
    clauses = []
    weights = {}
    for variable, pair in cnf.weights.items():
        zero, one = (weight if is_a_double(weight) else 1 for weight in pair)
        weights[variable] = (zero, one)
        for literal, weight in zip((-variable, variable), pair):
            if is_a_double(weight):
                continue
            terms = [weight & (mask << place) for place in range(0, weight.bit_length(), width)]
            chosen = {fresh: (1, term) for fresh, term in enumerate(filter(None, terms), n + 1)}
            n += len(chosen)
            weights |= chosen
            clauses.append([-literal, *chosen])
            clauses += [[literal, -fresh] for fresh in chosen]
            clauses += [[-first, -second] for first, second in combinations(chosen, 2)]
    return replace(cnf.widened(n, clauses, range(cnf.n + 1, n + 1)), weights=weights)


def _copies(pair: Pair) -> int:
    return (max(pair).bit_length() - min(pair).bit_length()) // LEAST_WEIGHT_BITS


def _divided(cnf: Cnf, divisor: Callable[[Pair], int]) -> tuple[Cnf, FloatWeights]:
    """The CNF with any copies of variables, and the weights as floats of at most 1."""
    n = cnf.n
    clauses = []
    weights: FloatWeights = {}
    for variable, pair in cnf.weights.items():
        zero, one = pair
        step = (2.0**-LEAST_WEIGHT_BITS, 1.0) if zero < one else (1.0, 2.0**-LEAST_WEIGHT_BITS)
        for _ in range(_copies(pair)):
            n += 1
            clauses += [[variable, -n], [-variable, n]]
            weights[n] = step
        if zero < one:
            zero <<= LEAST_WEIGHT_BITS * _copies(pair)
        else:
            one <<= LEAST_WEIGHT_BITS * _copies(pair)
        weights[variable] = (zero / divisor(pair), one / divisor(pair))
    return replace(cnf.widened(n, clauses, range(cnf.n + 1, n + 1)), weights={}), weights


def _shifted(cnf: Cnf, weights: FloatWeights, shift: int) -> FloatWeights:
    """Weights that make the count 2**shift times as large. Each variable takes a like share of that."""
    # A count that is too large comes from the variables with no weights, so those are halved first.
    halved = [variable for variable in cnf.counted if variable not in weights][: max(-shift, 0)]
    each, extra = divmod(shift + len(halved), len(weights))
    shifted = dict.fromkeys(halved, (0.5, 0.5))
    for place, (variable, (zero, one)) in enumerate(weights.items()):
        bits = each + (place < extra)
        shifted[variable] = (math.ldexp(zero, bits), math.ldexp(one, bits))
    return shifted


def _log_least_weight(weights: FloatWeights) -> float:
    """No model weighs less."""
    return math.fsum(math.log2(min(pair)) for pair in weights.values())


def _log_weight_of_a_model(cnf: Cnf, weights: FloatWeights) -> float:
    """A lower bound on the count's logarithm, which is minus infinity only if the count is zero."""
    from localicl.engine.sat import models_of

    models = models_of(cnf, list(weights), 1)
    if not models:
        return -math.inf
    return math.fsum(math.log2(pair[value]) for pair, value in zip(weights.values(), models[0]))
