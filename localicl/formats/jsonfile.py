"""Whole problems as JSON."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

import numpy as np

from localicl.errors import InputError, brief, unknown
from localicl.model.families import FAMILIES, Family, TruthTable, family_named
from localicl.model.functions import Functions, LocalFunction, Table, Threshold, Xor
from localicl.model.inputs import decode_labels, literals, read_labels, table_values
from localicl.model.noise import Noise, Rate, read_rate, read_rates
from localicl.model.prior import Prior, Weights
from localicl.model.problem import Problem
from localicl.numbers import to_text
from localicl.runtime.limits import checkpoint, reserve

KEYS = ("class", "n", "noise", "prior", "constraints", "names", "examples", "queries")
#: So many characters, and so many examples or queries, are read between two looks at the limits.
_STRETCH = 1 << 20
_BATCH = 1 << 12
#: The peak memory for each literal of a batch.
_LITERAL_BYTES = 60


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    checkpoint()
    found = dict(pairs)
    if len(found) < len(pairs):
        keys = [key for key, _ in pairs]
        raise InputError(f"the key {brief(max(found, key=keys.count))} is given twice in one object")
    return found


def _number(text: str) -> int | float | str:
    """12.0 is 12. A number that a float would round stays text, which is read exactly."""
    checkpoint()
    whole, _, fraction = text.partition(".")
    if fraction and not fraction.strip("0"):
        return int(whole)
    return float(text) if repr(float(text)) == text else text


def _watched_integer(text: str) -> int:
    checkpoint()
    return int(text)


def load_json(text: str) -> Any:
    # The limits are looked at as each object closes. Where none does for long, each integer must serve.
    stretches = range(0, len(text) - _STRETCH, _STRETCH)
    has_long_list = any(text.find("}", start, start + _STRETCH) < 0 for start in stretches)
    integer = _watched_integer if has_long_list else None
    try:
        return json.loads(text, object_pairs_hook=_object, parse_float=_number, parse_int=integer)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: invalid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply; a problem needs four levels") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _checked(item: Any, required: Collection[str], valid: Collection[str], what: str) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise InputError(f"{what} must be an object with the keys {', '.join(required)}, not {brief(item)}")
    if extra := item.keys() - valid:
        raise InputError(f"{what}: {unknown('key', min(extra), valid)}")
    if missing := required - item.keys():
        raise InputError(f'{what}: the key "{min(missing)}" is missing')
    return item


def _list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{what} must be a list, not {brief(value)}")
    return value


def read_items(family: Family, items: Any, what: str) -> Functions:
    """Examples or queries. A query may carry a label and a noise rate, which are not used."""
    required = {"x", "y"} if what == "example" else {"x"}
    if isinstance(family, TruthTable):
        required.add("table")
    valid = required | {"y", "noise", "name"}
    for number, item in enumerate(_list(items, f"the {what} list"), 1):
        if not number % _BATCH:
            checkpoint()
        if type(item) is not dict or not required <= item.keys() <= valid:
            _checked(item, sorted(required), sorted(valid), f"{what} {number}")
        if type(item["x"]) is not list:
            _list(item["x"], f'{what} {number}: "x"')
    try:
        batches = [_functions(family, items[at : at + _BATCH], what) for at in range(0, len(items), _BATCH)]
    except InputError:
        return _functions(family, items, what)  # It fails again, and now counts the items from the first.
    reserve(sum(batch.literals.nbytes + batch.values.nbytes for batch in batches), "the problem")
    return Functions.join(batches)


def _functions(family: Family, items: list[dict[str, Any]], what: str) -> Functions:
    checkpoint("reading")
    rows = [item["x"] for item in items]
    reserve(_LITERAL_BYTES * sum(map(len, rows)), "the problem")
    inputs = literals(rows, what).checked(family.n, what)
    if not isinstance(family, TruthTable):
        return family.functions(inputs)
    values = table_values([item["table"] for item in items], inputs.widths, what, range(len(items)))
    return Functions.tables(inputs.starts, inputs.literals, values)


def _names(items: list[dict[str, Any]], what: str) -> list[str]:
    """None, or one for each item."""
    if not any("name" in item for item in items):
        return []
    names = [item.get("name", f"{what} {number}") for number, item in enumerate(items, 1)]
    for number, name in enumerate(names, 1):
        if not isinstance(name, str):
            raise InputError(f'{what} {number}: "name" must be a string, not {brief(name)}')
    return names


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
    queries = data.get("queries", [])
    problem = Problem(
        family,
        examples,
        read_labels(given, (len(given),))[0],
        Weights.uniform(family.n),
        noise=read_rate(0 if data.get("noise") is None else data["noise"]),
        queries=read_items(family, queries, "query"),
        names=dict(enumerate(names, 1)),
        classes=(negative, 1),
        own_noise=read_rates([item.get("noise") for item in data["examples"]], len(given)),
        example_names=_names(data["examples"], "example"),
        query_names=_names(queries, "query"),
    )
    rules = _list(data.get("constraints", []), '"constraints"')
    constraints = [_constraint(rule, f"constraint {number}") for number, rule in enumerate(rules, 1)]
    return problem.assuming(prior=Prior(data.get("prior"), constraints=constraints))


def parse_json_queries(text: str, family: Family) -> tuple[Functions, list[str]]:
    """The queries of a list or of a whole problem, and their names."""
    data = load_json(text)
    is_problem = isinstance(data, dict) and "queries" in data and data.keys() <= set(KEYS)
    items = data["queries"] if is_problem else data
    return read_items(family, items, "query"), _names(items, "query")


def _rate(rate: Rate) -> str | dict[str, str]:
    if isinstance(rate, Noise):
        return {key: to_text(value) for key, value in vars(rate).items()}
    return to_text(rate)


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

    head: dict[str, Any] = {"class": name, "n": problem.n, "noise": _rate(problem.noise)}
    if not problem.weights.is_uniform:
        shares = list(map(to_text, problem.weights.probabilities()))
        head["prior"] = shares if len(set(shares)) > 1 else shares[0]
    if problem.names:
        head["names"] = [problem.name(bit + 1) for bit in range(problem.n)]
    labels = decode_labels(problem.labels, problem.classes).tolist()
    lists = {"constraints": list(map(_item, problem.constraints))} if len(problem.constraints) else {}
    lists["examples"] = [row | {"y": y} for row, y in zip(items(problem.examples), labels)]
    lists["queries"] = items(problem.queries)
    for row, rate in problem.own_noise.items():
        lists["examples"][row]["noise"] = _rate(rate)
    for key, names in (("examples", problem.example_names), ("queries", problem.query_names)):
        if len(names) == len(lists[key]):
            lists[key] = [{"name": name} | item for name, item in zip(names, lists[key])]
    blocks = (
        f' "{key}": [' + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "]"
        for key, rows in lists.items()
    )
    return ",\n".join([json.dumps(head)[:-1], *blocks]) + "}\n"
