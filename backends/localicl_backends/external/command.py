"""Any executable that prints a model count."""

from __future__ import annotations

import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from localicl.compile.cnf import Cnf
from localicl.engine.protocol import Capabilities, Counter
from localicl.errors import (
    BackendBroken,
    BackendFailed,
    BackendNotInstalled,
    BackendUnsuitable,
    OutOfMemory,
    brief,
)
from localicl.runtime.limits import budget
from localicl.runtime.process import POLL_SECONDS, Process, named_scratch, scratch_file

#: The competition's convention for SAT solvers, which some counters follow.
SUCCESS = (0, 10, 20)
_NUMBER = re.compile(r"[0-9]+(/1|(\.[0-9]*)?([eE][+-]?[0-9]{1,3})?)")
_RESULT = re.compile(r"^(?:s p?mc|c s (exact|approx) \S+ (\S+))[ \t]+(\S+)[ \t\r]*\n", re.MULTILINE)


@dataclass(frozen=True)
class Command(Counter):
    """Runs `command`, with no shell. `{cnf}` stands for the file; without it the CNF is standard input."""

    name = "command"
    command: tuple[str, ...] = ()
    #: Whether it honours `c p show`.
    projection: bool = False
    capabilities = Capabilities(projection=True)

    def __post_init__(self) -> None:
        if not (
            self.command
            and not isinstance(self.command, str)
            and all(isinstance(x, str) for x in self.command)
        ):
            raise ValueError(
                'command must be a list of strings in a --config file, such as ["sharpsat", "{cnf}"]'
            )

    def run(self, cnf: Cnf, seed: int) -> int:
        if cnf.shown is not None and not self.projection:
            raise BackendUnsuitable(
                f"{self.command[0]} may ignore a projection; set projection = true if it does not"
            )
        with (
            named_scratch(cnf.dimacs(support=self.projection)) as path,
            open(path) as given,
            scratch_file() as output,
        ):
            argv = [word.replace("{cnf}", path).replace("{seed}", str(seed)) for word in self.command]
            try:
                process = Process(argv, stdin=given, stdout=output)
            except FileNotFoundError:
                raise BackendNotInstalled(f"the executable {brief(argv[0])} was not found") from None
            except OSError as error:
                raise BackendBroken(f"the executable {brief(argv[0])} does not start: {error}") from None
            try:
                while process.child.poll() is None:
                    with suppress(subprocess.TimeoutExpired):
                        process.child.wait(min(POLL_SECONDS, budget().seconds))
                        break
                    process.police(argv[0], output.tell())
                ending = f"{argv[0]} {process.ending()}"
            finally:
                process.kill(strays=True)
            if process.child.returncode not in SUCCESS:
                raise (OutOfMemory if process.child.returncode == -9 else BackendFailed)(ending)
            output.seek(0)
            return _count_in(output.read().decode(errors="replace"), ending)


def _count_in(text: str, ending: str) -> int:
    """The count on the result line. A line with no end may have been cut short, so it is not one."""
    results = _RESULT.findall(text)
    if not results and re.search(r"^s UNSATISFIABLE\s*\n", text, re.MULTILINE):
        return 0
    counts = set()
    for kind, notation, value in results:
        # ApproxMC's executable prints the old result line, which does not say that it is approximate.
        if kind == "approx" or (not kind and "ApproxMC" in text):
            raise BackendUnsuitable(f"the count is approximate, but a command must be exact: {ending}")
        number = Decimal(value.removesuffix("/1")) if _NUMBER.fullmatch(value) else None
        is_whole = number is not None and number == int(number) and int(number.as_tuple().exponent) <= 0
        if number is None or not is_whole or (notation not in ("", "int", "frac") and number >= 2**53):
            raise BackendFailed(f"{brief(value)} is not a count with all its digits: {ending}")
        counts.add(int(number))
    if len(counts) != 1:
        raise BackendFailed(
            f"there is {'more than one count' if counts else 'no whole result line'}: {ending}"
        )
    return counts.pop()
