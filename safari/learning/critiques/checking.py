"""Whether a repair differs from the flawed step, and makes calls that the agent's tools accept."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from safari.learning.critiques.context import Context
from safari.readers.values import Json
from safari.text.excerpts import one_line

Checked = Literal["schemas", "names", "no_calls"]
_Keyword = Callable[..., Iterator[Any]]


class BadRepair(Exception):
    """The message says what is wrong, to the teacher and to the user."""


def calls_of(message: Json) -> list[Json]:
    """Each with its `name` and `arguments`."""
    return [call["function"] for call in message.get("tool_calls", ())]


def check_repair(repair: Json, context: Context) -> Checked:
    """What could be checked of the repair's calls: the weakest check, if they differ. Raises BadRepair."""
    calls, flawed = calls_of(repair), calls_of(context.flawed)
    is_reworded = repair["content"].split() != context.flawed["content"].split()
    if len(calls) == len(flawed) and all(call in flawed for call in calls) and (calls or not is_reworded):
        raise BadRepair(
            f"The repair {'makes the same calls' if calls else 'is the same'} as the flawed step."
        )
    fit_schemas = [_check_call(call["name"], call["arguments"], context) for call in calls]
    return "no_calls" if not calls else "schemas" if all(fit_schemas) else "names"


def _check_call(name: str, arguments: Any, context: Context) -> bool:
    """False where there is no usable schema, so that only the name is checked."""
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in context.tools}
    if name not in schemas and (schemas or not _is_named(name, context)):
        raise BadRepair(f"The repair calls {one_line(name, 80)}, which is not one of the agent's tools.")
    if not isinstance(arguments, dict):
        raise BadRepair(f"The arguments of {name} are not a JSON object.")
    return bool(schemas.get(name)) and _check_arguments(name, arguments, schemas[name])


def _is_named(name: str, context: Context) -> bool:
    """Whether the agent has called the tool so far, or its instructions or its task name it."""
    word = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
    return any(
        any(call["name"] == name for call in calls_of(message))
        or (message["role"] in ("system", "user") and word.search(message["content"]))
        for message in (*context.seen, context.flawed)
    )


def _check_arguments(name: str, arguments: Json, schema: Json) -> bool:
    import re2
    from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    is_whole, marked = True, schema if isinstance(schema.get("$schema"), str) else {}
    dialect = validators.validator_for(marked, Draft202012Validator)
    quiet = re2.Options()
    quiet.log_errors = False

    def pattern(_: object, wanted: str, value: object, __: object) -> Iterator[ValidationError]:
        if isinstance(value, str) and not re2.search(wanted, value, quiet):  # `re` can take for ever
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def where_possible(check: _Keyword) -> _Keyword:
        """Pass over a `$ref` to a URL, or a pattern that RE2 lacks, and still check the rest."""

        def checking(*given: Any) -> Iterator[ValidationError]:
            nonlocal is_whole
            try:
                yield from check(*given)
            except (Unresolvable, re2.error):
                is_whole = False

        return checking

    keywords = {"pattern": where_possible(pattern), "$ref": where_possible(dialect.VALIDATORS["$ref"])}
    if schema.get("properties"):  # few schemas forbid an unlisted argument, but the tool would fail on it
        schema = schema | {"unevaluatedProperties": schema.get("unevaluatedProperties", False)}
    try:
        dialect.check_schema(schema)
        validator = validators.extend(dialect, keywords)(schema, registry=Registry())  # which fetches nothing
        for error in validator.iter_errors(arguments):
            problem = one_line(f"{error.json_path}: {error.message}", 300)
            raise BadRepair(f"The arguments of {name} do not fit its schema, at {problem}.")
    except (SchemaError, Unresolvable, RecursionError):
        return False
    return is_whole
