"""DIMACS CNF, as a disjunction context in which every label is 1."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from localicl.arrays import Array, distinct, flatten, owners, starts_of
from localicl.errors import InputError
from localicl.formats.dimacs.directives import Directives, Task, check_range, read_integers
from localicl.formats.dimacs.text import CLAUSE_CHARACTERS, Block, DimacsText
from localicl.formats.files import located, note
from localicl.model.families import LiteralDisjunction
from localicl.model.functions import THRESHOLD, XOR, Functions, Threshold
from localicl.model.inputs import literals, read_functions
from localicl.model.prior import Weights
from localicl.model.problem import Problem
from localicl.numbers import MAX_BITS, Number, bit_count
from localicl.runtime.limits import checkpoint, reserve

#: The peak memory for each character of the clauses that are being read, and for each variable.
_CHARACTER_BYTES = 40
_VARIABLE_BYTES = 10


def parse_dimacs(text: str | Iterable[str], default_weight: Number | None = None) -> Problem:
    """From the whole text, or from pieces that are whole lines."""
    return problem_of(DimacsText([text] if isinstance(text, str) else text, default_weight))


def problem_of(text: DimacsText) -> Problem:
    n, declared = text.n, text.declared
    batches = []
    for tokens in _whole_clauses(text.blocks, n):
        ends = np.flatnonzero(tokens == 0)
        starts = np.concatenate([[0], ends - np.arange(len(ends))])
        batches.append(_disjunctions(starts, tokens[tokens != 0], n))
    clauses = sum(map(len, batches))
    # Joining them copies each array, and takes as much again for the sums of the sizes.
    reserve(sum(batch.literals.nbytes + 5 * batch.starts.nbytes for batch in batches), "the formula")
    examples = Functions.join([*batches, _xors(text.directives.xors, n)])
    if len(examples) < declared:
        raise InputError(
            f"the header promises {declared} clauses but {len(examples)} follow; the file seems cut off"
        )
    if len(examples) > declared and clauses != declared:
        note(f"the header says {declared} clauses but there are {len(examples)}; all of them are used")
    reserve(_VARIABLE_BYTES * n, "the formula")
    return _context(n, examples, text.task, text.directives.names(n))


def _whole_clauses(blocks: list[Block], n: int) -> Iterator[Array]:
    """The numbers of each block, cut after a 0, as a clause may run on into the next block."""
    waiting: list[Array] = []
    last = 0
    for first, text in blocks:
        checkpoint("reading")
        if not text.strip():
            continue
        tokens = _tokens(first, text, n)
        last = first + text.rstrip().count("\n")
        ends = np.flatnonzero(tokens == 0)
        if len(ends):
            yield np.concatenate([*waiting, tokens[: ends[-1] + 1]])
            waiting.clear()
            tokens = tokens[ends[-1] + 1 :]
        waiting.append(tokens)
    if any(map(len, waiting)):
        raise InputError(f"line {last}: the last clause has no closing 0; the file seems cut off")


def _tokens(first: int, text: str, n: int) -> Array:
    """Read in bulk; line by line only to say where a fault is."""
    reserve(_CHARACTER_BYTES * len(text), "the formula")
    data = f" {text} ".encode(errors="replace")
    if not data.translate(None, CLAUSE_CHARACTERS):
        codes = np.frombuffer(data, np.uint8)
        signs = np.flatnonzero((codes == ord("-")) | (codes == ord("+")))
        if (codes[signs - 1] <= ord(" ")).all() and (codes[signs + 1] >= ord("0")).all():
            tokens = np.fromstring(data, np.int64, sep=" ")
            if -n <= tokens.min() and tokens.max() <= n:
                return tokens
    for line, clause in enumerate(text.split("\n"), first):
        words = re.findall(r"[^ \t]+", clause)
        with located(f"line {line}; the file seems cut off" if words[-1:] == ["-"] else f"line {line}"):
            values = read_integers(words)
        check_range(line, list(filter(None, values)), n)
    raise InputError("the clauses cannot be read")


def _disjunctions(starts: Array, values: Array, n: int) -> Functions:
    """Repeated literals are dropped, and a clause with a literal and its negation is the constant 1."""
    shift = n.bit_length() + 1
    # A key holds the clause, the variable and the sign, from its high bits down.
    keys = distinct(owners(starts) << shift | np.abs(values) << 1 | (values < 0))
    rows = keys >> shift
    bits = (keys & (1 << shift) - 1) >> 1
    goals = np.ones(len(starts) - 1, int)
    goals[rows[1:][keys[1:] >> 1 == keys[:-1] >> 1]] = 0
    keep = goals[rows] == 1
    starts = starts_of(np.bincount(rows[keep], minlength=len(goals)))
    return Functions.build(THRESHOLD, starts, np.where(keys & 1, -bits, bits)[keep], goals)


def _xors(lines: list[tuple[int, list[int]]], n: int) -> Functions:
    """A variable that occurs twice cancels."""
    rows = []
    parities = []
    for line, values in lines:
        checkpoint()
        check_range(line, values, n)
        rows.append([bit for bit, times in Counter(map(abs, values)).items() if times % 2])
        parities.append(1 + sum(value < 0 for value in values))
    return Functions.build(XOR, *flatten(rows), np.array(parities, int)) if rows else Functions.join([])


def _context(n: int, examples: Functions, task: Task, names: dict[int, str]) -> Problem:
    shown = None
    if task.shown is not None:
        shown = np.zeros(n, bool)
        shown[np.array(task.shown, int) - 1] = True
    return Problem(
        LiteralDisjunction(n),
        examples,
        np.ones(len(examples), np.uint8),
        _weights(n, task.weights),
        names=names,
        shown=shown,
        unit=task.unit,
        negative=task.negative,
        is_projected=task.is_projected,
        is_multiplied=task.is_multiplied,
    )


def _weights(n: int, given: dict[int, tuple[int, int]]) -> Weights:
    if not given:
        return Weights.uniform(n)
    places = {(1, 1): 0}
    index = np.zeros(n, np.int64)
    index[np.array(list(given)) - 1] = [places.setdefault(pair, len(places)) for pair in given.values()]
    return Weights(tuple(places), index)


def _at_most(constraint: Any, number: int) -> Threshold:
    """At most k of the literals are true when all the others are false."""
    given, bound, *weights = constraint
    if weights and any(weight != 1 for weight in weights[0]):
        raise InputError(f"cardinality constraint {number} has weights, which cannot be counted")
    counts = Counter(given)
    if max(counts.values(), default=1) > 1:
        raise InputError(f"cardinality constraint {number} repeats a literal, which cannot be counted")
    kept = [-literal for literal in counts if -literal not in counts]
    always = (len(counts) - len(kept)) // 2  # Of a literal and its negation, one is true.
    return Threshold(kept, len(kept) - (bound - always))


def from_pysat(cnf: Any, n: int | None = None) -> Problem:
    """From PySAT's `CNF`, `CNFPlus` or `WCNF` with only hard clauses, or from a list of clauses.

    PySAT forgets unused variables; `n` restores them.
    """
    if getattr(cnf, "soft", None):
        raise InputError("a formula with soft clauses has no count; only its hard clauses can be counted")
    rows = literals(cnf.hard if hasattr(cnf, "hard") else getattr(cnf, "clauses", cnf), "clause")
    constraints = getattr(cnf, "atmosts", None) or getattr(cnf, "atms", ())
    used = np.append(rows.literals, literals([item[0] for item in constraints], "constraint").literals)
    highest = int(np.abs(used).max(initial=getattr(cnf, "nv", 0)))
    most = MAX_BITS if n is None else bit_count(n)
    if not used.all() or highest > most:
        raise InputError(f"the clauses must hold non-zero literals over at most {most} variables")
    n = n or highest
    thresholds = read_functions(map(_at_most, constraints, range(1, len(constraints) + 1)), n, "constraint")
    directives = Directives()
    with located("its comments"):
        for line, comment in enumerate(getattr(cnf, "comments", ()), 1):
            directives.read(line, comment.strip())
        examples = Functions.join([_disjunctions(rows.starts, rows.literals, n), thresholds])
        return _context(n, examples, directives.task(n), directives.names(n))
