"""Whether an executable can be given the user's own file.

We read many dialects that counters would misread in silence, so only the competition's plain form passes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from localicl.engine.protocol import Capabilities
from localicl.formats.dimacs.directives import Directives
from localicl.formats.files import COMPRESSIONS, byte_pieces, gathered
from localicl.model.problem import Problem
from localicl.runtime.process import named_scratch

_LAYOUT = re.compile(
    r"(?:c(?:[ \t][^\n]*+)?\n|\n)*+"
    r"p cnf +[0-9]+ +(?P<clauses>[0-9]+) *\n"
    r"(?:(?: *+-?[1-9][0-9]*+)++ ++0 *+\n|c(?:[ \t][^\n]*+)?\n|\n)*+"
)
_COMMENT = re.compile(r"^c.*", re.MULTILINE)
_SHOW = re.compile(r"c p show(?: +[1-9][0-9]*)+ +0 *")
_WEIGHT = re.compile(r"c p weight +(-?[0-9]+) +[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})? +0 *")


@contextmanager
def plain_file(path: str, problem: Problem, can: Capabilities) -> Iterator[str | None]:
    """The path of the file's text, unpacked if need be, or None if such a counter might misread it."""
    text = b"".join(gathered(byte_pieces(path))).decode("latin-1") if os.path.isfile(path) else ""
    if not _is_plain(text, problem, can):
        yield None
    elif os.path.splitext(path.lower())[1] in COMPRESSIONS:
        with named_scratch(text) as unpacked:
            yield unpacked
    else:
        yield os.path.abspath(path)


def _is_plain(text: str, problem: Problem, can: Capabilities) -> bool:
    layout = _LAYOUT.fullmatch(text)
    if not layout or int(layout["clauses"]) != len(problem.examples):
        return False
    return _has_plain_clauses(text[layout.end("clauses") :], problem) and _has_plain_directives(
        text, layout.end("clauses"), problem, can
    )


def _has_plain_clauses(body: str, problem: Problem) -> bool:
    """None is empty or has a variable twice, and no two units clash."""
    clauses = problem.examples
    tokens = np.fromstring(_COMMENT.sub("", body), np.int64, sep=" ")
    if not len(clauses) or not clauses.widths.all() or len(tokens) != len(clauses.literals) + len(clauses):
        return False
    units = set(clauses.literals[clauses.starts[:-1][clauses.widths == 1]].tolist())
    return not any(-unit in units for unit in units)


def _has_plain_directives(text: str, header_end: int, problem: Problem, can: Capabilities) -> bool:
    """Any projection and weights follow the header in the competition's form, and the counter takes them."""
    others = Directives()
    weighted = set()
    listed = []
    for comment in _COMMENT.finditer(text):
        is_in_place = comment.start() > header_end
        if is_in_place and (weight := _WEIGHT.fullmatch(comment[0])):
            weighted.add(int(weight[1]))
        elif is_in_place and _SHOW.fullmatch(comment[0]):
            listed += comment[0].split()[3:-1]
        else:
            others.read(0, comment[0])
    if others.shown or others.weights or others.multiplier or len(set(listed)) < len(listed):
        return False
    # A projecting counter may take no projection for an empty one.
    if not (problem.is_projected if can.projection else problem.shown is None):
        return False
    if problem.unit is None:
        return True
    shown = set(problem.visible_bits.tolist())
    return can.weights and bool(weighted) and all(-x in weighted and abs(x) in shown for x in weighted)
