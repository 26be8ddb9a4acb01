"""The steps of a contraction, each made in the cheaper of two ways."""

from __future__ import annotations

from localicl.arrays import Array
from localicl.engine.arithmetic import FLOATS
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.words import single
from localicl_backends.contraction.kernels.matrices import ALL, multiply_matrices
from localicl_backends.contraction.kernels.tensors import (
    KEPT,
    LARGE,
    SMALL,
    Loop,
    Tensors,
    append_leg,
    stream,
    take_legs,
)
from localicl_backends.contraction.kernels.trees import costs_of
from localicl_backends.shared.semiring import is_logarithmic, zero_of
from localicl_backends.shared.underflow import FLOAT_RANGE, LOG_ROUNDINGS, rescale


@helper
def _give_roles(t: Tensors, small: int, large: int, keep: Array, s: Loop) -> tuple[int, int, bool]:
    """Returns how many bits there are, how many are kept, and whether both tensors have all the others."""
    union = kept = 0
    for source, role in ((small, SMALL), (large, LARGE)):
        for bit in t.bits[source, : t.ranks[source]]:
            is_kept = keep[bit >> 6] & single(bit) != 0
            if not s.roles[bit]:
                union += 1
                kept += is_kept
            s.roles[bit] |= role | (KEPT if is_kept else 0)
    is_paired = True
    for source in (small, large):
        for bit in t.bits[source, : t.ranks[source]]:
            is_paired &= s.roles[bit] != SMALL and s.roles[bit] != LARGE
    return union, kept, is_paired


@helper
def _multiply_entries(t: Tensors, out: int, small: int, large: int, s: Loop) -> None:
    """The result keeps the larger tensor's order of legs."""
    for bit in t.bits[large, : t.ranks[large]]:
        if s.roles[bit] & KEPT:
            append_leg(t, out, bit, 1 << t.ranks[out])
    take_legs(t, out, small, SMALL | KEPT, 0, ALL, s)
    t.pool[t.bases[out] : t.bases[out] + (1 << t.ranks[out])] = zero_of(t.arithmetic)
    stream(t, out, large, small, s)


@Kernel
def contract(t: Tensors, first: int, pairs: Array, keeps: Array, s: Loop) -> int:
    """Makes tensor `first + i` as the product of `pairs[i]`, summed over the bits that are not in `keeps[i]`.

    Returns False instead if floats could underflow.

    t: in for earlier tensors, and out for these, whose bases are given and whose ranks are 0.
    pairs: (steps, 2) in.
    keeps: (steps, words) in.
    s: scratch.
    """
    for step in range(len(pairs)):
        out = first + step
        small, large = pairs[step, 0], pairs[step, 1]
        if t.ranks[small] > t.ranks[large]:
            small, large = large, small
        spread = t.spreads[small] + t.spreads[large]
        if t.arithmetic.kind == FLOATS and spread > FLOAT_RANGE:
            return False
        union, kept, is_paired = _give_roles(t, small, large, keeps[step], s)
        direct, matrix = costs_of(union, t.ranks[small], t.ranks[large], kept)
        roundings = float(1 << (union - kept))
        if is_paired and matrix < direct and not is_logarithmic(t.arithmetic):
            multiply_matrices(t, out, small, large, s)
        else:
            _multiply_entries(t, out, small, large, s)
        for source in (small, large):
            for bit in t.bits[source, : t.ranks[source]]:
                s.roles[bit] = 0
        exponent, t.spreads[out] = rescale(t.pool[t.bases[out] : t.bases[out] + (1 << kept)], t.arithmetic)
        t.exponents[out] = exponent + t.exponents[small] + t.exponents[large]
        if is_logarithmic(t.arithmetic):
            roundings = (roundings + 1) * LOG_ROUNDINGS * (1 + spread + union)
        t.roundings[out] = roundings + t.roundings[small] + t.roundings[large]
    return True
