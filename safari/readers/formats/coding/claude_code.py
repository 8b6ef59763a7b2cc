"""Claude Code's sessions and `--output-format stream-json`, with subagents and compaction."""

import re
from collections.abc import Iterable, Iterator

from safari.readers.bytes.records import DAMAGED, Record, drain
from safari.readers.bytes.source import Source
from safari.readers.discovery import is_bare_message
from safari.readers.doubts import pass_over
from safari.readers.format import EventFormat
from safari.readers.formats.coding.claude_queue import Queue, is_task_record
from safari.readers.formats.coding.claude_subagents import SubagentLogs
from safari.readers.formats.coding.subagents import Placement, Subagent
from safari.readers.messages.building import Message, RunBuilder, placeholder
from safari.readers.messages.payloads import merge
from safari.readers.messages.providers import chat_message
from safari.readers.neighbours import read_parent
from safari.readers.scalars import as_name, as_text, as_time, counted
from safari.readers.values import Json, as_dict, dig, first
from safari.readers.withdrawn import Branches, note_withdrawn
from safari.trajectory import LabelledRun

_ECHOES = ("<local-command-", "<bash-", "<system-reminder>", "<task-notification>", "[Request interrupted")
_FRESH_STARTS = ("<command-name>/clear<", "Implement the following plan:")
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_TURNS = (None, "user", "assistant", "system", "tool_result", "tool", "message")  # with Qwen Code's
# Kinds of line that hold text, but only repeat the conversation or serve the interface.
_BOOKKEEPING = ("api-request", "attachment", "progress", "summary", "last-prompt", "result", "stream_event",
                "file-history", "system", "content-replacement", "tool_use_summary")  # fmt: skip


def recognises(record: Json) -> bool:
    is_streamed = "session_id" in record and record.get("type") in ("assistant", "user")
    return "parentUuid" in record or (is_streamed and "role" in as_dict(record.get("message")))


def may_be_own(record: Json) -> bool:
    return is_bare_message(record) or as_text(record.get("type")).startswith(_BOOKKEEPING)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    session = _Session(source)
    for line, entry in records:
        if session.is_over_at(entry):  # several logs, joined with cat
            yield session.finish()
            session = _Session(source)
        session.read([(line, entry)], None)
    yield session.finish()


class _Session:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.id: str | None = None
        self._builder = RunBuilder()
        self._line: str | None = None  # the uuid of the main agent's latest line
        self._messages: list[tuple[str | None, Message]] = []  # each with the line that it is rewound with
        self._tasks: list[tuple[str | None, str]] = []
        self._branches = Branches()
        self._queue = Queue()
        self._command = ""  # a slash command, which is the task if the model answers it
        self._replies: dict[str, Message] = {}  # one reply is spread over the lines that share its id
        self._agents: dict[str | None, str | None] = {}  # by the uuid of every line so far
        self._subagents: dict[str | None, str] = {}  # by the id and the prompt of their call, or their own id
        self._started = 0
        self._logs = SubagentLogs(source)
        self._ancestors: set[str] = set()  # the sessions that it is a fork of
        self._awaits_reply = False
        self._empty_reply: Message | None = None

    def is_over_at(self, entry: object) -> bool:
        """A resumed session has a new id too, but goes on from an earlier line."""
        if not (self.id and isinstance(entry, dict) and entry.get("parentUuid", "") is None):
            return False
        is_linked = entry.get("logicalParentUuid") or entry.get("isSidechain")
        is_known = as_name(entry.get("uuid")) in self._agents
        return not (is_linked or is_known) and entry.get("sessionId", self.id) != self.id

    def finish(self) -> LabelledRun:
        gone, turns = self._branches.withdrawn(at_root=True)
        builder, withdrawn = self._builder, RunBuilder()
        main = [(line, message) for line, message in drain(self._messages) if message]
        placement = Placement([message for _, message in main], self._subagent_logs(), self._logs.is_launch)
        for line, message in drain(main):
            for each in placement.around(message):
                (withdrawn if line in gone else builder).add(each)
        if self._empty_reply is not None and builder.steps and builder.steps[-1].role != "system":
            builder.add_step(self._empty_reply)
        labelled = builder.finish(self.id, next((task for line, task in self._tasks if line not in gone), ""))
        note_withdrawn(labelled.run, withdrawn, self.source, turns)
        labelled.run.warnings += map(self.source.describe, self._omissions())
        return labelled

    def _omissions(self) -> Iterator[str]:
        run = self._builder.run
        if run.opens_midway and run.steps and run.steps[0].role != "user":
            yield "the log opens in the middle of a session: what was said and done before is not in it"
        if unsent := sum(text[:1] not in ("", "/") and not _is_echo(text) for text in self._queue.waiting):
            yield f"left out {counted(unsent, 'queued message')}, which the agent was never given"

    def _subagent_logs(self) -> Iterator[Subagent]:
        for call_id, records in self._logs.each(self.id):
            self.read(records, "subagent")
            yield Subagent([message for _, message in drain(self._messages) if message], call_id)

    def read(self, records: Iterable[Record], subagent: str | None) -> None:
        for line, entry in records:
            if entry is DAMAGED:
                self._messages.append((self._line, placeholder(line)))
            elif isinstance(entry, dict):
                uuid = as_name(entry.get("uuid"))
                if uuid is None or uuid not in self._agents:  # a resumed session repeats lines
                    if "forkedFrom" in entry and self._line is None:
                        self._read_parent(entry)
                    if entry.get("type") == "progress":
                        self._logs.note_progress(line, entry)
                    self._entry(entry, uuid or f"line {line}", subagent)

    def _read_parent(self, entry: Json) -> None:
        """A fork usually copies its parent's lines, but may only point to the last of them."""
        last, session = as_name(entry.get("parentUuid")), as_name(dig(entry, "forkedFrom", "sessionId"))
        if last and session and session not in self._ancestors:
            self._ancestors.add(session)
            self.id = self.id or as_name(entry.get("sessionId"))
            records = read_parent(self.source, session) or []
            end = next((n + 1 for n, (_, each) in enumerate(records) if dig(each, "uuid") == last), None)
            self.read(records[:end], None)

    def _message(self, entry: Json) -> Message:
        kind, said = entry.get("type"), entry.get("message")
        if kind == "queue-operation":
            return self._queue.read(entry) or Message("unknown")
        is_turn = kind in _TURNS and isinstance(said, dict)
        message = chat_message({"role": kind, **as_dict(said)}) if is_turn else _notice(entry)
        if message:
            self._queue.note(message)
            if kind == "result":
                self._builder.run.stop_reason = message.text
        elif not is_turn and not as_text(kind).startswith(_BOOKKEEPING):
            pass_over(self._builder.unread, kind, entry)
        return message

    def _entry(self, entry: Json, uuid: str, subagent: str | None) -> None:
        message = self._message(entry)
        agent = self._agents[uuid] = subagent or self._agent(entry, message)
        if agent is None:
            self.id = self.id or as_name(first(entry, "sessionId", "session_id"))
            if "parentUuid" in entry:
                self._builder.run.opens_midway |= self._line is None and _follows_on(entry)
                self._line = uuid
        if message.role == "user" and not message.outputs:
            self._prompt(entry, message, agent)
        if self._line == uuid:
            self._link(entry, uuid, message)
        if agent is None:
            self._note_empty_reply(entry, uuid, message)
        if not message:
            return
        reply_id, message.source_id, message.time = message.source_id, uuid, as_time(entry.get("timestamp"))
        if message.role == "assistant":
            message.agent, message.is_error = agent, bool(entry.get("isApiErrorMessage"))
            if self._command and not agent:
                self._tasks.append((self._line, self._command))
                self._command = ""
            self._note_subagents(message)
            if reply_id and (earlier := self._replies.setdefault(reply_id, message)) is not message:
                merge(earlier, message)
                return
        if message.outputs:
            self._logs.note_result(entry, message)
        self._messages.append((self._line, message))

    def _note_empty_reply(self, entry: Json, uuid: str, message: Message) -> None:
        """It is kept only as the last reply. A stream shows it by an empty result straight after a tool's."""
        is_reply = message.role == "assistant" or entry.get("result") == ""
        if message and message.role != "system":
            self._awaits_reply, self._empty_reply = message.role != "assistant", None
        elif self._awaits_reply and is_reply and not message:
            self._empty_reply = Message("assistant", source_id=uuid, time=as_time(entry.get("timestamp")))

    def _link(self, entry: Json, uuid: str, message: Message) -> None:
        if _clears_context(entry, message):
            self._branches.start_afresh()
        compacted = as_name(entry.get("logicalParentUuid"))
        self._branches.add(
            uuid,
            as_name(entry["parentUuid"]) or compacted,
            is_prompt=message.role == "user" and not message.outputs and "attachment" not in entry,
            is_notice=message.role in ("system", "unknown") and entry.get("subtype") != "compact_boundary",
        )

    def _agent(self, entry: Json, message: Message) -> str | None:
        if call_id := as_name(entry.get("parent_tool_use_id")):
            return self._subagents.get(call_id, "subagent")
        if not entry.get("isSidechain"):
            return None
        inherited = self._agents.get(as_name(entry.get("parentUuid") or entry.get("logicalParentUuid")))
        return inherited or self._subagents.get(message.text, "subagent")

    def _note_subagents(self, message: Message) -> None:
        for made in message.calls:
            if made.name in ("Task", "Agent"):
                self._started += 1
                name = f"{as_name(dig(made.arguments, 'subagent_type')) or 'subagent'}-{self._started}"
                self._subagents[made.id] = self._subagents[as_text(dig(made.arguments, "prompt"))] = name

    def _prompt(self, entry: Json, message: Message, agent: str | None) -> None:
        text = message.text.lstrip()
        if any(map(entry.get, ("isMeta", "isSynthetic", "isCompactSummary"))) or _is_echo(text):
            message.role = "system"
        elif agent is not None:
            message.agent = "assistant"  # a subagent's prompt is written by the main agent
        elif text.startswith("<command-"):
            self._command = " ".join(_COMMAND.findall(text)).strip()
        elif message.text:
            self._tasks.append((self._line, message.text))
            self._command = ""


def _follows_on(entry: Json) -> bool:
    return bool(entry.get("parentUuid") or entry.get("logicalParentUuid") or entry.get("isCompactSummary"))


def _clears_context(entry: Json, message: Message) -> bool:
    """By /clear, or by accepting a plan. Like a rewind to the first prompt, that starts a second root."""
    is_announced = dig(entry, "data", "hookName") == "SessionStart:clear" or "planContent" in entry
    return is_announced or (message.role == "user" and message.text.startswith(_FRESH_STARTS))


def _is_echo(text: str) -> bool:
    return text.startswith(_ECHOES) and (text[0] == "[" or text.rstrip().endswith(">"))


def _notice(entry: Json) -> Message:
    kind = entry.get("type")
    if kind == "system":
        is_api_error = entry.get("subtype") == "api_error" and not entry.get("content")
        text = _api_error(entry) if is_api_error else as_text(entry.get("content") or entry.get("error"))
        return Message("system", text, is_error=bool(text) and entry.get("level") == "error")
    if kind == "result" and (entry.get("is_error") or entry.get("subtype") != "success"):
        return Message("system", as_text(first(entry, "result", "subtype")), is_error=True)
    attachment = as_dict(entry.get("attachment"))
    if attachment.get("type") == "queued_command":  # typed by the user while the agent worked
        typed = chat_message({"role": "user", "content": attachment.get("prompt")})
        return Message("unknown") if is_task_record(typed.text) else typed
    return Message("unknown")


def _api_error(entry: Json) -> str:
    """The line holds the whole response with its headers, or nothing at all if no response came."""
    error = entry.get("error")
    bodies = (dig(error, "error", "error"), dig(error, "error"), error)
    said = next(
        filter(None, (dig(body, "message") for body in bodies)), error if type(error) is str else None
    )
    cause = said or dig(entry, "cause", "code") or dig(error, "cause", "code")
    status = as_text(dig(error, "status"))
    return f"API Error: {f'{status} {as_text(cause)}'.strip() or 'the request got no response'}"


FORMAT = EventFormat("claude-code", recognises, read, may_be_own)
