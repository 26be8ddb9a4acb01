"""Seeded random problems with a planted description."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, unknown
from localicl.model.families import Family, TruthTable, family_named
from localicl.model.functions import Functions
from localicl.model.inputs import MAX_TABLE_WIDTH, Inputs
from localicl.model.noise import read_noise
from localicl.model.prior import Prior
from localicl.model.problem import Problem
from localicl.model.specs import parse_spec
from localicl.numbers import Number, whole_number

#: The most values that the functions of a generated problem may have in all.
MAX_ENTRIES = 200_000_000
#: A parameter with more digits than this stays text, and is refused as such.
_MOST_DIGITS = 19


def xor_and_table(k: int) -> str:
    """The XOR of the first k - 2 literals with the AND of the last two."""
    whole_number(k, "the k of a table", 2, MAX_TABLE_WIDTH)
    xor_mask = (1 << (k - 2)) - 1
    parities = ((i & xor_mask).bit_count() % 2 for i in range(1 << k))
    return "".join(str(parity ^ (i >> (k - 2) == 0b11)) for i, parity in enumerate(parities))


@dataclass(frozen=True)
class Recipe:
    """m examples and some queries over n bits, each with k literals drawn from a window of `band` bits."""

    family: str
    n: int
    k: int
    m: int
    queries: int = 0
    noise: Number = 0
    prior: Number | None = None
    band: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        family = family_named(self.family, self.n)
        for name in ("k", "m", "queries", "seed"):
            whole_number(getattr(self, name), name)
        band = self.n if self.band is None else whole_number(self.band, "band")
        if not self.k <= band <= self.n:
            raise InputError(f"need k <= band <= n, but k = {self.k}, band = {band} and n = {self.n}")
        is_table = isinstance(family, TruthTable)
        size = 1 << min(self.k, MAX_ENTRIES.bit_length()) if is_table else self.k + 1
        whole_number((self.m + self.queries) * size, "the size of the problem", most=MAX_ENTRIES)

    def __str__(self) -> str:
        given = [f for f in fields(self)[1:] if getattr(self, f.name) != f.default or f.name == "seed"]
        return f"{self.family}:" + ",".join(f"{f.name}={getattr(self, f.name)}" for f in given)

    @staticmethod
    def parse(text: str) -> Recipe:
        """From the form `perceptron:n=20,k=5,m=40`."""
        family, options = parse_spec(text, "family")
        valid = [f.name for f in fields(Recipe)[1:]]
        values: dict[str, Any] = {}
        for key, value in options.items():
            if key not in valid:
                raise InputError(unknown("family parameter", key, valid))
            values[key] = int(value) if value.isdecimal() and len(value) <= _MOST_DIGITS else value
        if not {"n", "k", "m"} <= values.keys():
            raise InputError(f"a family needs n, k and m, as in perceptron:n=20,k=5,m=40, not {text!r}")
        return Recipe(family, **values)

    def local_class(self) -> Family:
        family = family_named(self.family, self.n)
        return replace(family, table=xor_and_table(self.k)) if isinstance(family, TruthTable) else family

    def draw(self) -> tuple[Problem, Array]:
        """The problem and its planted description."""
        planting, context, flips, asking = np.random.default_rng(self.seed).spawn(4)
        family = self.local_class()
        weights = Prior(self.prior).weights(self.n)
        chances = np.array([one / (zero + one) for zero, one in weights.pairs])[weights.index]
        planted = (planting.random(self.n) < chances).astype(np.uint8)
        noise = read_noise(self.noise)
        examples = self._functions(family, self.m, context)
        labels = examples.evaluate(planted[None])[0] ^ (flips.random(self.m) < float(noise))
        queries = self._functions(family, self.queries, asking)
        return Problem(family, examples, labels, weights, noise, queries=queries), planted

    def _functions(self, family: Family, rows: int, rng: np.random.Generator) -> Functions:
        band = self.band or self.n
        k = self.k
        if k * k > band:  # Most rows that were drawn with replacement would repeat a bit.
            bits = rng.random((rows, band)).argsort(axis=1)[:, :k]
        else:
            bits = np.empty((rows, k), np.int64)
            redo = np.arange(rows)
            while len(redo):
                bits[redo] = rng.integers(band, size=(len(redo), k))
                redo = redo[(np.diff(np.sort(bits[redo])) == 0).any(axis=1)]
        bits = bits + 1 + rng.integers(self.n - band + 1, size=(rows, 1))
        signed = bits * rng.choice((-1, 1), size=(rows, k))
        return family.functions(Inputs(np.arange(rows + 1) * k, signed.ravel()))


def generate(family: str, n: int, k: int, m: int, **options: Any) -> Problem:
    """A random problem. The options are those of `Recipe`: queries, noise, prior, band and seed."""
    return Recipe(family, n, k, m, **options).draw()[0]
