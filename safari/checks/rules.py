"""The three kinds of check on tool calls. Nothing here is masked or put into words."""

from dataclasses import dataclass, field
from typing import Any

from safari.checks.calls import Call, CallHistory, Scalar, dig, scalars
from safari.checks.check import Check
from safari.checks.expressions import BadExpression, Expression, parse, path


@dataclass
class Applied:
    """How one check did on the calls of its tool in one run."""

    broken: list[tuple[Call, Scalar | None]] = field(
        default_factory=list
    )  # with the value that has no source
    undecided: list[tuple[Call, str]] = field(default_factory=list)  # with the reason
    lacking: list[str] = field(default_factory=list)  # what the check names, and none of the calls has


def apply(check: Check, history: CallHistory) -> Applied:
    calls, applied = history.calls_of(check.tool), Applied()
    if not calls:
        return applied
    if check.must_follow:
        early = (call for call in calls if not history.called_before(check.must_follow, call.step))
        applied.broken = [(call, None) for call in early]
    elif check.must_come_from:
        _trace_values(check, calls, history, applied)
    else:
        _test_condition(parse(check.never), calls, history, applied)
    source = check.must_follow or check.must_come_from
    if source and not history.calls_of(source):
        applied.lacking.append(f"a call of {source}")
    return applied


def argument_values(call: Call, argument: str) -> list[Scalar]:
    """`argument` is a name, names joined by dots, or with brackets a JMESPath such as items[].id."""
    if not isinstance(arguments := _arguments(call), dict):
        raise BadExpression("the call's arguments are not a JSON object")
    if argument in arguments:
        value = arguments[argument]
    else:
        value = (
            parse(argument).value(arguments) if "[" in argument else dig(arguments, (*argument.split("."),))
        )
    return [each for each in scalars(value) if each != ""]


def input_of(expression: Expression, call: Call, history: CallHistory) -> dict[str, Any]:
    """Only the results that the expression names are parsed."""
    named = [keys[1:2] for keys in expression.reads if keys[0] == "results"]
    tools = [tool for (tool,) in named] if all(named) and not expression.reads_all else None
    results = history.latest_results(call.step, tools)
    return {"arguments": _arguments(call), "results": {tool: each.value for tool, each in results.items()}}


def _arguments(call: Call) -> Any:
    return {} if call.arguments in (None, "") else call.arguments


def _trace_values(check: Check, calls: list[Call], history: CallHistory, applied: Applied) -> None:
    is_given = False
    for call in calls:
        try:
            values = argument_values(call, check.argument)
        except BadExpression as error:
            applied.undecided.append((call, str(error)))
            continue
        is_given |= bool(values)
        unsourced = (each for each in values if not history.supplied(check.must_come_from, call.step, each))
        if (first := next(unsourced, None)) is not None:
            applied.broken.append((call, first))
    if not is_given:
        applied.lacking.append(f"the argument {check.argument}")


def _test_condition(
    expression: Expression, calls: list[Call], history: CallHistory, applied: Applied
) -> None:
    unseen = [keys for keys in expression.reads if keys not in expression.optional]
    for call in calls:
        given = input_of(expression, call, history)
        unseen = [keys for keys in unseen if dig(given, keys) is None]
        try:
            if expression.holds(given):
                applied.broken.append((call, None))
            else:
                _require_readable(expression, given)
        except BadExpression as error:
            applied.undecided.append((call, str(error)))
    applied.lacking = [f"a value for {path(keys)}" for keys in unseen]


def _require_readable(expression: Expression, given: dict[str, Any]) -> None:
    """JSON that was cut short has no fields, and would pass any condition on one."""
    for keys in expression.reads:
        whole = keys[: 1 if keys[0] == "arguments" else 2]
        text = dig(given, whole)
        if whole != keys and isinstance(text, str) and (len(whole) == 1 or text.lstrip().startswith("{")):
            raise BadExpression(f"{path(whole)} is not valid JSON, so {path(keys)} cannot be read")
