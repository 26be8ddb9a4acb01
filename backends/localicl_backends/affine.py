"""Noiseless parities, by Gaussian elimination."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from operator import xor

import numpy as np

from localicl.arrays import Array, unflatten
from localicl.caching import cached_property
from localicl.compile.formula import Episodes, Formula
from localicl.compile.gf2 import System, equations
from localicl.compile.probes import Probes
from localicl.engine.protocol import Capabilities, Engine, Step, Workload
from localicl.engine.session import Precision, Session, at_precision
from localicl.model.functions import XOR, Functions
from localicl.runtime.limits import checkpoint

#: A query that is not an XOR is answered by listing the values of its bits.
MAX_QUERY_WIDTH = 16


@dataclass(frozen=True)
class Affine(Engine):
    """Linear algebra over GF(2), for parities with no noise and a uniform prior."""

    name = "affine"
    capabilities = Capabilities(general=False)

    def open(self, formula: Formula, seed: int) -> Session:
        return AffineSession(self, formula, seed)

    def curves(self, episodes: Episodes) -> Array | None:
        """Each example is implied, denied, or a new equation."""
        prior, agreements = episodes.prior, episodes.agreements
        if episodes.odds or not prior.is_plain or len(prior.hard) or (agreements.kinds != XOR).any():
            return None
        odds, rows = np.zeros((len(episodes), episodes.steps, 2)), equations(agreements)
        for episode in range(len(episodes)):
            checkpoint("episodes", episode, len(episodes))
            system = System(prior.n)
            for step in range(episodes.steps):
                implied = system.add(*rows[episode * episodes.steps + step])
                odds[episode, step] = not implied, implied is not False
                if implied is False:
                    break
        return odds


def gauss_seconds(xors: Functions) -> float:
    spans = np.abs(xors.bits - xors.bits[xors.starts[xors.owners]])
    return float(len(xors.bits) * 2e-7 + len(xors) * (1e-6 + min(spans.max(initial=0), len(xors)) * 1e-7))


class AffineSession(Session):
    def __init__(self, backend: Affine, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        if not (formula.is_plain and (formula.hard.kinds == XOR).all()):
            raise self.unsuitable("take anything but XORs with no noise and a uniform prior")

    def plan(self, workload: Workload) -> list[Step]:
        seconds, queries = gauss_seconds(self.formula.hard) * ("system" not in vars(self)), workload.queries
        if queries:
            widths = queries.widths[queries.kinds != XOR]
            too_wide = widths.max(initial=0) > MAX_QUERY_WIDTH
            seconds += math.inf if too_wide else 2e-6 * len(queries) + 1e-7 * (widths << widths).sum()
        return [self.step(seconds, 100.0 * self.formula.n, "Gaussian elimination")]

    @cached_property
    def system(self) -> System:
        return System.of(self.formula.hard, self.formula.n)

    @cached_property
    def _forms(self) -> list[int]:
        return self.system.signatures()

    def log_total(self) -> float:
        return self.formula.n - len(self.system.rows) if self.system.is_consistent else -math.inf

    def total(self) -> int:
        return self.system.is_consistent << self.formula.n - len(self.system.rows)

    def marginals(self, precision: Precision) -> Array:
        odds = np.array([(1, 0), (0, 1), (1, 1)], object)
        return at_precision(odds, precision)[[min(form, 2) for form in self._forms]]

    def tally(self, probes: Probes, precision: Precision) -> Array:
        forms = [
            self._forms[bit] ^ 1 ^ sign for bit, sign in zip(probes.bits.tolist(), probes.signs.tolist())
        ]
        bins, starts, offsets = np.zeros(probes.offsets[-1]), probes.starts.tolist(), probes.offsets.tolist()
        for i, (kind, steps) in enumerate(zip(probes.kinds.tolist(), unflatten(probes.starts, probes.steps))):
            own, size = forms[starts[i] : starts[i + 1]], offsets[i + 1] - offsets[i]
            if kind == XOR and (form := reduce(xor, own, 0)) < 2:
                bins[offsets[i] + form] = 1
            elif kind == XOR:
                bins[offsets[i] : offsets[i + 1]] = 0.5
            else:
                tallies = np.minimum(self._tallies(own, steps), size - 1)
                bins[offsets[i] : offsets[i + 1]] = np.bincount(tallies, minlength=size) / len(tallies)
        return (
            bins if precision is Precision.FLOAT else (bins * 2**MAX_QUERY_WIDTH).astype(int).astype(object)
        )

    def _tallies(self, forms: list[int], steps: list[int]) -> Array:
        """The tally at each point of the affine space that some literals range over."""
        if len(forms) > MAX_QUERY_WIDTH:
            raise self.unsuitable(f"answer a query of over {MAX_QUERY_WIDTH} literals that is not an XOR")
        basis: dict[int, tuple[int, Array]] = {}
        tallies = np.zeros(1 << len(forms), int)
        for form, step in zip(forms, steps):
            truth = np.zeros(len(tallies), int)
            while form > 1:
                fresh = np.arange(len(tallies)) >> len(basis) & 1
                known, values = basis.setdefault(form.bit_length(), (form, fresh))
                form, truth = form ^ known, truth ^ values
            tallies += step * (truth ^ form)
        return tallies

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        size = (count + 7) // 8
        noise = memoryview(rng.bytes(size * self.formula.n))
        chosen = (int.from_bytes(noise[i * size : (i + 1) * size]) for i in range(self.formula.n))
        words = self.system.solve(chosen.__next__, (1 << 8 * size) - 1)
        packed = np.frombuffer(b"".join(word.to_bytes(size) for word in words), np.uint8)
        return np.unpackbits(packed.reshape(self.formula.n, size), axis=1, count=count).T.copy()
