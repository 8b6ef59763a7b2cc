"""GitHub Copilot CLI: a session's `events.jsonl`, which `--output-format json` and its SDK also give."""

import re
from collections.abc import Iterator

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.doubts import pass_over
from safari.readers.format import EventFormat
from safari.readers.formats.events import note_last_error
from safari.readers.messages.building import Message, Output, RunBuilder, call, failure, placeholder
from safari.readers.messages.content import text_of
from safari.readers.messages.model_calls import ModelCall
from safari.readers.messages.providers import read_call
from safari.readers.scalars import as_int, as_name, as_text, as_time, error_text, joined
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first
from safari.readers.withdrawn import note_withdrawn
from safari.trajectory import LabelledRun, TokenCount

_MARKS = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
# Events about the interface, and those that repeat what a message or a result says.
_NOT_CONTENT = ("session.", "hook.", "permission.", "subagent.", "user_input.", "external_tool.", "mcp",
                "command", "exit_plan_mode.", "elicitation.", "assistant.turn_", "assistant.intent",
                "assistant.tool_call_delta", "assistant.reasoning_delta", "tool.execution_p", "model.",
                "skill.")  # fmt: skip
_EXIT_CODE = r"(?:exited|completed) with exit code (-?\d{1,4})>\s*\Z"


def recognises(record: Json) -> bool:
    return record.get("type") in _MARKS and isinstance(record.get("data"), dict)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    events: list[Record] = []
    rewound: list[Record] = []
    session = None
    for line, event in records:
        kind, data = dig(event, "type"), as_dict(dig(event, "data"))
        if kind == "session.start" and session not in (None, data.get("sessionId")):
            yield _run(events, rewound, session, source)
            events, rewound = [], []
        if kind in ("session.start", "result"):
            session = data.get("sessionId") or event.get("sessionId") or session
        if kind == "session.snapshot_rewind":
            events, gone = _rewind(events, data)
            rewound += gone
        events.append((line, event))
    yield _run(events, rewound, session, source)


def _rewind(events: list[Record], data: Json) -> tuple[list[Record], list[Record]]:
    """The events that are kept, and those that are not."""
    ids = [as_name(dig(event, "id")) for _, event in events]
    if listed := set(map(as_text, as_list(data.get("eventIds")))):
        pairs = list(zip(ids, events, strict=True))
        return [e for name, e in pairs if name not in listed], [e for name, e in pairs if name in listed]
    target = as_text(data.get("upToEventId"))
    start = ids.index(target) if target in ids else len(ids)
    return events[:start], events[start:]


def _run(events: list[Record], rewound: list[Record], session: object, source: Source) -> LabelledRun:
    live = _Session(events)
    labelled = live.build().finish(session, instructions=live.instructions)
    note_last_error(labelled.run)
    note_withdrawn(labelled.run, _Session(rewound).build(), source)
    return labelled


class _Session:
    def __init__(self, events: list[Record]) -> None:
        self._builder = RunBuilder()
        self._messages: list[Message] = []
        self.instructions = ""
        self._subagents: dict[
            str | None, str
        ] = {}  # their names, by their id and by the call that began them
        self._replies: dict[str | None, Message] = {}  # by agent, within the current request to its model
        self._usage: dict[str | None, TokenCount] = {}  # likewise, where it came before its reply
        self._called: set[str | None] = set()
        for line, event in events:
            if event is DAMAGED:
                self._messages.append(placeholder(line))
            elif isinstance(event, dict):
                self._take(event)

    def build(self) -> RunBuilder:
        for message in filter(None, self._messages):
            self._builder.add(message)
        return self._builder

    def _take(self, event: Json) -> None:
        kind, data = as_text(event.get("type")), as_dict(event.get("data"))
        keys = list(filter(None, map(as_name, (event.get("agentId"), data.get("parentToolCallId")))))
        if kind == "subagent.started":
            name = as_name(data.get("agentName")) or "subagent"
            self._subagents |= dict.fromkeys(
                (as_name(event.get("agentId")), as_name(data.get("toolCallId"))), name
            )
        agent = (
            next((self._subagents[key] for key in keys if key in self._subagents), "subagent")
            if keys
            else None
        )
        if agent is None:
            run = self._builder.run
            run.model = run.model or as_name(first(data, "selectedModel", "newModel", "model"))
        if kind == "assistant.usage":
            self._note_usage(data, agent)
        elif kind == "system.message" and agent is None and not self.instructions:
            self.instructions = as_text(data.get("content"))
        elif (message := self._message(kind, data, agent)) is not None:
            message.source_id, message.time = as_name(event.get("id")), as_time(event.get("timestamp"))
            self._called.update(made.id for made in message.calls)
            self._messages.append(message)
        elif not kind.startswith(_NOT_CONTENT):
            pass_over(self._builder.unread, kind, data)
        if kind in ("assistant.turn_start", "tool.execution_complete", "user.message"):
            self._replies.pop(agent, None)

    def _note_usage(self, data: Json, agent: str | None) -> None:
        tokens = TokenCount(as_int(data.get("inputTokens")) or 0, as_int(data.get("outputTokens")) or 0)
        if (reply := self._replies.pop(agent, None)) is not None:
            reply.model_call = ModelCall(tokens=tokens)
        else:
            self._usage[agent] = tokens

    def _message(self, kind: str, data: Json, agent: str | None) -> Message | None:
        text = text_of(data.get("content"))
        if kind == "user.message":
            files = (
                as_text(first(each, "path", "displayName", "type")) for each in dicts(data.get("attachments"))
            )
            text = joined(text, *(f"[file {name[:200]}]" for name in files))
            is_injected = agent is not None or as_text(data.get("source")).startswith(
                ("skill", "agent-", "system")
            )
            return Message("system", text, agent) if is_injected else Message("user", text)
        if kind == "assistant.message":
            return self._reply(data, agent)
        if kind == "assistant.message_delta":
            return Message("assistant", as_text(data.get("deltaContent")), agent, is_fragment=True)
        if kind == "assistant.reasoning":  # it comes before or after the message that may repeat it
            if (reply := self._replies.get(agent)) is not None:
                reply.reasoning, text = reply.reasoning or text, ""
            return Message("assistant", agent=agent, reasoning=text, is_fragment=True)
        if kind in ("tool.execution_start", "tool.user_requested"):
            made = call(data.get("toolName"), data.get("arguments"), data.get("toolCallId"))
            calls = () if made.id in self._called else [made]
            return Message("user" if kind == "tool.user_requested" else "assistant", "", agent, calls)
        if kind == "tool.execution_complete":
            return Message("tool", outputs=[_output(data)])
        if kind == "system.message":  # it is written again with each turn
            return Message("system", "" if text == self.instructions else text, agent)
        return _notice(kind, data)

    def _reply(self, data: Json, agent: str | None) -> Message:
        calls = [read_call(each) for each in dicts(data.get("toolRequests"))]
        reply = self._replies[agent] = Message("assistant", text_of(data.get("content")), agent, calls)
        reply.reasoning, written = as_text(data.get("reasoningText")), as_int(data.get("outputTokens"))
        tokens = self._usage.pop(agent, None) or (TokenCount(0, written) if written else None)
        reply.model_call = ModelCall(tokens=tokens)
        return reply


def _output(data: Json) -> Output:
    result = data.get("result")
    text = text_of(first(result, "content", "detailedContent") if isinstance(result, dict) else result)
    error = error_text(data.get("error"))
    stated = re.search(_EXIT_CODE, text[-100:])
    code = as_int(dig(data, "shellExecution", "exitCode"))
    return Output(
        text if error in text else joined(text, error),
        as_name(data.get("toolCallId")),
        is_error=data.get("success") is False,
        exit_code=int(stated[1]) if code is None and stated else code,
    )


def _notice(kind: str, data: Json) -> Message | None:
    if kind == "session.error":
        return failure(data)
    if kind == "abort":
        return failure(f"The turn was aborted ({as_text(data.get('reason'))}).")
    if kind == "subagent.failed":
        return failure(f"{as_text(data.get('agentName'))} failed: {error_text(data.get('error'))}")
    if kind == "session.shutdown" and data.get("shutdownType") == "error":
        return failure(data.get("errorReason") or "The session ended with an error.")
    if kind == "session.compaction_complete":
        return Message("system", as_text(data.get("summaryContent")))
    return Message("system", as_text(data.get("content"))) if kind == "system.notification" else None


FORMAT = EventFormat("copilot-cli", recognises, read)
