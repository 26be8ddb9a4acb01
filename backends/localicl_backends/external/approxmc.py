"""ApproxMC, through pyapproxmc."""

from __future__ import annotations

from dataclasses import dataclass

from localicl.compile.cnf import Cnf
from localicl.engine.protocol import ApproximateCounter, Capabilities
from localicl_backends.external.pysat import PySat

#: The search for forced variables stops after this many conflicts, which take some seconds.
BACKBONE_CONFLICTS = 500_000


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

        The switch would hide from ApproxMC which variables are forced, so those are taken out first.
        """
        import pyapproxmc

        backbone = PySat().backbone(cnf, list(range(1, cnf.n + 1)), BACKBONE_CONFLICTS)
        if backbone is None:
            return 0
        forced = set(backbone)
        counted = [variable for variable in cnf.counted if forced.isdisjoint((variable, -variable))]
        s, t = cnf.n + 1, cnf.n + 2
        counter = pyapproxmc.Counter(seed=seed % (1 << 31), epsilon=0.9 * self.epsilon, delta=self.delta)
        for clause in filter(forced.isdisjoint, cnf.clauses):
            counter.add_clause([*(literal for literal in clause if -literal not in forced), -s, -t])
        counter.add_clause([s, t])
        for variable in counted:
            counter.add_clause([s, -variable])
            counter.add_clause([t, -variable])
        cells, hashes = counter.count([*counted, s, t])
        return max(int(cells << hashes) - 2, 0)
