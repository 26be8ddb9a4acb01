"""A small CNF on which two backends still disagree, by delta debugging (Zeller and Hildebrandt, 2002)."""

from __future__ import annotations

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from localicl.campaigns.answers import Answer, abridged
from localicl.campaigns.compare import Entrant, entrants_of
from localicl.campaigns.draft import CUTS, Draft
from localicl.campaigns.instances import Instance, Source, find_instances, question_of
from localicl.campaigns.measure import answered
from localicl.campaigns.verdicts import Disagreement, judge
from localicl.engine.protocol import Backend
from localicl.errors import InputError, LocalICLError, LocalICLWarning, OutOfTime
from localicl.formats.export import to_dimacs
from localicl.formats.files import Path, printable, text_pieces, write_text
from localicl.formats.load import load
from localicl.formats.log import Run
from localicl.model.problem import Problem
from localicl.numbers import whole_number
from localicl.runtime.limits import Limits, checkpoint

#: A trial may take this many times as long as the last one that showed the disagreement, plus a second.
PATIENCE = 3


@dataclass(frozen=True, repr=False)
class Shrunk:
    """What `shrink` gives."""

    #: The CNF, with each backend's count in its comments.
    dimacs: str
    variables: int
    clauses: int
    disagreement: Disagreement
    #: The number of CNFs that were tried.
    trials: int
    #: The methods that counted it.
    routes: list[str]
    #: Whether no single cut is left that keeps the disagreement. False if time ran out first.
    is_minimal: bool = False

    def save(self, path: Path) -> None:
        write_text(path, self.dimacs)

    def __repr__(self) -> str:
        size = f"{self.variables} variables and {self.clauses} clauses"
        return f"<Shrunk to {size}: the counts first differ at digit {self.disagreement.digit}>"


def shrink(
    instance: Source,
    backends: Sequence[str | Backend],
    *,
    timeout: float | None = None,
    memory: int | str | None = None,
    seed: int = 0,
    config: Path | None = None,
    on_step: Callable[[Shrunk], object] | None = None,
    **reading: Any,
) -> Shrunk:
    """Cuts down an instance on which two exact backends give different answers, for as long as they do.

    When `timeout` passes, the smallest CNF so far is the result. `on_step` is given each smaller one.
    `noise`, `prior` and the keywords of `load` say how to read the instance.
    """
    entrants = entrants_of(backends, config)
    if len(entrants) != 2:
        raise InputError(f"shrinking takes two different backends, not {len(entrants)}")
    for entrant in entrants:
        if entrant.blank.guarantee != "exact":
            raise InputError(f"{entrant.blank.backend} is not exact, so another answer shows no fault in it")
    found = find_instances(instance, **reading)
    if len(found) != 1:
        raise InputError(f"shrinking takes one instance, not {len(found)}")
    with Limits(timeout, memory).applied(), tempfile.TemporaryDirectory() as folder:
        search = _Search(entrants, whole_number(seed, "seed"), os.path.join(folder, "trial.cnf"), on_step)
        search.start(found[0])
        try:
            search.finish()
        except OutOfTime:
            return search.result()
        return replace(search.result(), is_minimal=True)


class _Search:
    #: The smallest CNF so far, and the seconds that the backends took on it.
    best: Draft
    seconds: float

    def __init__(
        self, entrants: list[Entrant], seed: int, path: str, on_step: Callable[[Shrunk], object] | None
    ) -> None:
        self.entrants = entrants
        self.seed = seed
        self.path = path
        self.on_step = on_step
        #: The backends' runs on the smallest CNF.
        self.runs: list[Run] = []
        self.tried: set[int] = set()

    def start(self, instance: Instance) -> None:
        """Finds the disagreement in the instance, and then in a CNF. Here a backend's failure is an error."""
        problem = instance.read()
        runs = self._runs(problem, instance.path, instance.name)
        if not (disagreement := judge(runs)[1]):
            answer = abridged(runs[0].values) or "that no description fits"
            raise InputError(
                f"{instance.name}: the backends agree on {answer}, so there is nothing to shrink"
            )
        for text in _as_cnfs(instance, problem, disagreement.query):
            with suppress(InputError):
                if self._improves(Draft.parse(text)):
                    return
        raise InputError(
            f"{disagreement}\nThey agree once it is written as a plain CNF, so it cannot be cut."
        )

    def finish(self) -> None:
        """Goes through the kinds of cut until none of them helps."""
        before = None
        while self.best != before:
            before = self.best
            for pieces_of, without in CUTS:
                self._cut(pieces_of, without)

    def _cut(
        self, pieces_of: Callable[[Draft], list[Any]], without: Callable[[Draft, set[Any]], Draft]
    ) -> None:
        """Tries to do without each half of the pieces, then each quarter, and so on down to each one."""
        pieces = pieces_of(self.best)
        size = len(pieces)
        while size:
            end = len(pieces)
            # From the back, so that a cut renumbers none of the pieces that are still to be tried.
            while end > 0:
                start = max(end - size, 0)
                if self._survives(without(self.best, set(pieces[start:end]))):
                    pieces = pieces_of(self.best)
                end = min(start, len(pieces))
            size = min(size, len(pieces) + 1) // 2

    def _survives(self, draft: Draft) -> bool:
        """A trial that fails or is slow shows no disagreement."""
        checkpoint(f"shrinking {len(self.best.clauses)} clauses")
        try:
            with Limits(PATIENCE * self.seconds + 1).applied():
                return self._improves(draft)
        except LocalICLError:
            checkpoint()
            return False

    def _improves(self, draft: Draft) -> bool:
        """Whether the backends disagree on it, in which case it becomes the best."""
        text = draft.dimacs()
        if hash(text) in self.tried:
            return False
        self.tried.add(hash(text))
        start = time.perf_counter()
        write_text(self.path, text)
        with warnings.catch_warnings(action="ignore", category=LocalICLWarning):
            problem = load(self.path)
        runs = self._runs(problem, self.path, "the shrunk CNF")
        if Answer.of(runs[0]).agrees(Answer.of(runs[1])):
            return False
        # A bug report needs a file that the counter itself gets wrong, not just our rewriting of it.
        if any(old.own_file and not new.own_file for old, new in zip(self.runs, runs)):
            return False
        self.best = draft
        self.runs = runs
        self.seconds = time.perf_counter() - start
        if self.on_step:
            self.on_step(self.result())
        return True

    def _runs(self, problem: Problem, path: str | None, name: str) -> list[Run]:
        runs = []
        for entrant in self.entrants:
            run = replace(entrant.blank, instance=name, seed=self.seed, question=question_of(problem))
            runs.append(answered(run, problem, entrant.backend, path))
        return runs

    def result(self) -> Shrunk:
        disagreement = judge(self.runs)[1]
        assert disagreement
        # With two backends there is no telling which is wrong.
        disagreement = replace(
            disagreement, claims=[replace(each, wrong=False) for each in disagreement.claims]
        )
        comments = "".join(
            f"c o {printable(run.backend)} (version {printable(run.version)}) counts {run.values[0]}\n"
            for run in self.runs
        )
        best = self.best
        routes = list(dict.fromkeys(route for run in self.runs for route in run.routes))
        return Shrunk(
            comments + best.dimacs(), best.n, len(best.clauses), disagreement, len(self.tried), routes
        )


def _as_cnfs(instance: Instance, problem: Problem, query: int | None) -> Iterator[str]:
    """The user's own text, with whatever oddities it has; then VS(S), and VS(S+) for the disputed query."""
    if instance.path:
        yield "".join(text_pieces(instance.path, errors="replace"))
    yield to_dimacs(problem)
    if query:
        yield to_dimacs(problem, problem.queries.take([query - 1]))
