"""mini-swe-agent: a chat whose calls are fenced commands, or from version 2 on, tool calls."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from safari.readers.building import Message, Output, RunBuilder, call, placeholder
from safari.readers.dialects import read_message
from safari.readers.payloads import one_reply, read_reply
from safari.readers.records import DAMAGED, Record, drain
from safari.readers.source import Source
from safari.readers.values import Json, as_dict, as_int, as_list, as_name, as_time, dig
from safari.trajectory import LabelledRun, Labels

_OPENING = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\r?\n|<mswea_bash_command>")
_TASK_FRAMES = (
    ("<pr_description>\nConsider the following PR description:\n", "</pr_description>"),
    ("<pr_description>", "</pr_description>"),
    ("Please solve this issue:", "You can execute bash commands"),
)
_FORMAT_ERROR = re.compile(r"\s*(?:Please always provide EXACTLY ONE action|Format error)")


def read_document(document: Json, source: Source) -> Iterator[LabelledRun]:
    instance = as_name(document.get("instance_id"))
    labelled = read_messages((None, entry) for entry in drain(as_list(document.get("messages"))))
    labelled.run.id = instance or ""
    model = as_name(dig(document, "info", "config", "model", "model_name"))
    labelled.labels = Labels(task_key=instance, agent_model=model)
    yield labelled


def read_messages(records: Iterable[Record]) -> LabelledRun:
    builder = RunBuilder()
    for line, entry in records:
        if entry is DAMAGED:
            builder.add(placeholder(line))
        elif isinstance(entry, dict) and entry.get("object") == "response":
            builder.add(one_reply(read_reply(entry)))
        else:
            builder.add(_message(entry, builder))
    labelled = builder.finish()
    labelled.run.task, labelled.run.format = _inside_template(labelled.run.task), "mini-swe-agent"
    return labelled


def _message(entry: Any, builder: RunBuilder) -> Message:
    message, extra = read_message(entry), as_dict(dig(entry, "extra"))
    if message.agent == "exit":
        message.role, message.agent = ("user" if builder.awaits_result else "system"), None
    if message.role == "assistant":
        for reply in read_reply(extra["response"])[:1] if "response" in extra else ():
            message.reasoning = message.reasoning or reply.reasoning
            message.logprobs, message.time = message.logprobs or reply.logprobs, message.time or reply.time
        if not message.calls:
            _find_command(message)
    elif message.role == "user" and (builder.awaits_result or message.text.startswith("<returncode>")):
        rejected = bool(_FORMAT_ERROR.match(message.text))
        message.outputs, message.text = [Output(message.text, is_error=rejected)], ""
    if extra:
        message.time = as_time(extra.get("timestamp")) or message.time
        if message.outputs and (code := as_int(extra.get("returncode"))) is not None:
            message.outputs[0].exit_code = code
    return message


def _find_command(message: Message) -> None:
    """The agent runs a reply's command only if there is exactly one."""
    text = message.text
    opening = _OPENING.search(text)
    if opening is None:
        return
    end = text.find("\n```" if opening[0][0] == "`" else "</mswea_bash_command>", opening.end() - 1)
    if end >= 0 and not _OPENING.search(text, end + 4):
        message.calls = [call("bash", {"command": text[opening.end() : end].strip()})]
        message.calls_at = opening.start()


def _inside_template(prompt: str) -> str:
    for opening, closing in _TASK_FRAMES:
        task, closed, _ = prompt.partition(opening)[2].partition(closing)
        if closed:
            return task.strip()
    return prompt
