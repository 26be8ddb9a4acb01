"""A counter starts on a small CNF at once, while our own engines are still loading."""

from __future__ import annotations

from argparse import Namespace
from fractions import Fraction
from functools import partial

from localicl.cli.counts.answer import Answer, is_weighted
from localicl.cli.options import single
from localicl.compile.cnf import Cnf
from localicl.engine.calls import as_rounded, checked_count, quick_count
from localicl.engine.config import resolve
from localicl.engine.protocol import Counter, Engine
from localicl.formats.dimacs.directives import Task
from localicl.formats.dimacs.text import DimacsText
from localicl.formats.files import located, shown_name, suffix
from localicl.formats.opening import FORMATS, opened
from localicl.numbers import Rounded
from localicl.runtime.progress import explain
from localicl.runtime.racing import can_race, first_of

#: The arguments that may be given, as they change neither the problem nor how its file is read.
_NEUTRAL = {"command", "file", "backend", "config", "timeout", "seed", "jobs", "json", "out", "verbose"}
#: Loading our engines during a race would use up a time limit of fewer seconds than this.
SHORT_TIMEOUT = 2.0


def is_plain(arguments: Namespace) -> bool:
    """Whether the count of a CNF is asked for just as its file has it."""
    given = {name for name, value in vars(arguments).items() if value is not None}
    is_hurried = arguments.timeout is not None and arguments.timeout < SHORT_TIMEOUT
    is_special = given - _NEUTRAL or is_hurried or arguments.seed < 0
    return FORMATS.get(suffix(arguments.file)) == "dimacs" and not is_special


def raced(arguments: Namespace) -> Answer | None:
    """None, with the file unread, if the backend has no counter to race or there is no room for one."""
    backend = resolve(single(arguments, "backend"), arguments.config)
    if not (isinstance(backend, Engine) and can_race() and (rivals := backend.rivals())):
        return None
    with located(shown_name(arguments.file)):
        text = DimacsText(opened(arguments.file, None)[2])
        cnf = text.small_cnf()
    if cnf is None:
        return _by_engine(backend, text, arguments)
    counter, rest = rivals
    theirs = partial(_by_counter, counter, cnf, text.task, arguments.seed, backend.name)
    return first_of(partial(_by_engine, rest, text, arguments), theirs)


def _by_engine(engine: Engine, text: DimacsText, arguments: Namespace) -> Answer:
    from localicl.cli.counts.solving import solved
    from localicl.formats.dimacs.problems import problem_of
    from localicl.learners.posterior import Posterior

    with located(shown_name(arguments.file)):
        problem = problem_of(text)
    return solved(arguments, Posterior(problem, engine, arguments.seed))


def _by_counter(counter: Counter, cnf: Cnf, task: Task, seed: int, backend: str) -> Answer:
    value: Fraction | Rounded
    if task.unit and is_weighted(task):
        value = Rounded(task.unit.rounded()) * as_rounded(quick_count(counter, cnf, seed))
    else:
        value = Fraction(task.unit.exact() if task.unit else 1) * checked_count(counter, cnf, seed)
    explain("%s ends first, on the whole formula", counter.name)
    return Answer(task, value, {"guarantee": "exact", "backend": backend, "routes": [counter.name]})
