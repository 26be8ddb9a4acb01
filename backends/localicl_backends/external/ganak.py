"""Ganak, through pyganak."""

from __future__ import annotations

from dataclasses import dataclass

from localicl.compile.cnf import Cnf
from localicl.engine.protocol import Capabilities, Counter


@dataclass(frozen=True)
class Ganak(Counter):
    """The Ganak exact model counter."""

    name = "ganak"
    capabilities = Capabilities(weights=True, projection=True)
    requires = {"pyganak": "pyganak"}

    def count(self, cnf: Cnf, seed: int) -> int:
        import pyganak

        # Its weighted counter returns a double, which rounds, overflows and underflows in silence.
        cnf = cnf.unweighted()
        counter = pyganak.Counter(seed=seed % (1 << 31))
        counter.new_vars(cnf.n)  # This adds to the variables seen so far, so it must come first.
        counter.add_clauses(cnf.clauses)
        if len(cnf.counted) < cnf.n:
            counter.set_sampling_set(cnf.counted)
        return int(counter.count())
