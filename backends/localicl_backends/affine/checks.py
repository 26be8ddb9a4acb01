"""Noisy parities as a code.

The error on each example becomes a bit, which makes every equation hard. Eliminating the description leaves
some *checks*: each says that one error is a constant plus the sum of some later, *free* errors.
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.gf2 import System, truths
from localicl.model.functions import XOR, Functions
from localicl.runtime.limits import reserve

#: The bytes that each literal takes while the equations are made.
LITERAL_BYTES = 48


def with_errors(n: int, hard: Functions, soft: Functions) -> Functions:
    """The equations in which error i is bit n + i, and is 1 where soft function i is 0."""
    reserve(LITERAL_BYTES * len(soft.literals), "the equations")
    errors = n + 1 + np.arange(len(soft))
    literals = np.insert(soft.literals, soft.starts[1:], errors)
    starts = soft.starts + np.arange(len(soft) + 1)
    parities = 1 - soft.values[soft.offsets[:-1]]
    return Functions.join([hard, Functions.build(XOR, starts, literals, parities)])


class Checks:
    def __init__(self, n: int, hard: Functions, soft: Functions) -> None:
        self.system = System(with_errors(n, hard, soft), n + len(soft))
        self.forms = self.system.exact_forms()
        #: The description's free bits, which take the first places of a form.
        self.unknowns = int(np.count_nonzero(self.system.free < n))
        self.free = self.system.free[self.unknowns :] - n
        self.checked = np.delete(np.arange(len(soft)), self.free)
        #: The (checks, errors) matrix, and what each of its rows times the errors must be.
        self.matrix = self.errors_in(self.forms[n + self.checked])
        self.matrix[np.arange(len(self.checked)), self.checked] = 1
        self.targets = self.forms[n + self.checked, 0]

    def __len__(self) -> int:
        return len(self.checked)

    def errors_in(self, forms: Array) -> Array:
        """The (forms, errors) coefficients of some forms."""
        coefficients = np.zeros((len(forms), len(self.free) + len(self.checked)), np.uint8)
        coefficients[:, self.free] = truths(forms[:, 1:], len(self.system.free))[:, self.unknowns :]
        return coefficients

    def syndromes(self) -> tuple[Array, int]:
        """As words: the checks that each error flips, and those that fail if there is no error."""
        places = 1 << np.arange(len(self))
        return places @ self.matrix, int(places @ self.targets)
