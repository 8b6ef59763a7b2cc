"""tau-bench: a list of customer service conversations, each with its reward."""

import re
from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.source import Source
from safari.readers.format import DocumentFormat
from safari.readers.messages.building import RunBuilder
from safari.readers.messages.dialects import read_message
from safari.readers.messages.providers import read_call
from safari.readers.scalars import as_name, as_number, as_text
from safari.readers.values import Json, as_list, dicts, dig, has
from safari.trajectory import LabelledRun, Labels

_DOMAIN = re.compile(r"\W*(\w+) agent policy", re.IGNORECASE)


def recognises(record: Json) -> bool:
    return has(record, "traj", "task_id")


def read_document(result: Json, source: Source) -> Iterator[LabelledRun]:
    builder = RunBuilder(map(read_message, as_list(result.get("traj"))), verbatim=True)
    heading = _DOMAIN.match(builder.steps[0].text[:200]) if builder.steps else None
    domain = heading[1].lower() if heading else None
    task_id, trial = as_name(result.get("task_id")), as_name(result.get("trial"))
    labels = Labels(
        passed=has_passed(result.get("reward")),
        reward=as_number(result.get("reward")),
        expected_answer=", ".join(map(as_text, as_list(dig(result, "info", "task", "outputs")))) or None,
        expected_calls=tuple(map(read_call, dicts(dig(result, "info", "task", "actions")))),
        task_key=task_key(domain, task_id),
        domain=domain,
    )
    builder.run.stop_reason = as_name(dig(result, "info", "error"))
    yield builder.finish("-".join(filter(None, (task_id, trial))), labels=labels)


def has_passed(reward: Any) -> bool | None:
    number = as_number(reward)
    return None if number is None else number >= 1 - 1e-6


def task_key(domain: str | None, task_id: str | None) -> str | None:
    """The same for a task of tau-bench and its successor in tau2-bench."""
    return f"{domain}/{task_id}" if domain and task_id else task_id


FORMAT = DocumentFormat("tau-bench", recognises, read_document)
