"""Holding a model's arguments to a tool's schema, forgiving slips whose meaning is plain."""

import json
import math
from typing import Any

from safari.toolbox.view import BadCall


def parse_arguments(raw: str) -> dict[str, Any]:
    try:
        arguments = json.loads(raw or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise BadCall(f"The arguments are not valid JSON ({error}). Send the call again.") from None
    if not isinstance(arguments, dict):
        raise BadCall("The arguments must be a JSON object.")
    return arguments


def conform(value: Any, schema: dict[str, Any], name: str = "") -> Any:
    """`value` with the types that `schema` asks for. Unknown and null properties are dropped."""
    kind = schema["type"]
    if kind != "string" and isinstance(value, str):
        value = _decoded(value)
    if kind == "object":
        return _object(value, schema, name)
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [conform(item, schema["items"], f"{name}[{i}]") for i, item in enumerate(items)]
    if kind == "string":
        return _string(value)
    if kind == "boolean" and isinstance(value, bool):
        return value
    if kind in ("integer", "number") and _is_number(value) and (kind == "number" or value == int(value)):
        return int(value) if kind == "integer" else value
    raise BadCall(f"`{name}` must be of type {kind}.")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15 and math.isfinite(value)


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _string(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # a lone surrogate would crash an SDK


def _object(value: Any, schema: dict[str, Any], name: str) -> dict[str, Any]:
    properties, required = schema["properties"], schema.get("required", [])
    if isinstance(value, str) and len(required) == 1:
        value = {required[0]: value}
    if not isinstance(value, dict):
        raise BadCall(f"`{name}` must be an object with {', '.join(required)}.")
    prefix = f"{name}." if name else ""
    for key in required:
        if value.get(key) is None:
            raise BadCall(f"`{prefix}{key}` is missing.")
    return {
        key: conform(value[key], part, prefix + key)
        for key, part in properties.items()
        if value.get(key) is not None
    }
