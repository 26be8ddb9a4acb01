"""What making the list will take. The list itself estimates its answers."""

from __future__ import annotations

from localicl.compile.probes import probes_of
from localicl.engine.arithmetic import information
from localicl_backends.listing.shell import Shell
from localicl_backends.shared.columns import reading_steps
from localicl_backends.shared.timings import SECONDS

#: The steps for each bit of each description, most of them spent on fresh memory.
BIT_STEPS = 0.04


def expected_size(shell: Shell) -> float:
    return float(max(shell.size * 2.0 ** -information(shell.others), 1))


def shell_seconds(shell: Shell) -> float:
    steps = BIT_STEPS * len(shell.centre) + reading_steps(probes_of(shell.others))
    return shell.size * (shell.most * SECONDS["listing.rank"] + steps * SECONDS["listing.step"])


def solver_seconds(models: int) -> float:
    return SECONDS["worker"] + models * SECONDS["listing.model"]
