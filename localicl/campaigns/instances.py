"""What the user names, as instances: files, folders of them, problems and families to draw from."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from localicl.errors import InputError, LocalICLError, brief
from localicl.formats.files import Path, suffix
from localicl.formats.load import load
from localicl.formats.opening import FORMATS
from localicl.model.families import FAMILIES
from localicl.model.generate import Recipe
from localicl.model.noise import Noise, flip_rates
from localicl.model.problem import Problem
from localicl.numbers import Factored
from localicl.runtime.limits import checkpoint

Source = Path | Problem | Recipe

#: Problems are kept in memory up to this many literals in all. Later ones are read again for each run.
KEPT_LITERALS = 20_000_000
#: A weighted file's common factor is multiplied out for its digest if that takes at most this many bits.
MULTIPLIED_BITS = 500_000


@dataclass(frozen=True)
class Instance:
    name: str
    #: Gives the problem. It is made of partial functions, so that an executor can pickle it.
    read: Callable[[], Problem]
    #: The DIMACS file that says all of it, if there is one.
    path: str | None = None
    #: Whether it is one of a family's draws.
    is_drawn: bool = False
    #: What `read_all` learns: the digest and the question, or why it cannot be read.
    content: str = ""
    question: str = "count"
    fault: str = ""


def find_instances(
    sources: Source | Iterable[Source], repeats: int = 1, noise: Any = None, prior: Any = None, **reading: Any
) -> list[Instance]:
    """Each family is drawn `repeats` times. `reading` goes to `load`. Nothing is read yet."""

    def instance(name: str, original: Callable[[], Problem], **facts: Any) -> Instance:
        return Instance(name, partial(_assumed, original, noise, prior), **facts)

    if isinstance(sources, str) or not isinstance(sources, Iterable):
        sources = [sources]
    is_as_written = all(setting is None for setting in (noise, prior, *reading.values()))
    found = []
    for position, source in enumerate(sources, 1):
        if isinstance(source, str) and source.partition(":")[0] in FAMILIES and not os.path.exists(source):
            source = Recipe.parse(source)
        if isinstance(source, Recipe):
            for seed in range(source.seed, source.seed + repeats):
                recipe = replace(source, seed=seed)
                found.append(instance(str(recipe), partial(_drawn, recipe), is_drawn=True))
        elif isinstance(source, Problem):
            found.append(instance(f"problem {position}", partial(_given, source)))
        elif isinstance(source, str | os.PathLike):
            for path in _files(os.fspath(source), with_tables=bool(reading.get("family"))):
                is_dimacs = FORMATS.get(suffix(path)) == "dimacs"
                own = os.path.abspath(path) if is_dimacs and is_as_written else None
                found.append(instance(path, partial(load, path, **reading), path=own))
        else:
            raise InputError(f"an instance is a file, a folder, a family or a Problem, not {brief(source)}")
    return list({each.name: each for each in found}.values())


def _assumed(original: Callable[[], Problem], noise: Any, prior: Any) -> Problem:
    """`noise` may be a function of the problem's own rate."""
    problem = original()
    return problem.assuming(noise(problem.noise) if callable(noise) else noise, prior)


def _drawn(recipe: Recipe) -> Problem:
    return recipe.draw()[0]


def _given(problem: Problem) -> Problem:
    return problem


def _files(path: str, with_tables: bool) -> list[str]:
    """In a folder, tables count only if a class is given, since they are often notes beside the instances."""
    if path != "-" and not os.path.exists(path):
        raise InputError(f"{path}: there is no such file or folder")
    if not os.path.isdir(path):
        return [path]
    kinds = [extension for extension, kind in FORMATS.items() if with_tables or kind in ("json", "dimacs")]
    paths = (os.path.join(root, name) for root, _, names in os.walk(path) for name in names)
    files = sorted(each for each in paths if suffix(each) in kinds)
    if not files:
        raise InputError(f"{path}: the folder has no file that ends in {', '.join(kinds)}")
    return files


def read_all(instances: list[Instance], keep_all: bool) -> Iterator[Instance]:
    """Each instance with its digest and its question, or with its fault."""
    literals = 0
    for done, instance in enumerate(instances):
        checkpoint("reading", done, len(instances))
        try:
            problem = instance.read()
        except LocalICLError as error:
            yield replace(instance, fault=str(error))
            continue
        literals += len(problem.examples.literals)
        # A pipe cannot be read twice.
        can_wait = not keep_all and literals > KEPT_LITERALS and os.path.isfile(instance.name)
        yield replace(
            instance,
            read=instance.read if can_wait else partial(_given, problem),
            content=digest(problem),
            question=question_of(problem),
        )


def question_of(problem: Problem) -> str:
    return "p" if len(problem.queries) else "count"


def digest(problem: Problem) -> str:
    """Of what the answer depends on. Logs are keyed by it, so it must stay the same in later releases."""
    unit, factors = _unit(problem.unit)
    pairs = [flip_rates(problem.noise)[0].as_integer_ratio(), unit, *problem.weights.pairs]
    hasher = hashlib.sha256(repr([problem.unit is None, _hexadecimal(pairs)]).encode())
    arrays = [problem.labels, problem.weights.index]
    if problem.shown is not None:
        arrays.append(problem.shown)
    for functions in (problem.examples, problem.constraints, problem.queries):
        arrays += [functions.kinds, functions.starts, functions.literals, functions.values]
    for array in arrays:
        hasher.update(len(array).to_bytes(8) + array.astype("<i4").tobytes())
    # Each of these enters only where it is used, which leaves the digests of all other problems alone.
    rates = sorted(problem.own_noise.items())
    if isinstance(problem.noise, Noise):
        rates.append((-1, problem.noise))
    extras: dict[str, list[tuple[int, ...]]] = {
        "rates": [(row, *each.as_integer_ratio()) for row, rate in rates for each in flip_rates(rate)],
        "negative": [(literal,) for literal in sorted(problem.negative)],
        "factors": factors,
    }
    for name, rows in extras.items():
        if rows:
            hasher.update(repr([name, _hexadecimal(rows)]).encode())
    return hasher.hexdigest()


def _unit(unit: Factored | None) -> tuple[tuple[int, int], list[tuple[int, ...]]]:
    """The unit as a ratio if that is short, and otherwise as its (numerator, denominator, power) factors."""
    if unit is None:
        return (0, 1), []
    factors = [(*base.as_integer_ratio(), power) for base, power in unit.powers]
    if sum((top * bottom).bit_length() * power for top, bottom, power in factors) <= MULTIPLIED_BITS:
        return unit.exact().as_integer_ratio(), []
    return (0, 1), [*sorted(factors)]


def _hexadecimal(rows: Iterable[Iterable[int]]) -> list[list[str]]:
    """Decimal digits would take quadratic time, and the interpreter limits their number."""
    return [list(map(hex, row)) for row in rows]
