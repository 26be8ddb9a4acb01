"""A DIMACS file, parted into the lines of its clauses and all that it says besides."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from localicl.caching import cached_property
from localicl.compile.cnf import Cnf
from localicl.errors import InputError
from localicl.formats.dimacs.directives import Directives, Task
from localicl.formats.files import check_length
from localicl.numbers import Number

#: A run of lines that do not start as a clause does, after the line break before them.
_DIRECTIVES = re.compile(r"(\n[ \t]*+[^\s0-9+-][^\n]*+(?:\n[ \t]*+[^\s0-9+-][^\n]*+)*+)")
CLAUSE_CHARACTERS = b"0123456789+- \t\n"
#: Python's own lists pay for at most so many characters of clauses, and so many variables.
SMALL_CHARACTERS, SMALL_VARIABLES = 1 << 19, 1 << 17

#: Lines of clauses, with the number of the first.
Block = tuple[int, str]


class DimacsText:
    """From pieces that are whole lines."""

    def __init__(self, pieces: Iterable[str], default_weight: Number | None = None) -> None:
        self.directives = Directives()
        self.blocks = _parted(pieces, self.directives)
        self.n, self.declared = self.directives.sizes()
        self._default_weight = default_weight

    @cached_property
    def task(self) -> Task:
        return self.directives.task(self.n, self._default_weight)

    def small_cnf(self) -> Cnf | None:
        """What the task sums, if the file is small, has nothing amiss, and weighs every model above 0."""
        is_small = sum(len(text) for _, text in self.blocks) <= SMALL_CHARACTERS and self.n <= SMALL_VARIABLES
        clauses = self._clauses() if is_small and not self.directives.xors else None
        if clauses is None or self.task.may_vanish:
            return None
        return Cnf(self.n, list(_without_repeats(clauses)), self.task.weights, self.task.shown)

    def _clauses(self) -> list[list[int]] | None:
        """None for any fault, which `problem_of` will name."""
        data = " ".join(text for _, text in self.blocks).encode(errors="replace")
        try:
            tokens = list(map(int, data.split()))
        except ValueError:
            return None
        if data.translate(None, CLAUSE_CHARACTERS) or tokens[-1:] != [0] or max(map(abs, tokens)) > self.n:
            return None
        ends = [place for place, token in enumerate(tokens) if not token]
        clauses = [tokens[before + 1 : end] for before, end in pairwise([-1, *ends])]
        return clauses if len(clauses) == self.declared else None


def _without_repeats(clauses: list[list[int]]) -> Iterator[list[int]]:
    """A clause with a literal and its negation always holds, and is left out."""
    for clause in clauses:
        variables = len(set(map(abs, clause)))
        if variables == len(clause):
            yield clause
        elif variables == len(set(clause)):
            yield sorted(set(clause))


def _parted(pieces: Iterable[str], directives: Directives) -> list[Block]:
    """The clauses' lines. All other lines go to `directives`."""
    blocks = []
    line = length = 0
    trailer: list[str] | None = None
    for piece in filter(None, pieces):
        length += len(piece)
        check_length(length)
        first = line + 1
        kept = []
        # Clauses and runs of other lines come in turn, and each line is led by its line break.
        for turn, part in enumerate(_DIRECTIVES.split("\n" + piece.removesuffix("\n"))):
            breaks = part.count("\n")
            if trailer is not None:
                trailer += part.split()[:2]
            elif turn % 2:
                trailer = _read_run(part, line, directives)
                kept.append("\n" * breaks)
            else:
                kept.append(part)
            line += breaks
        if trailer is not None and trailer[1:] not in ([], ["0"]):
            raise InputError(f"line {trailer[0]}: more follows the closing %")
        blocks.append((first, "".join(kept)[1:]))
    return blocks


def _read_run(run: str, before: int, directives: Directives) -> list[str] | None:
    """Stops at SATLIB's closing `%`, whose lone 0 is no clause, and gives its line and what follows."""
    lines = run.split("\n")[1:]
    for index, text in enumerate(map(str.strip, lines), 1):
        if text == "%":
            return [str(before + index), *lines[index:]]
        directives.read(before + index, text)
    return None
