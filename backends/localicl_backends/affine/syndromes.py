"""Noisy parities, when few of the examples are sums of others.

The error on each example becomes a bit, which makes every equation hard. Eliminating the description
leaves d checks on the errors, and by Poisson summation a sum over the errors that meet them is a
signed sum over the 2^d sets of checks. It is taken in integers, so nothing cancels badly.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from localicl.arrays import Array, owners, row_sums, sizes_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.gf2 import System, truths, words_of
from localicl.compile.probes import Probes, probes_of
from localicl.engine.backend import Backend
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import XOR, Functions
from localicl.model.prior import Weights
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import summed
from localicl_backends.affine import kernels
from localicl_backends.affine.cost import gauss_memory, gauss_seconds, walk_seconds, weighing_seconds
from localicl_backends.affine.decoding import SYNDROME_BYTES, cheapest
from localicl_backends.affine.session import LITERAL_STEPS, counting_rows
from localicl_backends.shared.enumeration import STEPS_A_SECOND, heaviest, piece_length
from localicl_backends.shared.layers import Layers
from localicl_backends.shared.timings import SECONDS

MAX_CHECKS = 40
MAX_BITS = 10_000
#: The likeliest errors are sought under at most so many checks, or else among at most 2^FEW_ERRORS sets.
MAX_DECODED_CHECKS = 24
FEW_ERRORS = 14
#: The probes whose forms are made at a time.
PROBES_AT_ONCE = 1 << 10
#: The interpreter's steps for one set of checks.
WALK_CALLS = 20


class SyndromeSession(Session):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        if len(formula.soft) - formula.n > MAX_CHECKS or formula.n + len(formula.soft) > MAX_BITS:
            raise self.unsuitable(
                f"take noise on over N + {MAX_CHECKS} examples, or past {MAX_BITS:,} bits and examples"
            )

    @cached_property
    def _equations(self) -> Functions:
        """Error i is bit n + i, and is 1 where soft function i is 0."""
        soft = self.formula.soft
        errors = self.formula.n + 1 + np.arange(len(soft))
        literals = np.insert(soft.literals, soft.starts[1:], errors)
        starts = soft.starts + np.arange(len(soft) + 1)
        parities = 1 - soft.values[soft.offsets[:-1]]
        return Functions.join([self.formula.hard, Functions.build(XOR, starts, literals, parities)])

    @cached_property
    def _system(self) -> System:
        return System(self._equations, self.formula.n + len(self.formula.soft))

    @cached_property
    def _forms(self) -> Array:
        return self._system.exact_forms()

    @cached_property
    def _unknowns(self) -> int:
        """The description's free bits, which take the first places of a form."""
        return int(np.count_nonzero(self._system.free < self.formula.n))

    @cached_property
    def _free_errors(self) -> Array:
        errors: Array = self._system.free[self._unknowns :] - self.formula.n
        return errors

    def _errors_in(self, forms: Array) -> Array:
        """The (forms, errors) coefficients of some forms."""
        coefficients = np.zeros((len(forms), len(self.formula.soft)), np.uint8)
        coefficients[:, self._free_errors] = truths(forms[:, 1:], len(self._system.free))[:, self._unknowns :]
        return coefficients

    @cached_property
    def _checks(self) -> tuple[Array, Array]:
        """The (checks, errors) matrix, and what each of its rows times the errors must be."""
        checked = np.delete(np.arange(len(self.formula.soft)), self._free_errors)
        forms = self._forms[self.formula.n + checked]
        matrix = self._errors_in(forms)
        matrix[np.arange(len(checked)), checked] = 1
        return matrix, forms[:, 0]

    @cached_property
    def _layers(self) -> Layers:
        """An error that a form reads gives the difference of its weights, and any other their sum."""
        penalties = self.formula.penalties
        signed = Weights(
            tuple((right - wrong, right + wrong) for wrong, right in penalties.pairs), penalties.index
        )
        return Layers(Formula(self.formula.weights, soft=self.formula.soft, penalties=signed), np.inf)

    @cached_property
    def _fields(self) -> kernels.Fields:
        layers = self._layers
        places = np.arange(len(self.formula.soft))
        keys = np.stack([owners(layers.starts), layers.strides, places // 64])
        firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        masks = np.bitwise_or.reduceat(1 << places % 64, firsts)
        return kernels.Fields(
            1 + firsts // 64, masks, layers.strides[firsts], firsts.searchsorted(layers.starts)
        )

    def _in_layer_order(self, coefficients: Array, constants: Array) -> Array:
        return np.ascontiguousarray(
            np.column_stack([constants, words_of(coefficients[:, self._layers.order])])
        )

    def _decided(self, probes: Probes) -> Iterator[tuple[int, Array]]:
        """The probes whose parity the errors alone decide, each with its form."""
        for first in range(0, len(probes.kinds), PROBES_AT_ONCE):
            checkpoint("queries", first, len(probes.kinds))
            last = min(first + PROBES_AT_ONCE, len(probes.kinds))
            forms = np.empty((last - first, self._forms.shape[1]), np.int64)
            work = LITERAL_STEPS * (probes.starts[last] - probes.starts[first])
            kernels.parity_forms(self._forms, probes, first, forms, work=work)
            for row in np.flatnonzero(~truths(forms[:, 1:], self._unknowns).any(axis=1)).tolist():
                yield first + row, forms[row]

    def advance(self, workload: Workload, seconds: float) -> None:
        _ = self._checks

    def cost(self, workload: Workload) -> Cost:
        probes = probes_of(workload.queries) if workload.queries and not workload.best else None
        if workload.draws or workload.episodes or (probes and not _are_parities(probes)):
            return Cost()
        if "_checks" not in vars(self):
            return Cost(next_step=gauss_seconds(self._equations))
        checks = len(self._checks[0])
        if checks > MAX_CHECKS or (workload.best and not self._can_decode):
            return Cost()
        sums = 1 + (sum(1 for _ in self._decided(probes)) if probes else 0)
        seconds = sums * (
            walk_seconds(self._layers, checks) / workload.cores + weighing_seconds(self._layers, checks)
        )
        memory = gauss_memory(self._equations, self._system.n) + self._forms.nbytes
        if workload.best and len(self._free_errors) > FEW_ERRORS:
            seconds += len(self.formula.soft) * 2**checks * SECONDS["affine.state"]
            seconds += workload.best * SECONDS["affine.sum"]
            memory += SYNDROME_BYTES * 2**checks
        return Cost(seconds, memory, f"{checks} checks on the errors")

    @cached_property
    def _walked_checks(self) -> Array:
        if len(self._checks[0]) > MAX_CHECKS:
            raise self.unsuitable(f"sum over {len(self._checks[0])} checks; its limit is {MAX_CHECKS}")
        return self._in_layer_order(*self._checks)

    def _signed(self, form: Array) -> int:
        """The weight of the errors that meet the checks, negative where the form is 1."""
        checks = self._walked_checks
        layers = self._layers
        fields = self._fields
        start = self._in_layer_order(self._errors_in(form[None]), form[:1])[0]
        sets = 1 << len(checks)
        work = STEPS_A_SECOND * walk_seconds(layers, len(checks))
        step = piece_length(sets, work)
        calls = step * (WALK_CALLS + len(fields.words))

        def count(first: int) -> Array:
            counts = np.zeros(layers.sizes[0], np.int64)
            kernels.count_codes(
                checks, start.copy(), fields, first, min(first + step, sets), counts, work=calls
            )
            return counts

        def multiply(first: int) -> Array:
            signs = np.empty(min(step, sets - first), np.int64)
            codes = np.empty((len(layers), len(signs)), np.int64)
            kernels.list_codes(checks, start.copy(), fields, first, codes, signs, work=calls)
            terms = signs.astype(object)
            for table, own in zip(layers.integers, codes):
                checkpoint()
                terms *= table.take(own)
            return np.array([terms.sum()], object)

        sums = summed("summing", count if layers.is_single else multiply, range(0, sets, step), work)
        return int((layers.weigh(sums[None]) if layers.is_single else sums)[0]) >> len(checks)

    @cached_property
    def _weight(self) -> int:
        return self._signed(np.zeros(self._forms.shape[1], np.int64)) if self._system.is_consistent else 0

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and not self._system.is_consistent

    def total(self) -> int:
        return self._weight << self._unknowns

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if not _are_parities(probes):
            raise self.unsuitable("answer a query that is not an XOR, when there is noise")
        odds = np.ones((len(probes.kinds), 2), object)
        for probe, form in self._decided(probes):
            signed = self._signed(form)
            odds[probe] = self._weight + signed, self._weight - signed
        shares = at_precision(odds, precision)
        # An odd probe that is not an XOR has one true literal, whose step gives its bin.
        steps = np.where(probes.kinds == XOR, 1, row_sums(probes.starts, probes.steps))
        firsts = probes.offsets[:-1]
        bins = np.zeros(probes.offsets[-1], precision.dtype)
        bins[firsts] = shares[:, 0]
        bins[firsts + np.minimum(steps, sizes_of(probes.offsets) - 1)] += shares[:, 1]
        return bins

    @property
    def _can_decode(self) -> bool:
        return len(self._free_errors) <= FEW_ERRORS or len(self._checks[0]) <= MAX_DECODED_CHECKS

    def _likeliest_errors(self, count: int) -> Array:
        """The values of the free errors in the `count` heaviest sets of errors that meet the checks."""
        matrix, targets = self._checks
        logs = self.formula.penalties.logs()
        costs = logs[:, 1] - logs[:, 0]
        if len(self._free_errors) <= FEW_ERRORS:
            free = counting_rows(1 << FEW_ERRORS, len(self._free_errors))
            checked = (free @ matrix[:, self._free_errors].T + targets) & 1
            sums = free @ costs[self._free_errors] + checked @ np.delete(costs, self._free_errors)
            return free[heaviest(-sums, count)]
        places = 1 << np.arange(len(matrix))
        is_favoured = costs < 0
        syndrome = int((targets + matrix[:, is_favoured].sum(axis=1, dtype=np.int64)) % 2 @ places)
        rows = []
        for changes in islice(cheapest(places @ matrix, abs(costs), len(matrix), syndrome), count):
            rows.append(is_favoured.copy())
            rows[-1][list(changes)] ^= True
        return np.array(rows, np.uint8)[:, self._free_errors]

    def most_probable(self, count: int) -> Array:
        """Descriptions that make the same errors weigh the same."""
        if not self._can_decode:
            raise self.unsuitable(
                f"rank descriptions under more than {MAX_DECODED_CHECKS} checks on the errors"
            )
        reserve(3.0 * count * self._system.n, "this many descriptions")
        unknowns = counting_rows(count, self._unknowns)
        errors = self._likeliest_errors(-(-count // len(unknowns)))
        free = np.column_stack([np.tile(unknowns, (len(errors), 1)), errors.repeat(len(unknowns), axis=0)])
        return self._system.solutions(free[:count])[:, : self.formula.n]


def _are_parities(probes: Probes) -> bool:
    return bool(((probes.kinds == XOR) | (sizes_of(probes.starts) <= 1)).all())
