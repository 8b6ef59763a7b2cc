"""A broken check in words, with the passages of the log that show it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from safari.checks.calls import Call, CallHistory, Returned, Scalar, dig, find_whole
from safari.checks.check import Check
from safari.checks.expressions import parse, path
from safari.checks.result import Violation
from safari.checks.rules import input_of
from safari.detectors.finding import Mark, evidence_for
from safari.text.excerpts import Span, one_line
from safari.toolbox.view import RunView

_LONGEST_QUOTE = 200
_MOST_VALUES = 3


def violation(
    check: Check, call: Call, value: Scalar | None, history: CallHistory, view: RunView
) -> Violation:
    tool, text, span = view.mask(call.tool), view.run.steps[call.step].text, _span_of(call, view)
    marks: list[Mark] = []
    if check.must_follow:
        summary = f"Called {tool} with no earlier call of {check.must_follow}."
    elif check.must_come_from:
        given = f"Called {tool} with {check.argument} = {_shown(value, check.argument, view)}"
        if source := next(history.results_before(check.must_come_from, call.step), None):
            summary = f"{given}, which is in no earlier result of {check.must_come_from}."
            marks.append(_result_mark(source, (), view))
        else:
            summary = f"{given} before any result of {check.must_come_from}."
        span = _around(span, find_whole(text, str(value), *span), len(str(value)))
    else:
        expression = parse(check.never)
        seen, named = input_of(expression, call, history), expression.reads[:_MOST_VALUES]
        values = [f"{path(keys)} = {_shown(dig(seen, keys), keys[-1], view)}" for keys in named]
        summary = f"Called {tool} with {' and '.join(values)}." if values else f"Called {tool}."
        for root, *keys in (keys for keys in named if len(keys) > 1):
            if root == "arguments":
                span = _around(span, *_field_in(text, keys, span))
            elif source := next(history.results_before(keys[0], call.step), None):
                marks.append(_result_mark(source, tuple(keys[1:]), view))
    evidence = evidence_for((*marks, (call.step, _opening(span))), view.text)
    return Violation(check.name, call.step, view.mask(summary), evidence)


def _shown(value: Any, key: str, view: RunView) -> str:
    return one_line(json.dumps(view.mask.json(value, key), ensure_ascii=False), 80)


def _span_of(call: Call, view: RunView) -> Span:
    """Where the step's text has this one of its calls, or if that cannot be told, all of them."""
    step = view.run.steps[call.step]
    start = step.calls_start or 0
    end = step.results[0].start if step.results and step.results[0].start > start else len(step.text)
    starts = list(_call_starts(step.text, [each.name for each in step.tool_calls], start))
    if len(starts) < len(step.tool_calls):
        return start, end
    return starts[call.position], [*starts, end][call.position + 1]


def _call_starts(text: str, names: list[str], at: int) -> Iterator[int]:
    for name in names:
        if not (found := re.compile(rf"^{re.escape(name)}\(", re.MULTILINE).search(text, at)):
            return
        yield found.start()
        at = found.end()


def _result_mark(source: Returned, keys: tuple[str, ...], view: RunView) -> Mark:
    span = source.result.start, source.result.end
    field = _field_in(view.run.steps[source.step].text, list(keys), span)
    return source.step, _opening(_around(span, *field))


def _field_in(text: str, keys: list[str], span: Span) -> tuple[int | None, int]:
    """The start and length of `"key": value`, for the last of nested keys."""
    at, found = span[0], None
    for key in keys:
        pattern = re.compile(rf"""["']{re.escape(key)}["']: ?(?=([^,}}\n]{{0,{_LONGEST_QUOTE}}}))""")
        if not (found := pattern.search(text, at, span[1])):
            break
        at = found.end()
    return (found.start(), found.end(1) - found.start()) if found else (None, 0)


def _around(span: Span, at: int | None, length: int) -> Span:
    """A short call or result is quoted whole, and of a long one the part that matters."""
    return span if at is None or span[1] - span[0] <= _LONGEST_QUOTE else (at, at + length)


def _opening(span: Span) -> Span:
    return span[0], min(span[1], span[0] + _LONGEST_QUOTE)
