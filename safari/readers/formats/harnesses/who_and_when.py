"""Who&When: failed multi-agent runs, labelled with the agent and the step at fault."""

from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.source import Source
from safari.readers.format import DocumentFormat
from safari.readers.messages.building import Message, Output, RunBuilder
from safari.readers.messages.dialects import read_message
from safari.readers.scalars import as_flag, as_int, as_name, as_text
from safari.readers.values import Json, as_dict, as_list, dig, first
from safari.trajectory import LabelledRun, Labels

_TERMINALS = ("computer_terminal", "computerterminal")


def recognises(record: Json) -> bool:
    return "question" in record and "content" in as_dict(dig(record, "history", 0))


def read_document(document: Json, source: Source) -> Iterator[LabelledRun]:
    question, step = as_text(document.get("question")), as_int(document.get("mistake_step"))
    correct = first(document, "is_correct", "is_corrected")
    labels = Labels(
        passed=False if step is not None else None if correct is None else as_flag(correct),
        fault_steps=() if step is None else (step,),
        fault_agent=as_name(document.get("mistake_agent")),
        expected_answer=as_text(first(document, "ground_truth", "groundtruth")) or None,
        task_key=question or None,
    )
    prompts = document.get("system_prompt")
    if isinstance(prompts, dict):
        prompts = "\n\n".join(f"{agent}:\n{as_text(prompt)}" for agent, prompt in prompts.items())
    builder = RunBuilder(map(_message, as_list(document.get("history"))), verbatim=True)
    yield builder.finish(None, question, as_text(prompts), labels)


def _message(entry: Any) -> Message:
    message = read_message(entry)
    # Roles are relative to one agent of the group, so only the name says who spoke.
    label = (as_name(dig(entry, "name")) or as_text(dig(entry, "role"))).partition(" (")[0].strip()
    if not label or message.outputs:
        return message
    message.agent = label
    if label.lower() in _TERMINALS:
        return Message("tool", agent=label, outputs=[Output(message.text, name=label)])
    if label.lower() != "system":
        message.role = "user" if label.lower() in ("human", "user") else "assistant"
    return message


FORMAT = DocumentFormat("who-and-when", recognises, read_document)
