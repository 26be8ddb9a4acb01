"""Ganak, through pyganak."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from localicl.compile.cnf import Cnf, by_literal
from localicl.engine.protocol import Capabilities, Counter
from localicl.runtime.stopwatch import solver_running
from localicl.runtime.worker import isolated

if TYPE_CHECKING:
    from localicl.numbers import Rounded
    from localicl_backends.external.scaling import FloatWeights

#: Weighted counts tend to be tiny, so the first try scales them up by this many bits. Each variable with
#: no weights may double the count, and takes one off.
BOOST_BITS = 500
#: The bits that it works with. Under negative weights these come on top of all the count's own.
PRECISION_BITS = 128
#: Under negative weights, counts and weights longer than these are left to the exact way.
MAX_PRECISION_BITS = 200_000
MAX_SIGNED_WEIGHT_BITS = 2000


class Ganak(Counter):
    """The Ganak exact model counter."""

    name = "ganak"
    capabilities = Capabilities(weights=True, projection=True)
    requires = {"pyganak": "pyganak"}

    def count(self, cnf: Cnf, seed: int) -> int:
        import pyganak

        return int(_loaded(pyganak.Counter, cnf.unweighted(), seed).count())

    def float_count(self, cnf: Cnf, weights: dict[int, float], precision: int, seed: int) -> float:
        """It takes and gives doubles. In between it has `precision` bits and a wide exponent."""
        import pyganak

        counter = _loaded(partial(pyganak.WeightedCounter, prec=precision), cnf, seed)
        for literal, weight in weights.items():
            counter.set_lit_weight(literal, weight)
        return float(counter.count())

    def run_rounded(self, cnf: Cnf, seed: int) -> int | Rounded:
        count = self._rescaled(cnf, [], PRECISION_BITS, seed) if cnf.weights else None
        return self.run(cnf, seed) if count is None else count

    def run_signed(self, cnf: Cnf, negative: list[int], seed: int) -> Rounded | None:
        """Cancellation magnifies any rounding, so the weights are exact and the sum has all its bits."""
        from localicl.engine.calls import as_rounded
        from localicl_backends.external.scaling import with_double_weights

        if max((max(pair) for pair in cnf.weights.values()), default=1).bit_length() > MAX_SIGNED_WEIGHT_BITS:
            return None
        cnf = with_double_weights(
            replace(cnf, weights=dict.fromkeys(map(abs, negative), (1, 1)) | cnf.weights)
        )
        bits = len(cnf.counted) + sum(max(pair).bit_length() for pair in cnf.weights.values())
        if bits > MAX_PRECISION_BITS:
            return None
        count = self._rescaled(cnf, negative, bits + PRECISION_BITS, seed)
        if count is None:
            return None
        # The count is an integer, so anything much less than 1 is what rounding left of 0.
        return as_rounded(count if as_rounded(count).value.copy_abs() > 0.5 else 0)

    def _rescaled(self, cnf: Cnf, negative: list[int], precision: int, seed: int) -> int | Rounded | None:
        from decimal import Decimal

        from localicl.numbers import Rounded
        from localicl_backends.external.scaling import is_a_double, rescaled_count

        roundings = 1 + sum(not all(map(is_a_double, pair)) for pair in cnf.weights.values())

        def count(scaled: Cnf, pairs: FloatWeights) -> Rounded:
            weights = by_literal(pairs)
            weights |= {literal: -weights[literal] for literal in negative}
            with solver_running():
                value = isolated(self.name, self.float_count, scaled, weights, precision, seed)
            return Rounded(Decimal(value), roundings * sys.float_info.epsilon / 2)

        boost = max(BOOST_BITS - (len(cnf.counted) - len(cnf.weights)), 0)
        return rescaled_count(
            cnf, count, lambda pair: 1 << max(pair).bit_length(), boost, bool(negative), is_faithful=True
        )


def _loaded(kind: Any, cnf: Cnf, seed: int) -> Any:
    counter = kind(seed=seed % (1 << 31))
    counter.new_vars(cnf.n)  # This adds to the variables seen so far, so it must come first.
    counter.add_clauses(cnf.clauses)
    if len(cnf.counted) < cnf.n:
        counter.set_sampling_set(cnf.counted)
    return counter
