"""The form `name:key=value,...`, in which backends and families of problems are written."""

from __future__ import annotations

from localicl.errors import InputError, brief


def parse_spec(text: str, what: str) -> tuple[str, dict[str, str]]:
    """The name and its options, without the spaces around them. `what` names the thing in messages."""
    name, _, rest = text.partition(":")
    options: dict[str, str] = {}
    for item in filter(str.strip, rest.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"{what} {brief(text)}: write each option as key=value, not {brief(key)}")
        if options.setdefault(key, value) != value:
            raise InputError(f"{what} {brief(text)}: {brief(key)} is given two values")
    return name.strip(), options
