"""mini-swe-agent: a chat whose calls are fenced commands, or from version 2 on, tool calls."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from safari.readers.bytes.records import DAMAGED, Record, drain
from safari.readers.bytes.source import Source
from safari.readers.format import DocumentFormat
from safari.readers.messages.building import Message, Output, RunBuilder, placeholder
from safari.readers.messages.dialects import read_message
from safari.readers.messages.payloads import one_reply, read_reply
from safari.readers.messages.providers import add_plain_message
from safari.readers.scalars import as_int, as_name, as_text, as_time
from safari.readers.values import Json, as_dict, as_list, dig
from safari.trajectory import LabelledRun, Labels, ToolCall

_FRAMES = (
    (re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\r?\n"), "\n```"),
    (re.compile("<mswea_bash_command>"), "</mswea_bash_command>"),
)
_TASK_FRAMES = (
    ("<pr_description>\nConsider the following PR description:\n", "</pr_description>"),
    ("<pr_description>", "</pr_description>"),
    ("Please solve this issue:", "You can execute bash commands"),
)
_FORMAT_ERROR = re.compile(r"\s*(?:Please always provide EXACTLY ONE action|Format error)")


def recognises(record: Json) -> bool:
    return as_text(record.get("trajectory_format")).startswith("mini-swe")


def read_document(document: Json, source: Source) -> Iterator[LabelledRun]:
    instance = as_name(document.get("instance_id"))
    labelled = read_messages((None, entry) for entry in drain(as_list(document.get("messages"))))
    labelled.run.id = instance or ""
    model = as_name(dig(document, "info", "config", "model", "model_name"))
    labelled.labels = Labels(task_key=instance, agent_model=model)
    labelled.run.model = model or labelled.run.model
    status = as_name(dig(document, "info", "exit_status"))
    labelled.run.stop_reason = None if status in ("Submitted", "submitted") else status
    yield labelled


def read_messages(records: Iterable[Record]) -> LabelledRun:
    builder = RunBuilder(verbatim=True)
    for line, entry in records:
        if entry is DAMAGED:
            builder.add(placeholder(line))
        elif not _add_plain(builder, entry):
            is_response = isinstance(entry, dict) and entry.get("object") == "response"
            builder.add(one_reply(read_reply(entry)) if is_response else _message(entry, builder))
    labelled = builder.finish()
    labelled.run.task, labelled.run.format = _inside_template(labelled.run.task), "mini-swe-agent"
    return labelled


def _add_plain(builder: RunBuilder, entry: Any) -> bool:
    """A short cut for the bare commands and results that make up nearly all of a long run."""
    if type(entry) is not dict or type(text := entry.get("content")) is not str:
        return False
    role = entry.get("role")
    if role == "user" and len(entry) == 2:
        if text.startswith("<returncode>"):
            return builder.add_result(text) is not None
        if builder.awaits_result:
            return False
    step = add_plain_message(builder, entry)
    if step and role == "assistant" and not step.tool_calls and (found := _command(step.text)):
        builder.add_calls(step, *found)
    return step is not None


def _message(entry: Any, builder: RunBuilder) -> Message:
    message, extra = read_message(entry), as_dict(dig(entry, "extra"))
    if message.agent == "exit":
        message.role, message.agent = ("user" if builder.awaits_result else "system"), None
    if message.role == "assistant":
        for reply in read_reply(extra["response"])[:1] if "response" in extra else ():
            message.reasoning = message.reasoning or reply.reasoning
            message.logprobs, message.time = message.logprobs or reply.logprobs, message.time or reply.time
            message.model_call |= reply.model_call
        if not message.calls and (found := _command(message.text)):
            message.calls, message.calls_at = found
    elif message.role == "user" and (builder.awaits_result or message.text.startswith("<returncode>")):
        rejected = bool(_FORMAT_ERROR.match(message.text))
        message.outputs, message.text = [Output(message.text, is_error=rejected)], ""
    if extra:
        message.time = as_time(extra.get("timestamp")) or message.time
        if message.outputs and (code := as_int(extra.get("returncode"))) is not None:
            message.outputs[0].exit_code = code
    return message


def _command(text: str) -> tuple[list[ToolCall], int] | None:
    """A reply's command and where it begins. The agent runs it only if there is exactly one."""
    for opening, closing in _FRAMES:
        if found := opening.search(text):
            end = text.find(closing, found.end() - 1)
            if end < 0 or opening.search(text, end + len(closing)):
                return None
            return [ToolCall("bash", {"command": text[found.end() : end].strip()})], found.start()
    return None


def _inside_template(prompt: str) -> str:
    for opening, closing in _TASK_FRAMES:
        task, closed, _ = prompt.partition(opening)[2].partition(closing)
        if closed:
            return task.strip()
    return prompt


FORMAT = DocumentFormat("mini-swe-agent", recognises, read_document)
