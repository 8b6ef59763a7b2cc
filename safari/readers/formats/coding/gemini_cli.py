"""Gemini CLI sessions: one object, or lines that add to and rewrite its history."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, dropwhile

from safari.readers.bytes.records import DAMAGED, Record, take_head
from safari.readers.bytes.source import Source, stem
from safari.readers.discovery import is_bare_message
from safari.readers.doubts import pass_over
from safari.readers.format import EventFormat
from safari.readers.formats.coding import gemini_stream
from safari.readers.formats.coding.gemini_history import History, Turn
from safari.readers.formats.coding.subagents import Placement, Subagent
from safari.readers.messages.building import Message, Output, RunBuilder, placeholder
from safari.readers.messages.content import read_content
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.providers import read_call
from safari.readers.neighbours import names_beside, read_beside
from safari.readers.scalars import as_name, as_text, as_time, joined
from safari.readers.values import Json, as_dict, as_list, dicts, dig, has
from safari.readers.withdrawn import note_withdrawn
from safari.trajectory import LabelledRun, Unread

_KINDS = ("user", "gemini", "model", "info", "warning", "error")
_CLIENTS_WORDS = re.compile(r"\s*<(session_context|hook_context|state_snapshot)>.*?(?:</\1>|\Z)", re.DOTALL)
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,4})$", re.MULTILINE)


def recognises(record: Json) -> bool:
    return has(record, "sessionId", "projectHash") or record.get("type") == "gemini"


def may_be_own(record: Json) -> bool:
    return is_bare_message(record)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    head = take_head(records, source)
    is_stream = any(
        gemini_stream.recognises(as_dict(entry)) for _, entry in head
    )  # under --format gemini-cli
    return (gemini_stream.read if is_stream else _sessions)(chain(head, records), source)


def _sessions(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    session = _Session(source)
    for line, entry in records:
        if session.is_over_at(as_dict(entry)):  # several logs, joined with cat
            yield session.finish()
            session = _Session(source)
        session.take(line, entry)
    yield session.finish()


class _Session:
    def __init__(self, source: Source) -> None:
        self.id: str | None = None
        self._source, self._history, self._unread = source, History(), Unread()
        self._calls: dict[str, str | None] = {}  # by a subagent's id, the call that started it

    def is_over_at(self, entry: Json) -> bool:
        return "projectHash" in entry and self.id not in (None, as_name(entry.get("sessionId")))

    def take(self, line: int | None, entry: object) -> None:
        if entry is DAMAGED:
            self._history.add(object(), Turn([placeholder(line)]))
        if not isinstance(entry, dict):
            return
        if "projectHash" in entry:
            self.id = as_name(entry.get("sessionId"))
        self._history.rewind(as_name(entry.get("$rewindTo")))
        checkpoint = dicts(dig(entry, "$set", "messages"))
        listed = dicts(entry.get("messages")) or checkpoint or ([entry] if "type" in entry else [])
        for message in listed:
            self._message(message)
        if checkpoint:
            self._history.rewritten(
                self._history.turns.keys() - {as_name(one.get("id")) for one in checkpoint}
            )
        elif dropped := as_list(dig(entry, "$patch", "removeIds")):
            self._history.rewritten([*map(as_name, dropped)])
        if not listed and entry.keys().isdisjoint(("projectHash", "$set", "$patch", "$rewindTo")):
            pass_over(self._unread, next(iter(entry), ""), entry)

    def _message(self, message: Json) -> None:
        if message.get("type") not in _KINDS and "content" not in message:
            pass_over(self._unread, message.get("type"), message)
            return
        is_parts = isinstance(message.get("content"), list) and "toolCalls" not in message
        is_reply = message.get("type") in ("gemini", "model") and not is_parts
        self._history.add(as_name(message.get("id")) or object(), Turn(_turn(message), is_reply))
        for made in dicts(message.get("toolCalls")):
            if agent := as_name(made.get("agentId")):
                self._calls.setdefault(agent, as_name(made.get("id")))

    def finish(self) -> LabelledRun:
        kept, rewound = _messages(self._history.turns.values()), _messages(reversed(self._history.rewound))
        placement = Placement([*kept, *rewound], self._subagents(), is_launch=lambda _: False)
        labelled = RunBuilder(chain.from_iterable(map(placement.around, kept))).finish(self.id)
        labelled.unread = self._unread
        withdrawn = RunBuilder(chain.from_iterable(map(placement.around, rewound)))
        note_withdrawn(labelled.run, withdrawn, self._source)
        return labelled

    def _subagents(self) -> Iterator[Subagent]:
        """Their logs are in a folder that is named as the session."""
        files = {stem(name): name for name in names_beside(self._source, self.id)} if self.id else {}
        for agent in dict.fromkeys([*self._calls, *files]):
            if not (records := read_beside(self._source, files[agent]) if agent in files else None):
                self._source.lose(f"a subagent's own steps are left out: {agent}.jsonl is not beside the log")
            elif recognises(as_dict(records[0][1])):
                own = _Session(self._source)
                for line, entry in records:
                    own.take(line, entry)
                messages = dropwhile(lambda one: one.role == "system", _messages(own._history.turns.values()))
                yield Subagent(list(messages), self._calls.get(agent))


def _messages(turns: Iterable[Turn]) -> list[Message]:
    messages, answered = [], set[str | None]()
    for message in (message for turn in turns for message in turn.messages):
        if message.role == "user":  # newer versions repeat the results in a user message
            message.outputs = [output for output in message.outputs if output.call_id not in answered]
        answered.update(output.call_id for output in message.outputs)
        messages.append(message)
    return list(filter(None, messages))


def _turn(entry: Json) -> list[Message]:
    kind, content = entry.get("type"), read_content(entry.get("content"))
    calls = dicts(entry.get("toolCalls"))
    thoughts = (
        ": ".join(filter(None, (as_text(thought.get("subject")), as_text(thought.get("description")))))
        for thought in dicts(entry.get("thoughts"))
    )
    said = Message(
        "user" if kind == "user" else "assistant" if kind in ("gemini", "model") else "system",
        content.text,
        calls=[read_call(each) for each in calls] or content.calls,
        outputs=content.outputs,
        reasoning=joined(*thoughts) or joined(*content.reasoning),
        is_error=kind == "error",
        source_id=as_name(entry.get("id")),
        time=as_time(entry.get("timestamp")),
        model_call=read_model_call(entry),
    )
    if said.role == "user" and (context := _CLIENTS_WORDS.match(said.text)):
        notice = replace(said, role="system", text=context[0].strip(), outputs=())
        return [notice, replace(said, text=said.text[context.end() :].strip())]
    finished = [each for each in calls if each.get("result") or each.get("status") == "error"]
    return [said, *(_result(each, said.source_id) for each in finished)]


def _result(made: Json, source_id: str | None) -> Message:
    content = read_content(made.get("result"))
    text = joined(*(output.text for output in content.outputs), content.text) or as_text(
        made.get("resultDisplay")
    )
    code = _EXIT_CODE.search(text, max(0, len(text) - 300))
    output = Output(text, as_name(made.get("id")), as_name(made.get("name")), made.get("status") == "error")
    output.exit_code = int(code[1]) if code else None
    output.is_declined = made.get("status") == "cancelled" or (
        output.name == "exit_plan_mode" and text.startswith("Plan rejected")
    )
    return Message("tool", outputs=[output], source_id=source_id, time=as_time(made.get("timestamp")))


FORMAT = EventFormat("gemini-cli", recognises, read, may_be_own)
