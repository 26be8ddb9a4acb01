"""Dropping the clauses of a hidden bit that can always satisfy them, as it can for a gate that none reads.

These are clauses that Lagniez, Marquis and Biere (2024) would find blocked. As the bit goes with them, and is
never set, the clauses that were learned from the whole formula still hold.
"""

from __future__ import annotations

from localicl.compile.propagate import (
    DECIDED,
    FUNCTION,
    IF_ONE,
    KIND,
    NEED,
    ONE,
    TALLY,
    Network,
    decide,
    unflagged,
)
from localicl.model.functions import THRESHOLD, UNSET
from localicl.runtime.kernels import helper
from localicl_backends.search.kernels.state import STEPS, TRIED, SearchState

#: Two clauses are not compared if they have more pairs of literals than this.
MOST_PAIRS = 200
#: The steps of looking at one use of a hidden bit.
TRIAL_STEPS = 3


@helper
def _clash(net: Network, f: int, g: int, bit: int) -> bool:
    """Whether two clauses have another open bit with opposite signs, so that their resolvent always holds."""
    if (net.starts[f + 1] - net.starts[f]) * (net.starts[g + 1] - net.starts[g]) > MOST_PAIRS:
        return False
    for i in range(net.starts[f], net.starts[f + 1]):
        if net.bits[i] != bit and net.assignment[net.bits[i]] == UNSET:
            for j in range(net.starts[g], net.starts[g + 1]):
                if net.bits[j] == net.bits[i] and net.signs[j] != net.signs[i]:
                    return True
    return False


@helper
def _is_absorbing(net: Network, s: SearchState, bit: int) -> bool:
    """Whether all that is left of its functions are clauses, with no resolvent on it that can fail."""
    first = net.use_starts[bit]
    for use in range(first, net.use_starts[bit + 1]):
        f = net.uses[use, FUNCTION]
        s.registers[STEPS] += TRIAL_STEPS
        if net.state[f, DECIDED]:
            continue
        if f >= net.hard or net.state[f, KIND] != THRESHOLD or net.state[f, NEED] - net.state[f, TALLY] != 1:
            return False
        s.registers[STEPS] += use - first
        for earlier in range(first, use):
            g = net.uses[earlier, FUNCTION]
            is_opposite = net.uses[earlier, IF_ONE] != net.uses[use, IF_ONE]
            if is_opposite and not net.state[g, DECIDED] and not _clash(net, f, g, bit):
                return False
    return True


@helper
def absorb(net: Network, s: SearchState, at: int, end: int) -> int:
    """Tries the hidden bits of each function that the trail has decided, from `at` on.

    A bit is tried again only for what was decided after its last trial.
    """
    before = s.registers[TRIED]
    while at < end:
        event = net.trail[at]
        at += 1
        if event >= 0:
            continue
        for bit in net.bits[net.starts[unflagged(event)] : net.starts[unflagged(event) + 1]]:
            if s.is_shown[bit] or net.assignment[bit] != UNSET or s.trials[bit] >= before + at:
                continue
            s.trials[bit] = before + end
            if _is_absorbing(net, s, bit):
                for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
                    if not net.state[net.uses[use, FUNCTION], DECIDED]:
                        end = decide(net, net.uses[use, FUNCTION], ONE, end)
    s.registers[TRIED] += end
    return end
