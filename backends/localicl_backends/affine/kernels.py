"""Loops over *affine forms*: rows of words, with a constant and then the coefficients."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.gf2 import add_row
from localicl.compile.probes import Probes, merged
from localicl.model.functions import XOR
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.words import lowest, ones


@helper
def _sum_literals(out: Array, forms: Array, probes: Probes, first: int, last: int) -> None:
    out[:] = 0
    for j in range(first, last):
        add_row(out, forms[probes.bits[j]])
        out[0] ^= 1 - probes.signs[j]


@Kernel
def parity_forms(forms: Array, probes: Probes, first: int, out: Array) -> None:
    """The form of the parity of each probe's literals.

    forms  (n, words)    in   The form of each bit.
    out    (any, words)  out  For the probes from `first`.
    """
    for i in range(len(out)):
        _sum_literals(out[i], forms, probes, probes.starts[first + i], probes.starts[first + i + 1])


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
    for known in range(rank):
        if form[basis.pivot_words[known]] & basis.pivot_masks[known]:
            add_row(form, basis.vectors[known])
            basis.sets[literal] |= 1 << known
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
def share_bins(forms: Array, probes: Probes, first: int, last: int, bins: Array, basis: Basis) -> None:
    """The share of the solutions in each bin of the probes from `first` to `last`.

    It finds a basis for a probe's literals, and visits each of its points. An XOR is taken as one literal.

    forms  (n, words)   in          The form of each bit.
    bins   (all bins,)  in and out  0 at first.
    """
    for probe in range(first, last):
        start = probes.starts[probe]
        end = probes.starts[probe + 1]
        is_xor = probes.kinds[probe] == XOR
        literals = 1 if is_xor else end - start
        rank = 0
        for literal in range(literals):
            _sum_literals(
                basis.vectors[rank], forms, probes, start + literal, end if is_xor else start + literal + 1
            )
            rank = _express(basis, rank, literal)
        own = bins[probes.offsets[probe] : probes.offsets[probe + 1]]
        for point in range(1 << rank):
            tally = 0
            for literal in range(literals):
                if (ones(basis.sets[literal] & point) + basis.constants[literal]) & 1:
                    tally += 1 if is_xor else probes.steps[start + literal]
            own[merged(tally, probes.kinds[probe], len(own) - 1)] += 1 / (1 << rank)


class Fields(NamedTuple):
    """How a form over the errors gives a code in each layer (see `shared.layers`).

    Each error under `masks[i]` of word `words[i]` adds `strides[i]`. A layer's fields begin at `starts`.
    """

    words: Array
    masks: Array
    strides: Array
    starts: Array


class Walk(NamedTuple):
    """Each step takes a set of the `checks`, in a Gray code, together with each column of `row`."""

    #: (words, any): all sums of some other checks.
    row: Array
    #: (any, words)
    checks: Array
    fields: Fields


@helper
def go_to(walk: Walk, form: Array, step: int, first: int) -> None:
    """Adds to the form the check that changes at this step or, at the `first`, all that the step takes."""
    changed = step & -step if step > first else step ^ step >> 1
    while changed:
        add_row(form, walk.checks[lowest(changed)])
        changed &= changed - 1


def _add_field_whole(codes: Array, words: Array, word: int, mask: int, stride: int) -> None:
    codes += np.bitwise_count(((words ^ word) & mask).view(np.uint64)) * np.int64(stride)


@vector(_add_field_whole)
def _add_field(codes: Array, words: Array, word: int, mask: int, stride: int) -> None:
    for i in range(len(codes)):
        codes[i] += ones((words[i] ^ word) & mask) * np.uint32(stride)


@helper
def find_codes(walk: Walk, form: Array, layer: int, codes: Array) -> None:
    """Sets `codes` to those, in one layer, of the form plus each column of the row."""
    fields = walk.fields
    codes[:] = 0
    for i in range(fields.starts[layer], fields.starts[layer + 1]):
        _add_field(
            codes, walk.row[fields.words[i]], form[fields.words[i]], fields.masks[i], fields.strides[i]
        )


@vector(lambda counts, constants, constant, codes: np.add.at(counts, (constants ^ constant, codes), 1))
def _count(counts: Array, constants: Array, constant: int, codes: Array) -> None:
    for i in range(len(codes)):
        counts[np.uint32(constants[i] ^ constant), np.uint32(codes[i])] += 1


@Kernel
def count_codes(walk: Walk, form: Array, first: int, last: int, counts: Array, codes: Array) -> None:
    """Counts the forms that the steps from `first` to `last` reach, by constant and by code in one layer.

    form    (words,)    scratch     At first, the form that the checks are added to.
    counts  (2, codes)  in and out
    codes   (columns,)  scratch
    """
    for step in range(first, last):
        go_to(walk, form, step, first)
        find_codes(walk, form, 0, codes)
        _count(counts, walk.row[0], form[0], codes)
