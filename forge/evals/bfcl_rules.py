"""The Berkeley Function Calling Leaderboard's rules for a right Python call.

An answer lists the accepted values of each argument. "" among them means that the argument may
be left out.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

Accepted = Mapping[str, list[Any]]

_IGNORED_IN_STRINGS = re.compile(r"[ ,./\-_*^]")
_TYPES: dict[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}


def arguments_fault(
    arguments: Mapping[str, Any], accepted: Accepted, parameters: Mapping[str, Any]
) -> str | None:
    """`parameters` is the function's own description, with the leaderboard's type names."""
    needed = [*parameters.get("required", ()), *(k for k, v in accepted.items() if "" not in v)]
    for name in needed:
        if name not in arguments:
            return f"{name} is missing"
    for name, value in arguments.items():
        if name not in accepted or name not in parameters["properties"]:
            return f"{name} is not expected"
        if not _value_fits(value, accepted[name], parameters["properties"][name]):
            return f"{name} is {value!r}, not one of {accepted[name]!r}"
    return None


def _value_fits(value: Any, options: list[Any], described: Mapping[str, Any]) -> bool:
    declared = _TYPES[described["type"]]
    if declared is float and type(value) is int:
        value = float(value)
    written = _type_of(options) or declared
    if written is not declared:  # The answer names a variable, which must match to the letter.
        return type(value) in (declared, written) and value in options
    if type(value) is not declared:
        return False
    if declared is dict:
        return any(_dict_fits(value, option) for option in options)
    if isinstance(value, list):
        item_type = _TYPES.get(described.get("items", {}).get("type"))
        return _list_fits(value, options, item_type)
    return _loose(value) in map(_loose, options)


def _list_fits(items: list[Any], options: list[Any], item_type: type | None) -> bool:
    def typed_like(option: Any) -> bool:
        allowed = (item_type, _type_of(option)) if isinstance(option, list) else None
        return allowed is None or all(type(item) in allowed for item in items)

    if item_type is not None and not any(map(typed_like, options)):
        return False
    if item_type is dict:
        return any(len(o) == len(items) and all(map(_dict_fits, items, o)) for o in options)
    return any(list(map(_loose, items)) == list(map(_loose, option)) for option in options)


def _dict_fits(value: Any, accepted: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(accepted, dict)
        and all(key in value or "" in options for key, options in accepted.items())
        and all(_loose(item) in map(_loose, accepted.get(key, ())) for key, item in value.items())
    )


def _type_of(options: Sequence[Any]) -> type | None:
    return next((type(option) for option in options if option != ""), None)


def _loose(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return _IGNORED_IN_STRINGS.sub("", value).lower().replace("'", '"')
