"""Loops over *affine forms*: rows of words, with a constant and then the coefficients."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.gf2 import add_row
from localicl.compile.probes import Probes, merged
from localicl.model.functions import XOR
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.words import lowest, ones


@helper
def _sum_literals(out: Array, forms: Array, p: Probes, first: int, last: int) -> None:
    out[:] = 0
    for j in range(first, last):
        add_row(out, forms[p.bits[j]])
        out[0] ^= 1 - p.signs[j]


@Kernel
def parity_forms(forms: Array, p: Probes, first: int, out: Array) -> None:
    """The form of the parity of each probe's literals.

    forms  (n, words)    in   The form of each bit.
    out    (any, words)  out  For the probes from `first`.
    """
    for i in range(len(out)):
        _sum_literals(out[i], forms, p, p.starts[first + i], p.starts[first + i + 1])


class Basis(NamedTuple):
    """Scratch for independent forms that span the literals of one probe."""

    #: (width + 1, words), and for each a word and the mask of a place in it that later ones lack.
    vectors: Array
    pivot_words: Array
    pivot_masks: Array
    #: (width,): each literal is the sum of a set of the vectors and a constant.
    sets: Array
    constants: Array

    @staticmethod
    def of(width: int, words: int) -> Basis:
        return Basis(np.empty((width + 1, words), np.int64), *np.empty((4, width), np.int64))


@helper
def _express(basis: Basis, rank: int, literal: int) -> int:
    """Writes the form at `vectors[rank]` in terms of the basis, which it may join. Returns the rank."""
    form = basis.vectors[rank]
    basis.sets[literal] = 0
    for vector in range(rank):
        if form[basis.pivot_words[vector]] & basis.pivot_masks[vector]:
            add_row(form, basis.vectors[vector])
            basis.sets[literal] |= 1 << vector
    for word in range(1, len(form)):
        if form[word]:
            basis.pivot_words[rank] = word
            basis.pivot_masks[rank] = form[word] & -form[word]
            basis.sets[literal] |= 1 << rank
            basis.constants[literal] = 0
            return rank + 1
    basis.constants[literal] = form[0]
    return rank


@Kernel
def share_bins(forms: Array, p: Probes, first: int, last: int, bins: Array, basis: Basis) -> None:
    """The share of the solutions in each bin of the probes from `first` to `last`.

    It finds a basis for a probe's literals, and visits each of its points. An XOR is taken as one literal.

    forms  (n, words)   in          The form of each bit.
    bins   (all bins,)  in and out  0 at first.
    """
    for probe in range(first, last):
        start = p.starts[probe]
        end = p.starts[probe + 1]
        is_xor = p.kinds[probe] == XOR
        literals = 1 if is_xor else end - start
        rank = 0
        for literal in range(literals):
            _sum_literals(
                basis.vectors[rank], forms, p, start + literal, end if is_xor else start + literal + 1
            )
            rank = _express(basis, rank, literal)
        own = bins[p.offsets[probe] : p.offsets[probe + 1]]
        for point in range(1 << rank):
            tally = 0
            for literal in range(literals):
                if (ones(basis.sets[literal] & point) + basis.constants[literal]) & 1:
                    tally += 1 if is_xor else p.steps[start + literal]
            own[merged(tally, p.kinds[probe], len(own) - 1)] += 1 / (1 << rank)


class Fields(NamedTuple):
    """How a form over the errors gives a code in each layer (see `shared.layers`).

    Each error under `masks[i]` of word `words[i]` adds `strides[i]`. A layer's fields begin at `starts`.
    """

    words: Array
    masks: Array
    strides: Array
    starts: Array


@helper
def _go_to(form: Array, checks: Array, step: int, first: int) -> None:
    """Adds to the form the checks of this step of a Gray code. A walk that starts at `first` takes all."""
    changed = step & -step if step > first else step ^ step >> 1
    while changed:
        add_row(form, checks[lowest(changed)])
        changed &= changed - 1


@helper
def _code(form: Array, fields: Fields, layer: int) -> int:
    code = 0
    for i in range(fields.starts[layer], fields.starts[layer + 1]):
        code += fields.strides[i] * ones(form[fields.words[i]] & fields.masks[i])
    return code


@Kernel
def count_codes(checks: Array, form: Array, fields: Fields, first: int, last: int, counts: Array) -> None:
    """Counts the sums of the form and some checks by their code in a single layer, with their signs.

    checks  (checks, words)  in
    form    (words,)         scratch     At first, the form.
    counts  (codes,)         in and out  For the sets of checks from `first` to `last` of a Gray code.
    """
    for step in range(first, last):
        _go_to(form, checks, step, first)
        counts[_code(form, fields, 0)] += 1 - 2 * form[0]


@Kernel
def list_codes(checks: Array, form: Array, fields: Fields, first: int, codes: Array, signs: Array) -> None:
    """The same sums one by one, for any number of layers.

    codes  (layers, any)  out
    signs  (any,)         out
    """
    for i in range(len(signs)):
        _go_to(form, checks, first + i, first)
        signs[i] = 1 - 2 * form[0]
        for layer in range(len(codes)):
            codes[layer, i] = _code(form, fields, layer)
