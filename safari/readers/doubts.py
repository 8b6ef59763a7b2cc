"""Noticing that a log opened, but was probably not understood: its format is new, or has changed."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from safari.readers.bytes.source import Source
from safari.readers.messages.building import DAMAGED_LINE
from safari.readers.scalars import counted
from safari.trajectory import LabelledRun, Run, Unread

_ADVICE = (
    "Check the steps with `safari show`. If they are wrong, name the format with --format or the fields with "
    "--map, or save the run as Chat Completions messages"
)
_TEXT_ADVICE = "Check the steps with `safari show`, and open the turns with 'User:', 'Assistant:' and 'Tool:'"
_CONTENT_KEYS = frozenset(
    {"content", "text", "message", "output", "result", "arguments", "args", "command", "prompt", "stdout"}
    | {"input", "parts", "body", "response", "error", "aggregated_output", "answer", "reply"}
)
_TOOL_ROLE = re.compile(r"(?i)\A(?:tool|func|result|output|obs)|(?:result|output|response|return|call)s?\Z")
_CALL_MARKUP = re.compile(r"(?im)^[ \t]*[<\[][|｜<\[]?[\w:]{0,20}?(?:tool|call|invoke)[\w▁|｜]{0,20}[ =:>\]]")
_OPENING, _SAMPLED, _LISTED = 80, 5, 3
_MANY = 10  # so many odd steps are doubtful in a run of any length


def pass_over(unread: Unread, kind: object, record: Any) -> None:
    """Note a record of a kind that its format does not know, if it looks like content."""
    if text := _content_in(record, False, 5):
        unread.records.setdefault(str(kind)[:40], []).append(text[:_OPENING])


def _content_in(value: Any, is_content: bool, depth: int) -> str:
    if isinstance(value, str):
        return value.strip() if is_content else ""
    inner: Iterable[tuple[Any, bool]] = ()
    if isinstance(value, dict):
        inner = (
            (item, key in _CONTENT_KEYS or (is_content and key not in ("type", "role", "id", "kind")))
            for key, item in value.items()
        )
    elif isinstance(value, list):
        inner = ((item, is_content) for item in value[:_SAMPLED])
    return max((_content_in(*each, depth - 1) for each in inner if depth), key=len, default="")


def note_doubts(labelled: LabelledRun, source: Source) -> None:
    """Signs of a misreading are a warning and a loss, and --strict refuses them."""
    run = labelled.run
    if run.format in ("pairs", "mapped"):  # the user has said what the fields are
        return
    unread = labelled.unread or Unread()
    losses = [*_unpaired(run), *_odd_steps(run, unread), *_passed_over(run, unread)]
    signs = [*losses, *_unknown_roles(run, unread.roles)]
    if not signs:
        return
    which = f"run {run.id}" if run.shares_file else "it"
    advice = _TEXT_ADVICE if run.format == "text" else _ADVICE
    cause = f"{which} may have been misread as {run.format}: {'; '.join(signs)}. {advice}"
    if losses or any(map(_TOOL_ROLE.search, unread.roles)):  # an agent with an odd name loses nothing
        run.losses.append(source.describe(cause))
    if not source.has_doubted and source.options.run_id in (None, run.id, labelled.task_id):
        if source.options.strict:
            source.damage(cause)
        run.warnings.append(source.describe(cause))
        source.has_doubted = True


def _unpaired(run: Run) -> Iterator[str]:
    end = len(run.steps)
    while end and run.steps[end - 1].role == "system":
        end -= 1
    end = max(0, end - 1)  # a run may stop before its last calls are answered
    asking = [step for step in run.steps if step.tool_calls]
    calls = [made.result_step for step in asking if step.index < end for made in step.tool_calls]
    unanswered = calls.count(None)
    if unanswered > 1 and 2 * unanswered > len(calls):
        yield f"{unanswered:,} of {len(calls):,} calls have no result"
    if 2 * (len(calls) - unanswered) > len(run.steps) // 2:
        return  # most of the run is calls and their results
    results = [result for step in run.steps if step.results for result in step.results]
    # Results of code that the agent wrote in its text, and of retrievers, have neither a call nor an id.
    orphans = sum(result.call_step is None and result.call_id is not None for result in results)
    if orphans > 1 and 2 * orphans > len(results):
        yield f"{orphans:,} of {len(results):,} results answer no call"
    elif not asking:
        replies = [step.text for step in run.steps[:200] if step.role == "assistant"]
        bracketed = (text for text in replies if "<" in text or "[" in text)
        marked = [found[0].strip() for text in bracketed if (found := _CALL_MARKUP.search(text))]
        if marked and 4 * len(marked) >= len(replies):
            yield f"no call was found, yet {marked[0]!r} opens a line in {counted(len(marked), 'step')}"


def _odd_steps(run: Run, unread: Unread) -> Iterator[str]:
    steps = run.steps
    odd = [step for step in steps if step.role == "unknown" or not step.text]
    if not (odd or unread.raw_steps):
        return
    unknown = [step.index for step in odd if step.role == "unknown" and step.text != DAMAGED_LINE]
    if len(steps) > 2 and unknown in ([0], [len(steps) - 1]):  # a header, or the run's outcome
        unknown = []
    empty = [step.index for step in odd if not (step.text or step.results or step.is_error)]
    raw = sorted({*unread.raw_steps} - {*unknown})
    for indexes, what in ((raw, "raw JSON"), (unknown, "no known role")):
        if len(indexes) >= _MANY or 5 * len(indexes) >= len(steps):
            yield f"{what} in {len(indexes):,} of {counted(len(steps), 'step')}, first in step {indexes[0]}"
    if len(empty) > 1 and 2 * len(empty) >= len(steps):
        yield f"{len(empty):,} of {len(steps):,} steps are empty"


def _unknown_roles(run: Run, roles: Counter[str]) -> Iterator[str]:
    if roles and any(step.role == "user" for step in run.steps):
        roles = Counter({role: count for role, count in roles.items() if _TOOL_ROLE.search(role)})
    if roles:
        yield f"unknown roles were taken for agents ({_listed(roles)})"


def _passed_over(run: Run, unread: Unread) -> Iterator[str]:
    if not (unread.fields or unread.records):
        return
    if unread.fields:
        yield f"fields that look like calls were passed over ({_listed(unread.fields)})"
    # Many formats write one message as several kinds of record: only what no step holds is lost.
    lost: Counter[str] = Counter()
    for kind, texts in list(unread.records.items())[:_MANY]:
        sample = texts[:: math.ceil(len(texts) / _SAMPLED)]
        if not all(_is_in(run, text) for text in sample):
            lost[kind] = len(texts)
    if lost:
        yield f"records that look like content were passed over ({_listed(lost)})"


def _is_in(run: Run, text: str) -> bool:
    words = re.split(r'["\\\n]', text)  # a call's arguments are rendered with escapes
    longest = max(words, key=len)
    return longest in run.instructions or any(longest in step.text for step in run.steps)


def _listed(counts: Counter[str]) -> str:
    listed = ", ".join(f"{count:,} of {name[:40]!r}" for name, count in counts.most_common(_LISTED))
    return listed + (", ..." if len(counts) > _LISTED else "")
