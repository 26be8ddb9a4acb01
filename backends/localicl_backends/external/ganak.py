"""Ganak, through pyganak."""

from __future__ import annotations

import sys
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Ganak(Counter):
    """The Ganak exact model counter."""

    name = "ganak"
    capabilities = Capabilities(weights=True, projection=True)
    requires = {"pyganak": "pyganak"}

    def count(self, cnf: Cnf, seed: int) -> int:
        import pyganak

        return int(_loaded(pyganak.Counter, cnf.unweighted(), seed).count())

    def float_count(self, cnf: Cnf, weights: FloatWeights, seed: int) -> float:
        """It takes and gives doubles, and works with 128 bits and a wide exponent in between."""
        import pyganak

        counter = _loaded(pyganak.WeightedCounter, cnf, seed)
        for literal, weight in by_literal(weights).items():
            counter.set_lit_weight(literal, weight)
        return float(counter.count())

    def run_rounded(self, cnf: Cnf, seed: int) -> int | Rounded:
        if not cnf.weights:
            return self.run(cnf, seed)
        from decimal import Decimal

        from localicl.numbers import Rounded
        from localicl_backends.external.scaling import rescaled_count

        # Dividing by a power of two rounds only those weights that are longer than a double.
        roundings = 1 + sum(max(pair).bit_length() > sys.float_info.mant_dig for pair in cnf.weights.values())

        def count(scaled: Cnf, weights: FloatWeights) -> Rounded:
            with solver_running():
                value = isolated(self.name, self.float_count, scaled, weights, seed)
            return Rounded(Decimal(value), roundings * sys.float_info.epsilon / 2)

        boost = max(BOOST_BITS - (len(cnf.counted) - len(cnf.weights)), 0)
        result = rescaled_count(cnf, count, lambda pair: 1 << max(pair).bit_length(), boost)
        return self.run(cnf, seed) if result is None else result


def _loaded(kind: Any, cnf: Cnf, seed: int) -> Any:
    counter = kind(seed=seed % (1 << 31))
    counter.new_vars(cnf.n)  # This adds to the variables seen so far, so it must come first.
    counter.add_clauses(cnf.clauses)
    if len(cnf.counted) < cnf.n:
        counter.set_sampling_set(cnf.counted)
    return counter
