"""Tiny formulas with known counts, of the kinds on which counters go wrong."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from localicl.compile.cnf import Cnf
from localicl.engine.calls import Count, as_rounded, count_interval
from localicl.engine.config import BackendLike, resolve
from localicl.engine.protocol import Backend, Counter
from localicl.errors import BackendNotInstalled, BackendUnsuitable, LimitExceeded, LocalICLError
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.formats.files import Path
from localicl.learners.posterior import Posterior
from localicl.numbers import DECIMALS, FINE_ERROR, Rounded, to_decimal
from localicl.runtime.limits import Limits

#: No counter is ever sent this case, so getting it wrong does no harm.
GUARDED = "two units that clash"
#: A counter that lists models cannot finish this one, which is no fault.
LARGE = "a count past 64 bits"
CASES: dict[str, tuple[Cnf, int]] = {
    "a plain formula": (Cnf(3, [[1, 2], [-2, 3]]), 4),
    "an unused variable at the end": (Cnf(3, [[1, 2]]), 6),
    "unused variables in between": (Cnf(4, [[1, 4]]), 12),
    "a variable that a unit sets free": (Cnf(2, [[1], [1, 2]]), 2),
    "an unsatisfiable formula": (Cnf(2, [[1, 2], [-1, 2], [1, -2], [-1, -2]]), 0),
    GUARDED: (Cnf(2, [[1], [-1]]), 0),
    LARGE: (Cnf(70, [list(range(1, 71))]), 2**70 - 1),
    "a projection": (Cnf(4, [[1, 3], [-1, 2]], shown=[1, 2]), 3),
    "a projection on an unused variable": (Cnf(3, [[1, 2]], shown=[1, 3]), 4),
    "an empty projection": (Cnf(2, [[1, 2]], shown=[]), 1),
    "weights": (Cnf(2, [[1, 2]], {1: (7, 3), 2: (6, 4)}), 58),
    "weights with many digits": (Cnf(2, [[1, 2]], {1: (2, 1), 2: (6, 1)}), 9),
    "weights on unused and forced variables": (Cnf(3, [[1]], {1: (3, 1), 2: (1, 4)}), 10),
    "weights with a projection": (Cnf(3, [[1, 3], [-1, 2]], {1: (7, 3)}, shown=[1, 2]), 17),
}
#: The seconds that each case gets, and that the large one gets.
TIMEOUT = 20.0
LARGE_TIMEOUT = 3.0


@dataclass(frozen=True)
class Finding:
    case: str
    #: A case is skipped if it needs something that the backend does not claim.
    verdict: Literal["right", "rounded", "wrong", "failed", "skipped"]
    expected: int
    detail: str = ""

    @property
    def is_fault(self) -> bool:
        return self.verdict in ("wrong", "failed") and self.case != GUARDED


def check_counter(backend: BackendLike, config: Path | None = None) -> list[Finding]:
    """What it makes of each case. A counter gets them as they are, without our usual guards."""
    chosen = resolve(backend, config)
    if not chosen.capabilities.totals:
        raise BackendUnsuitable(f"{chosen.name} gives no counts")
    return [_finding(chosen, case, cnf, expected) for case, (cnf, expected) in CASES.items()]


def _finding(backend: Backend, case: str, cnf: Cnf, expected: int) -> Finding:
    can = backend.capabilities
    if cnf.shown is not None and not can.projection:
        return Finding(case, "skipped", expected, "it does not declare projection")
    if cnf.weights and not can.weights:
        return Finding(case, "skipped", expected, "it does not declare weights")
    try:
        with Limits(LARGE_TIMEOUT if case == LARGE else TIMEOUT).applied():
            count = _count(backend, cnf)
    except BackendNotInstalled:
        raise
    except LocalICLError as error:
        may_decline = isinstance(error, BackendUnsuitable) and not can.general
        is_too_large = isinstance(error, LimitExceeded) and case == LARGE
        return Finding(case, "skipped" if may_decline or is_too_large else "failed", expected, str(error))
    got = as_rounded(count)
    epsilon = vars(backend)["epsilon"] if can.guarantee == "pac" else 0
    low, high = count_interval(got.value, epsilon, got.error)
    said = f"it gave {count if isinstance(count, int) else to_decimal(got.value)}"
    if not low <= DECIMALS.plus(Decimal(expected)) <= high:
        return Finding(case, "wrong", expected, f"{said}; we never send it this" if case == GUARDED else said)
    if got.error > FINE_ERROR or (isinstance(count, Rounded) and not cnf.weights):
        return Finding(case, "rounded", expected, f"{said}, good to {got.error:.0e}")
    return Finding(case, "right", expected, said if epsilon else "")


def _count(backend: Backend, cnf: Cnf) -> Count:
    if isinstance(backend, Counter):
        return backend.run_rounded(cnf, 1)
    posterior = Posterior(parse_dimacs(cnf.dimacs()), backend)
    return int(posterior.weighted_count())
