"""ApproxMC, through pyapproxmc."""

from __future__ import annotations

from dataclasses import dataclass

from localicl.compile.cnf import Cnf
from localicl.engine.protocol import ApproximateCounter, Capabilities


@dataclass(frozen=True)
class ApproxMC(ApproximateCounter):
    """The ApproxMC hashing counter: within a factor 1 + epsilon, with probability 1 - delta."""

    name = "approxmc"
    capabilities = Capabilities("pac", projection=True, samples=False)
    requires = {"pyapproxmc": "pyapproxmc"}

    def count(self, cnf: Cnf, seed: int) -> int:
        """Releases from 4.3 on lose a factor of two for each variable that turns out to be unconstrained.

        So two fresh variables s and t switch the formula off in two extra models, in which every counted
        variable is 0. That leaves none unconstrained. Small counts are enumerated exactly; on the others the
        two extra models cost less accuracy than the tenth of epsilon that is given up here.
        """
        import pyapproxmc

        s, t, counted = cnf.n + 1, cnf.n + 2, cnf.counted
        counter = pyapproxmc.Counter(seed=seed % (1 << 31), epsilon=0.9 * self.epsilon, delta=self.delta)
        for clause in cnf.clauses:
            counter.add_clause([*clause, -s, -t])
        counter.add_clause([s, t])
        for variable in counted:
            counter.add_clause([s, -variable])
            counter.add_clause([t, -variable])
        cells, hashes = counter.count([*counted, s, t])
        return max(int(cells << hashes) - 2, 0)
