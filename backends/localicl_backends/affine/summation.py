"""Signed sums over all sets of checks.

Adding a set of checks to a form gives another form. Each error that it reads contributes the difference of
its two weights, and any other their sum. So a form's term follows from its codes (see `shared.layers`).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from localicl.arrays import Array, owners
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.gf2 import words_of
from localicl.model.functions import NO_FUNCTIONS
from localicl.model.prior import Weights
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import summed
from localicl_backends.affine import kernels
from localicl_backends.affine.checks import Checks
from localicl_backends.affine.cost import walk_seconds, weighing_seconds
from localicl_backends.shared.enumeration import STEPS_A_SECOND, piece_length
from localicl_backends.shared.layers import Layers

#: All sums of the first so many checks are kept, and worked on as one row.
ROW_CHECKS = 10
#: The interpreter's steps for each field of such a row.
FIELD_CALLS = 20


class Summation:
    def __init__(self, formula: Formula, checks: Checks) -> None:
        self._checks = checks
        pairs = tuple((right - wrong, right + wrong) for wrong, right in formula.penalties.pairs)
        signed = replace(formula, hard=NO_FUNCTIONS, penalties=Weights(pairs, formula.penalties.index))
        self._layers = Layers(signed, np.inf)
        self._steps = 1 << max(len(checks) - ROW_CHECKS, 0)

    @cached_property
    def _fields(self) -> kernels.Fields:
        layers = self._layers
        places = np.arange(len(layers.functions))
        keys = np.stack([owners(layers.starts), layers.strides, places // 64])
        firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        masks = np.bitwise_or.reduceat(1 << places % 64, firsts)
        starts = firsts.searchsorted(layers.starts)
        return kernels.Fields(1 + firsts // 64, masks, layers.strides[firsts], starts)

    def _in_layer_order(self, coefficients: Array, constants: Array) -> Array:
        words = words_of(coefficients[:, self._layers.order])
        return np.ascontiguousarray(np.column_stack([constants, words]))

    @cached_property
    def _walk(self) -> kernels.Walk:
        checks = self._in_layer_order(self._checks.matrix, self._checks.targets)
        row = np.zeros((checks.shape[1], 1), np.int64)
        for check in checks[:ROW_CHECKS]:
            row = np.hstack([row, row ^ check[:, None]])
        return kernels.Walk(row, checks[ROW_CHECKS:], self._fields)

    def _calls(self, steps: int) -> float:
        return steps * FIELD_CALLS * (2 + len(self._fields.words))

    def seconds(self, sums: int, cores: int) -> float:
        """What so many calls of `signed` take."""
        checks = len(self._checks)
        each = walk_seconds(self._layers, checks) / cores + weighing_seconds(self._layers, checks)
        return sums * each + kernels.count_codes.delay(sums * self._steps * FIELD_CALLS)

    def _counts(self, form: Array, steps: range) -> Array:
        """The signed number of terms that have each code of a single layer."""
        counts = np.zeros((2, self._layers.sizes[0]), np.int64)
        codes = np.empty(self._walk.row.shape[1], np.int64)
        work = self._calls(len(steps))
        kernels.count_codes(self._walk, form.copy(), steps.start, steps.stop, counts, codes, work=work)
        signed: Array = counts[0] - counts[1]
        return signed

    def _products(self, form: Array, steps: range) -> Array:
        """The sum of the terms, for several layers."""
        form = form.copy()
        codes = np.empty(self._walk.row.shape[1], np.int64)
        total = np.zeros(1, object)
        for step in steps:
            kernels.go_to(self._walk, form, step, steps.start)
            terms = (1 - 2 * (self._walk.row[0] ^ form[0])).astype(object)
            for layer, table in enumerate(self._layers.integers):
                checkpoint()
                kernels.find_codes(self._walk, form, layer, codes)
                terms *= table.take(codes)
            total += terms.sum()
        return total

    def signed(self, form: Array) -> int:
        """The weight of the errors that meet the checks, negative where the form is 1."""
        layers = self._layers
        start = self._in_layer_order(self._checks.errors_in(form[None]), form[:1])[0]
        work = STEPS_A_SECOND * walk_seconds(layers, len(self._checks))
        length = piece_length(self._steps, work)
        walk = self._counts if layers.is_single else self._products

        def piece(first: int) -> Array:
            return walk(start, range(self._steps)[first : first + length])

        sums = summed("summing", piece, range(0, self._steps, length), work)
        total = layers.weigh(sums[None]) if layers.is_single else sums
        return int(total[0]) >> len(self._checks)
