"""The three kinds of check on tool calls. Nothing here is masked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from safari.checks.calls import CallHistory, LoggedCall
from safari.checks.check import Check
from safari.checks.expressions import Absence, BadExpression, Evaluation, Expression, parse, path
from safari.checks.renames import Suspicion, renamed_field
from safari.checks.values import Scalar, dig, is_identifier, scalars
from safari.gates import Unknown


class Breach(NamedTuple):
    call: LoggedCall
    unsourced: Scalar | None = None


@dataclass
class Applied:
    """How one check did on the calls of its tool in one run."""

    broken: list[Breach] = field(default_factory=list)
    suspicions: list[Suspicion] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # the fields that it reads, and that some call has
    lacking: list[str] = field(default_factory=list)  # what it names, and none of the calls has

    @property
    def is_kept(self) -> bool:
        return not self.broken and all(each.unless_seen for each in self.suspicions)

    def note_absences(self, call: LoggedCall, absences: list[Absence], stand_ins: Iterable[str]) -> bool:
        """Whether one of them leaves the call undecided."""
        values = frozenset(stand_ins) if absences else frozenset()
        for absence in absences:
            if suspicion := renamed_field(call, absence, values):
                self.suspicions.append(suspicion)
                if suspicion.unless_seen is None:
                    return True
        return False


def apply(check: Check, history: CallHistory, calls: list[LoggedCall] | None = None) -> Applied:
    """To `calls`, which are by default all those of its tool."""
    calls = history.calls_of(check.tool) if calls is None else calls
    applied = Applied()
    if not calls:
        return applied
    for call in calls:
        try:
            if check.never:
                _test_condition(parse(check.never), call, history, applied)
            elif check.must_come_from:
                _trace_values(check, call, history, applied)
            elif not history.called_before(check.must_follow, call.step):
                applied.broken.append(Breach(call))
        except BadExpression as error:
            unknown = Unknown(f"It cannot be worked out: {error}", "Correct the check, or the tool.")
            applied.suspicions.append(Suspicion(call, unknown))
    applied.lacking = _lacking(check, history, applied.seen)
    return applied


def input_of(expression: Expression, call: LoggedCall, history: CallHistory) -> dict[str, Any]:
    """Only the results that the expression names are parsed."""
    tools = None if expression.reads_all else expression.tools
    results = history.results_for(call, tools, all_rows=expression.counts_rows)
    return {"arguments": call.arguments, "results": {tool: each.value for tool, each in results.items()}}


def _lacking(check: Check, history: CallHistory, seen: set[str]) -> list[str]:
    lacking = []
    if check.never:
        expression = parse(check.never)
        needed = (keys for keys in expression.reads if keys not in expression.optional)
        lacking += [f"a value for {path(keys)}" for keys in needed if keys[-1] not in seen]
    if check.must_come_from and check.argument not in seen:
        lacking.append(f"the argument {check.argument}")
    source = check.must_follow or check.must_come_from
    if source and not history.calls_of(source):
        lacking.append(f"a call of {source}")
    return lacking


def _read_argument(call: LoggedCall, argument: str) -> Evaluation:
    """`argument` is a name, names joined by dots, or with brackets a JMESPath such as items[].id."""
    if not isinstance(call.arguments, dict):
        raise BadExpression("the call's arguments are not a JSON object")
    if argument in call.arguments:
        argument = path((argument,))
    elif "[" not in argument:
        argument = path(tuple(argument.split(".")))
    return parse(argument).evaluate(call.arguments)


def _trace_values(check: Check, call: LoggedCall, history: CallHistory, applied: Applied) -> None:
    read = _read_argument(call, check.argument)
    values = {text: each for each in scalars(read.value) if (text := str(each).strip())}
    applied.seen |= read.found
    if values:
        applied.seen.add(check.argument)
    if lacking := history.unsupplied(check.must_come_from, call, values):
        applied.broken.append(Breach(call, values[lacking]))
        return
    lookups = history.lookups(check.must_come_from)
    subject = lookups.subject_of(call.arguments, apart_from=values)
    ids = (str(each) for each in scalars(call.arguments) if is_identifier(each))
    of_subject = subject.ids if subject else ()
    unsourced = (each for each in ids if each not in of_subject and not lookups.supplied(each, call.step))
    applied.note_absences(call, read.absences, unsourced)


def _test_condition(expression: Expression, call: LoggedCall, history: CallHistory, applied: Applied) -> None:
    given = input_of(expression, call, history)
    evaluation = expression.evaluate(given)
    applied.seen |= evaluation.found
    if evaluation.is_true:
        applied.broken.append(Breach(call))
        return
    _require_readable(expression, given)
    absent_fields = [each for each in evaluation.absences if each.holder is not given["results"]]
    if applied.note_absences(call, absent_fields, expression.texts):
        return
    if unknown := _missing_lookup(expression, evaluation, call, history) or _null_in_limit(evaluation):
        applied.suspicions.append(Suspicion(call, unknown))


def _missing_lookup(
    expression: Expression, evaluation: Evaluation, call: LoggedCall, history: CallHistory
) -> Unknown | None:
    reached = evaluation.found | {each.name for each in evaluation.absences}
    for tool in expression.needed_tools:
        if tool in reached and history.own_result(tool, call) is None:
            remedy = _guard_advice(path(("results", tool)))
            return Unknown(f"It reads a result of {tool}, and there is none for this call", remedy)
    return None


def _null_in_limit(evaluation: Evaluation) -> Unknown | None:
    if not evaluation.nulls:
        return None
    name = evaluation.nulls[0]
    return Unknown(f"Its limit cannot be tested, as {name} has no value here", _guard_advice(name))


def _guard_advice(name: str) -> str:
    return f"If the name has changed, correct the check. To allow such calls, test {name} != `null` first."


def _require_readable(expression: Expression, given: dict[str, Any]) -> None:
    """JSON that was cut short has no fields, and would pass any condition on one."""
    for keys in expression.reads:
        is_argument = keys[0] == "arguments"
        whole = keys[:1] if is_argument else keys[:2]
        text = dig(given, whole)
        if whole != keys and isinstance(text, str) and (is_argument or text.lstrip().startswith("{")):
            raise BadExpression(f"{path(whole)} is not valid JSON, so {path(keys)} cannot be read")
