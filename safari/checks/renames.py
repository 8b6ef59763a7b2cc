"""Signs that a check's tool or field has another name in a run, where the check would miss it.

A near miss leaves the check undecided in that run. A mere likeness does so only if no run of the batch has
the check's own name, since an agent may well have both `refund` and `refund_shipping`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from safari.checks.calls import CallHistory, LoggedCall
from safari.checks.check import Check
from safari.checks.expressions import Absence, parse, path
from safari.checks.names import could_do_the_same, is_like, is_misspelling, is_near_miss
from safari.checks.values import find_whole
from safari.gates import Unknown

NO_CALL = "`false`"  # a condition that says only that the tool is known
_RENAME_FIELD = "Correct the name in the check, or in the agent."


@dataclass(frozen=True)
class Suspicion:
    call: LoggedCall
    unknown: Unknown
    unless_seen: str | None = None  # for a mere likeness: the name that clears it, if any run has it


def renamed_tools(check: Check, history: CallHistory, checks: Sequence[Check]) -> Iterator[Suspicion]:
    """`checks` are all those of the file."""
    if check.never == NO_CALL:
        return
    for tool, calls in history.calls.items():
        if tool == check.tool or {tool, check.tool} <= history.offered:
            continue
        if is_near_miss(check.tool, tool):
            cause, unless_seen = f"It is about {check.tool}, and this run calls {tool}", None
        elif likeness := _likeness(check, calls[0]):
            cause = f"No run calls {check.tool}, and this one calls {tool}, which has {likeness}"
            unless_seen = check.tool
        else:
            continue
        if not _is_told_apart(tool, check.tool, checks):
            remedy = (
                f"If that is its name now, correct the check. If it is another tool, "
                f'add a check with tool = "{tool}" and never = "{NO_CALL}".'
            )
            yield Suspicion(calls[0], Unknown(cause, remedy), unless_seen)


def _is_told_apart(tool: str, other: str, checks: Sequence[Check]) -> bool:
    """A file that names both tools knows that they are two, unless one name looks like a slip."""
    if is_misspelling(tool, other):
        return any(check.tool == tool and check.never == NO_CALL for check in checks)
    return any(tool in check.tools for check in checks)


def _likeness(check: Check, call: LoggedCall) -> str:
    if not could_do_the_same(check.tool, call.tool):
        return ""
    if is_like(check.tool, call.tool):
        return "a like name"
    tested = _tested_arguments(check)
    if tested and isinstance(call.arguments, dict) and tested <= call.arguments.keys():
        return f"the argument {' and '.join(sorted(tested))} too"
    return ""


def _tested_arguments(check: Check) -> set[str]:
    """Not the ids, which many tools share."""
    if check.never:
        reads = parse(check.never).reads
        in_results = {keys[-1] for keys in reads if keys[0] == "results"}
        names = {keys[1] for keys in reads if keys[0] == "arguments" and len(keys) > 1} - in_results
    else:
        names = {check.argument.partition("[")[0].partition(".")[0]} - {""}
    return {name for name in names if not name.lower().endswith("_id")}


def renamed_field(call: LoggedCall, absence: Absence, stand_ins: Collection[str]) -> Suspicion | None:
    """`stand_ins` are the values that would break the check, were they in the absent field."""
    name, holder = absence.name, absence.holder
    if isinstance(holder, str) and find_whole(holder, name) is not None:
        cause = f"It reads the field {name}, which stands in text that is not JSON"
        return Suspicion(call, Unknown(cause, "Have the tool give JSON alone, or search it with contains()."))
    if not isinstance(holder, dict):
        return None
    given = {key: value for key, value in holder.items() if value is not None}
    for key, value in given.items():
        if is_near_miss(name, key):
            return Suspicion(call, Unknown(f"It reads {name}, and here the name is {key}", _RENAME_FIELD))
        if _has(value, name):
            moved = path((key, name))
            return Suspicion(call, Unknown(f"It reads {name}, and here that is at {moved}", _RENAME_FIELD))
    for key, value in given.items():
        if is_like(name, key) or (isinstance(value, str) and value in stand_ins):
            cause = f"No run has the field {name}, and this one has {key}, which is like it"
            remedy = f"{_RENAME_FIELD} If it is another field, check these runs with one that has {name}."
            return Suspicion(call, Unknown(cause, remedy), unless_seen=name)
    return None


def _has(value: Any, name: str) -> bool:
    return isinstance(value, dict) and value.get(name) is not None
