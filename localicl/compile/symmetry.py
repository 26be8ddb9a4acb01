"""Ties that follow from symmetry, and so need no sum.

If flipping some set of bits changes no description's weight but changes a query's value, that query is 1 on
exactly half of the weight. For XORs, such sets are the solutions of homogeneous equations over GF(2).
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.compile.gf2 import System, random_words
from localicl.model.functions import XOR, Functions
from localicl.runtime.blocks import make_room

#: The equations are given up after so many steps for each of their literals, as a sum may then be quicker.
STEPS_A_LITERAL = 50


def are_balanced(formula: Formula, queries: Functions) -> Array:
    """The mask of the queries that are certain to be ties. Others may be ties too."""
    flips = _harmless_flips(formula)
    make_room(16 * len(queries.bits), "tallying the queries")
    running = np.bitwise_xor.accumulate(np.append(0, flips[queries.bits]))[queries.starts]
    is_balanced: Array = (queries.kinds == XOR) & (running[1:] != running[:-1])
    return is_balanced


def _harmless_flips(formula: Formula) -> Array:
    """A word for each bit, whose 64 places each mark a random set that changes no weight."""
    functions = formula.functions
    is_xor = functions.kinds == XOR
    is_pinned = np.array([zero != one for zero, one in formula.weights.pairs])[formula.weights.index]
    is_pinned |= functions.take(~is_xor).reads(formula.n)
    pinned = np.flatnonzero(is_pinned)
    pins = Functions.build(XOR, np.arange(len(pinned) + 1), pinned + 1)
    equations = Functions.join([functions.take(is_xor), pins])
    system = System(equations, formula.n, allowance=STEPS_A_LITERAL * len(equations.bits))
    if not system.is_complete:
        return np.zeros(formula.n, int)
    return system.solve(random_words(len(system.free), 1), constant=np.zeros(1, int))[:, 0]
