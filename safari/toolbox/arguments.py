"""Holding a model's arguments to a tool's schema, forgiving slips whose meaning is plain."""

import json
from contextlib import suppress
from typing import Annotated, Any

import msgspec

from safari.llm.messages import repaired
from safari.toolbox.view import BadCall

_BOUNDS = msgspec.Meta(gt=-(10**15), lt=10**15)  # which also keep out NaN and infinity
_Integer = Annotated[int, _BOUNDS]
_SCALARS: dict[str, Any] = {
    "boolean": bool,
    "integer": _Integer,
    "number": _Integer | Annotated[float, _BOUNDS],
}


def parse_arguments(raw: str) -> dict[str, Any]:
    try:
        arguments = repaired(json.loads(raw or "{}", strict=False))
    except (ValueError, RecursionError) as error:
        raise BadCall(f"The arguments are not valid JSON ({error}). Send the call again.") from None
    if not isinstance(arguments, dict):
        raise BadCall("The arguments must be a JSON object.")
    return arguments


def conform(value: Any, schema: dict[str, Any], name: str = "") -> Any:
    """`value` with the types that `schema` asks for. Unknown and null properties are dropped."""
    kind = schema["type"]
    if kind == "string":
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):  # "3" for 3, or a list written as a string
        with suppress(ValueError, RecursionError):
            value = repaired(json.loads(value))
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [conform(item, schema["items"], f"{name}[{i}]") for i, item in enumerate(items)]
    if kind == "object":
        return _object(value, schema, name)
    try:
        return msgspec.convert(value, _SCALARS[kind], strict=kind == "boolean")  # takes 3.0 for 3
    except msgspec.ValidationError:
        raise BadCall(f"`{name}` must be of type {kind}.") from None


def _object(value: Any, schema: dict[str, Any], name: str) -> dict[str, Any]:
    required, prefix = schema.get("required", []), f"{name}." if name else ""
    if isinstance(value, str) and len(required) == 1:  # "a guess" for {"summary": "a guess"}
        value = {required[0]: value}
    if not isinstance(value, dict):
        raise BadCall(f"`{name}` must be an object with {', '.join(required)}.")
    given = {key: part for key, part in schema["properties"].items() if value.get(key) is not None}
    if missing := [key for key in required if key not in given]:
        raise BadCall(f"`{prefix}{missing[0]}` is missing.")
    return {key: conform(value[key], part, prefix + key) for key, part in given.items()}
