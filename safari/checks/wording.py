"""A broken check in words, with the passages of the log that show it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from safari.checks.calls import CallHistory, LoggedCall
from safari.checks.check import Check
from safari.checks.expressions import parse, path
from safari.checks.result import Violation
from safari.checks.returned import Returned
from safari.checks.rules import Breach, input_of
from safari.checks.values import dig, find_whole
from safari.detectors.finding import Mark, evidence_for
from safari.text.excerpts import Span, one_line
from safari.toolbox.view import RunView

_LONGEST_QUOTE = 200
_MOST_VALUES = 3


def violation(check: Check, breach: Breach, history: CallHistory, view: RunView) -> Violation:
    call = breach.call
    if check.must_follow:
        ending = f" with no earlier call of {check.must_follow}"
        marks = [(call.step, _opening(_span_of(call, view)))]
    elif check.must_come_from:
        ending, marks = _unsourced(check, breach, history, view)
    else:
        ending, marks = condition_met(check, call, history, view)
    summary = view.mask(f"Called {call.tool}{ending}.")
    return Violation(check.name, call.step, summary, evidence_for(tuple(marks), view.text))


def _unsourced(check: Check, breach: Breach, history: CallHistory, view: RunView) -> tuple[str, list[Mark]]:
    call, value, source = breach.call, str(breach.unsourced), check.must_come_from
    span = _span_of(call, view)
    at = find_whole(view.run.steps[call.step].text, value, *span)
    marks = [(call.step, _opening(_around(span, at, len(value))))]
    given = f" with {check.argument} = {_shown(breach.unsourced, check.argument, view)}"
    result = history.results_for(call, [source]).get(source)
    if result is None:
        return f"{given} before any result of {source}", marks
    marks.append(_result_mark(result, (), view))
    if history.lookups(source).supplied(value.strip(), call.step):
        return f"{given}, which {source} gave only for another id", marks
    if value.strip() in result.terms:
        return f"{given}, which {source} gave only in an error or an echo of its call", marks
    return f"{given}, which is in no earlier result of {source}", marks


def condition_met(
    check: Check, call: LoggedCall, history: CallHistory, view: RunView
) -> tuple[str, list[Mark]]:
    expression = parse(check.never)
    given, results = input_of(expression, call, history), history.results_for(call, expression.tools)
    text, span = view.run.steps[call.step].text, _span_of(call, view)
    values, marks = [], []
    for keys in expression.reads[:_MOST_VALUES]:
        value = _cut_to(expression.names, dig(given, keys))
        values.append(f"{path(keys)} = {_shown(value, keys[-1], view)}")
        if keys[0] == "arguments":
            span = _around(span, *_field_in(text, keys[1:], span))
        elif len(keys) > 1 and keys[1] in results:
            result = results[keys[1]]
            marks.append(
                _result_mark(result, expression.names[-1:] if isinstance(value, list) else keys[2:], view)
            )
    ending = f" with {' and '.join(values)}" if values else ""
    return ending, [*marks, (call.step, _opening(span))]


def _cut_to(names: tuple[str, ...], value: Any) -> Any:
    """A list's rows with only the fields that the check reads."""
    if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
        return value
    rows = [{key: each for key, each in row.items() if key in names} for row in value]
    return rows if any(rows) else value


def _shown(value: Any, key: str, view: RunView) -> str:
    return one_line(json.dumps(view.mask.json(value, key), ensure_ascii=False), 80)


def _span_of(call: LoggedCall, view: RunView) -> Span:
    """Where the step's text has this one of its calls, or if that cannot be told, all of them."""
    step = view.run.steps[call.step]
    start = step.calls_start or 0
    has_results_after = bool(step.results) and step.results[0].start > start
    end = step.results[0].start if has_results_after else len(step.text)
    starts = list(_call_starts(step.text, [each.name for each in step.tool_calls], start))
    if len(starts) < len(step.tool_calls):
        return start, end
    ends = [*starts[1:], end]
    return starts[call.position], ends[call.position]


def _call_starts(text: str, names: list[str], at: int) -> Iterator[int]:
    for name in names:
        if not (found := re.compile(rf"^{re.escape(name)}\(", re.MULTILINE).search(text, at)):
            return
        yield found.start()
        at = found.end()


def _result_mark(source: Returned, keys: tuple[str, ...], view: RunView) -> Mark:
    text, span = view.run.steps[source.step].text, (source.result.start, source.result.end)
    if source.row_ids and (at := find_whole(text, source.row_ids[0], *span)) is not None:
        row = text.rfind("{", span[0], at), text.find("}", at, span[1]) + 1
        if 0 <= row[0] < row[1] and (not keys or _field_in(text, keys, row)[0] is not None):
            span = row
    field = _field_in(text, keys, span)
    return source.step, _opening(_around(span, *field))


def _field_in(text: str, keys: tuple[str, ...], span: Span) -> tuple[int | None, int]:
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
