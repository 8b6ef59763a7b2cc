"""pi's sessions, whose entries form a tree, and the events of `pi --mode json`."""

import re
from collections.abc import Iterator

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.discovery import is_bare_message
from safari.readers.doubts import pass_over
from safari.readers.endings import ending_in
from safari.readers.format import EventFormat
from safari.readers.formats.events import note_last_error
from safari.readers.messages.building import Message, Output, RunBuilder, failure, placeholder
from safari.readers.messages.content import read_content
from safari.readers.messages.model_calls import ModelCall
from safari.readers.scalars import as_int, as_name, as_text, as_time, joined
from safari.readers.values import Json, as_dict, first, has
from safari.readers.withdrawn import Branches, note_withdrawn
from safari.trajectory import LabelledRun, TokenCount

_SAID = ("message", "message_end")
_NOTICES = ("compaction", "branch_summary", "custom_message")
# Settings, an extension's own data, and events that only announce or repeat a message.
_BOOKKEEPING = re.compile(r"_(?:change|start|update|end)\Z|\A(?:custom|label|session_info)\Z")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,4})\s*\Z")


def recognises(record: Json) -> bool:
    return record.get("type") == "session" and has(record, "id", "timestamp", "cwd")


def may_be_own(record: Json) -> bool:
    return is_bare_message(record) or as_text(record.get("type")) in (*_SAID, "turn_end", "agent_end")


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    session = _Session(source)
    for line, entry in records:
        if session.messages and recognises(as_dict(entry)):  # several logs, joined with cat
            yield session.finish()
            session = _Session(source)
        session.take(line, entry)
    yield session.finish()


class _Session:
    def __init__(self, source: Source) -> None:
        self.messages: list[tuple[str | None, Message]] = []  # each with its entry's id
        self._id: str | None = None
        self._source, self._builder, self._branches = source, RunBuilder(), Branches()

    def take(self, line: int | None, entry: object) -> None:
        if entry is DAMAGED:
            self.messages.append((None, placeholder(line)))
        elif isinstance(entry, dict) and recognises(entry):
            self._id = as_name(entry["id"])
        elif isinstance(entry, dict):
            name, said = as_name(entry.get("id")), list(filter(None, self._messages(entry)))
            for message in said:
                message.source_id, message.time = name or f"line {line}", as_time(entry.get("timestamp"))
                self.messages.append((name, message))
            if name and "parentId" in entry:
                role = said[0].role if said else "system"
                parent = as_name(entry["parentId"])
                self._branches.add(name, parent, is_prompt=role == "user", is_notice=role == "system")

    def _messages(self, entry: Json) -> list[Message]:
        kind = as_text(entry.get("type"))
        if kind in _SAID:
            return _said(as_dict(entry.get("message")))
        if kind in _NOTICES:
            return [Message("system", read_content(first(entry, "summary", "content")).text)]
        if not _BOOKKEEPING.search(kind):
            pass_over(self._builder.unread, kind, entry)
        return []

    def finish(self) -> LabelledRun:
        gone, turns = self._branches.withdrawn(at_root=True)
        withdrawn = RunBuilder()
        for name, message in self.messages:
            (withdrawn if name in gone else self._builder).add(message)
        labelled = self._builder.finish(self._id)
        note_last_error(labelled.run)
        note_withdrawn(labelled.run, withdrawn, self._source, turns)
        return labelled


def _said(message: Json) -> list[Message]:
    role, content = message.get("role"), read_content(first(message, "content", "summary"))
    if role == "toolResult":
        failed = message.get("isError") is True
        output = Output(
            content.text, as_name(message.get("toolCallId")), as_name(message.get("toolName")), failed
        )
        code = _EXIT_CODE.search(content.text[-100:]) if failed else None
        output.exit_code = int(code[1]) if code else None
        return [Message("tool", outputs=[output])]
    if role == "bashExecution":  # the user ran it, and it is none of the agent's doing
        return [
            Message("system", joined(f"$ {as_text(message.get('command'))}", as_text(message.get("output"))))
        ]
    if role != "assistant":
        return [Message("user" if role == "user" else "system", content.text)]
    reply = Message("assistant", content.text, calls=content.calls, reasoning=joined(*content.reasoning))
    reply.model_call = ModelCall(as_name(message.get("model")), (), _tokens(as_dict(message.get("usage"))))
    if message.get("stopReason") == "aborted":
        return [reply, Message("system", "The turn was aborted by the user.")]
    return [reply, failure(ending)] if (ending := ending_in(message)) else [reply]


def _tokens(usage: Json) -> TokenCount | None:
    given = sum(as_int(usage.get(key)) or 0 for key in ("input", "cacheRead", "cacheWrite"))
    made = as_int(usage.get("output")) or 0
    return TokenCount(given, made) if given or made else None


FORMAT = EventFormat("pi", recognises, read, may_be_own)
