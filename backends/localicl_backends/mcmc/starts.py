"""An optimiser: good descriptions, found apart from each other, for chains to start at."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from localicl.arrays import Array
from localicl.engine.sat import list_models
from localicl.runtime.threads import spread
from localicl_backends.mcmc.chains import Chain, sweep_work
from localicl_backends.mcmc.kernels import HARD
from localicl_backends.mcmc.landscape import Terrain
from localicl_backends.mcmc.parities import Code

#: Each search tempers a landscape whose plateaus slope by one of these, then levels them and goes on.
SLOPES = (1.0, 0.5, 0.5, 0.25)
SEARCH_SWEEPS = 32
#: So many descriptions are kept from decoding the XORs.
DECODINGS = 8


def good_descriptions(terrain: Terrain, code: Code, rng: np.random.Generator) -> list[Array]:
    """Distinct descriptions that meet the hard functions, best first. Empty only if there is none."""

    def search(piece: tuple[float, np.random.Generator]) -> Array:
        slope, own = piece
        return _climb(terrain, code, 0, _climb(terrain, code, slope, None, own), own)

    work = 2 * len(SLOPES) * SEARCH_SWEEPS * sweep_work(terrain)
    found = spread("optimising", search, zip(SLOPES, rng.spawn(len(SLOPES))), work)
    if code.is_usable:
        decoded = code.decode(min(found, key=terrain.rank), DECODINGS, rng)
        if not decoded:
            return []
        found += [*decoded, _climb(terrain, code, 0, decoded[0], rng)]
    found = [state for state in found if terrain.rank(state)[HARD] == 0]
    # One solution would gather every chain, and hide that there are others which they cannot reach.
    while len(found) < 2 or (len(found) < len(SLOPES) and not code.is_usable):
        solution = _random_solution(terrain, rng)
        if solution is None:
            return []
        found.append(solution)
    return sorted({state.tobytes(): state for state in found}.values(), key=terrain.rank)


def _climb(
    terrain: Terrain, code: Code, slope: float, start: Array | None, rng: np.random.Generator
) -> Array:
    """The best description that a short chain passes through."""
    chain = Chain(terrain, terrain.landscape(slope) if slope else terrain.true_landscape, rng, start)
    passed = [] if start is None else [start]
    for draws, _ in chain.run(terrain.moves(terrain.guide_table([]), code.sets(rng)), SEARCH_SWEEPS):
        passed.extend(draws)
    return min(passed, key=terrain.rank)


def _random_solution(terrain: Terrain, rng: np.random.Generator) -> Array | None:
    """From a SAT solver. That favours some values, so it is shown the bits with random ones negated."""
    formula = terrain.formula
    hard = formula.hard
    negated = rng.integers(2, size=formula.n, dtype=np.uint8)
    literals = np.where(negated[hard.bits], -hard.literals, hard.literals)
    models = list_models(replace(formula, hard=replace(hard, literals=literals)), 1)
    return np.array(models[0], np.uint8) ^ negated if models else None
