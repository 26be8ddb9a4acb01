"""Whole problems as JSON."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from localicl.errors import InputError, brief, unknown
from localicl.model.families import FAMILIES, Family, TruthTable, family_named
from localicl.model.functions import Functions, LocalFunction, Table, Threshold, Xor
from localicl.model.inputs import literals, read_functions, read_labels
from localicl.model.noise import read_noise
from localicl.model.prior import Prior, Weights
from localicl.model.problem import Problem
from localicl.numbers import to_text

KEYS = ("class", "n", "noise", "prior", "constraints", "names", "examples", "queries")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        keys = [key for key, _ in pairs]
        raise InputError(f"the key {brief(max(found, key=keys.count))} is given twice in one object")
    return found


def _number(text: str) -> int | float | str:
    """12.0 is 12. A number that a float would round stays text, which is read exactly."""
    whole, _, fraction = text.partition(".")
    if fraction and not fraction.strip("0"):
        return int(whole)
    return float(text) if repr(float(text)) == text else text


def load_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_object, parse_float=_number)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: invalid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply; a problem needs four levels") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _checked(item: Any, required: Collection[str], valid: Collection[str], what: str) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise InputError(f"{what} must be an object with the keys {', '.join(required)}, not {brief(item)}")
    for key in sorted(item.keys() - valid):
        raise InputError(f"{what}: {unknown('key', key, valid)}")
    for key in sorted(required - item.keys()):
        raise InputError(f'{what}: the key "{key}" is missing')
    return item


def _list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{what} must be a list, not {brief(value)}")
    return value


def read_items(family: Family, items: Any, what: str) -> Functions:
    """Examples or queries. A query may carry a label, which is not used."""
    required = {"x", *["y"] * (what == "example"), *["table"] * isinstance(family, TruthTable)}
    for number, item in enumerate(_list(items, f"the {what} list"), 1):
        if type(item) is not dict or item.keys() != required:
            _checked(item, sorted(required), sorted({*required, "y"}), f"{what} {number}")
        if type(item["x"]) is not list:
            _list(item["x"], f'{what} {number}: "x"')
    if isinstance(family, TruthTable):
        return read_functions((Table(item["x"], item["table"]) for item in items), family.n, what)
    return family.functions(literals([item["x"] for item in items], what).checked(family.n, what))


def _constraint(item: Any, what: str) -> LocalFunction:
    _checked(item, ["x"], ["x", "at_least", "odd", "table"], what)
    if len(item) > 2 or not isinstance(item.get("odd", True), bool):
        raise InputError(f'{what} takes at most one of "at_least", "odd" (true or false) and "table"')
    if "table" in item:
        return Table(item["x"], item["table"])
    return Xor(item["x"], item["odd"]) if "odd" in item else Threshold(item["x"], item.get("at_least", 1))


def parse_json(text: str) -> Problem:
    data = _checked(load_json(text), ("class", "n", "examples"), KEYS, "the problem")
    family = family_named(data["class"], data["n"])
    examples = read_items(family, data["examples"], "example")
    given = [item["y"] for item in data["examples"]]
    negative = -1 if -1 in given else 0
    for number, label in enumerate(given, 1):
        if label != 1 and label != negative:
            raise InputError(
                f"example {number}: the label {brief(label)} does not fit; use all 0/1 or all ±1"
            )
    names = _list(data.get("names", []), '"names"')
    if names and (len(names) != family.n or not all(isinstance(name, str) for name in names)):
        raise InputError(f'"names" must be {family.n} strings, one a bit')
    problem = Problem(family, examples, read_labels(given, (len(given),))[0], Weights.uniform(family.n))
    queries = read_items(family, data.get("queries", []), "query")
    rules = _list(data.get("constraints", []), '"constraints"')
    prior = Prior(
        data.get("prior"), constraints=[_constraint(r, f"constraint {i}") for i, r in enumerate(rules, 1)]
    )
    problem = replace(problem, queries=queries, names=dict(enumerate(names, 1)), classes=(negative, 1))
    return problem.assuming(data.get("noise"), prior)


def _item(function: LocalFunction) -> dict[str, Any]:
    return {"x" if key == "literals" else key: value for key, value in vars(function).items()}


def to_json(problem: Problem) -> str:
    """A problem of a built-in class, one example to a line."""
    family = problem.family
    name = next((name for name, kind in FAMILIES.items() if type(family) is kind), None)
    if (
        not isinstance(family, Family)
        or name is None
        or problem.shown is not None
        or problem.unit is not None
    ):
        raise InputError("JSON holds problems of the built-in classes, with no projection or DIMACS weights")

    def items(functions: Functions) -> list[dict[str, Any]]:
        rows = [{k: v for k, v in _item(f).items() if k in ("x", "table")} for f in functions]
        if not np.array_equal(
            read_items(family, [r | {"x": list(r["x"])} for r in rows], "query").values, functions.values
        ):
            raise InputError(
                f"some of its functions, such as XORs or tautologies, are not of the class {name}"
            )
        return rows

    head: dict[str, Any] = {"class": name, "n": problem.n, "noise": to_text(read_noise(problem.noise))}
    if not problem.weights.is_uniform:
        shares = list(map(to_text, problem.weights.probabilities()))
        head["prior"] = shares if len(set(shares)) > 1 else shares[0]
    if problem.names:
        head["names"] = [problem.name(bit + 1) for bit in range(problem.n)]
    labels = np.array(problem.classes)[problem.labels].tolist()
    lists = {"constraints": list(map(_item, problem.constraints))} if len(problem.constraints) else {}
    lists["examples"] = [row | {"y": y} for row, y in zip(items(problem.examples), labels)]
    lists["queries"] = items(problem.queries)
    blocks = (
        f' "{key}": [' + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "]"
        for key, rows in lists.items()
    )
    return ",\n".join([json.dumps(head)[:-1], *blocks]) + "}\n"
