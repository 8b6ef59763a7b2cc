"""Codex rollouts, where items are mirrored by events, and the output of `codex exec --json`."""

import re
from collections import Counter
from collections.abc import Iterator

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import DAMAGED, Record, drain
from safari.readers.bytes.source import Source
from safari.readers.messages.building import Message, Output, RunBuilder, call, failure, placeholder
from safari.readers.messages.content import text_of
from safari.readers.messages.dialects import is_message, read_message
from safari.readers.messages.model_calls import UNKNOWN, ModelCall, read_model_call, read_tokens
from safari.readers.scalars import as_int, as_name, as_text, as_time
from safari.readers.values import Json, as_dict, dig, first
from safari.trajectory import LabelledRun

_EXIT_CODE = re.compile(r"\nProcess exited with code (-?\d{1,4})\b")
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<skill>")


def recognises(record: Json) -> bool:
    kind = record.get("type")
    is_rollout = "payload" in record and kind in ("session_meta", "response_item", "event_msg")
    return is_rollout or kind in ("thread.started", "item.completed") or record.get("record_type") == "state"


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    rollout = _Rollout()
    for position, (line, entry) in enumerate(records):
        if entry is DAMAGED:
            rollout.messages.append(placeholder(line))
        elif isinstance(entry, dict):
            if rollout.is_over_at(entry):  # several logs, joined with cat
                yield _finish(rollout)
                rollout = _Rollout()
            for message in filter(None, rollout.read(entry)):
                message.source_id = f"line {line or position + 1}"
                message.time = as_time(entry.get("timestamp"))
                rollout.add(message)
    yield _finish(rollout)


def _finish(rollout: "_Rollout") -> LabelledRun:
    meta = rollout.sessions[0] if rollout.sessions else {}
    # A fork replays its parent first, so its own task is the last one.
    task = rollout.requests[-1 if len(rollout.sessions) > 1 else 0] if rollout.requests else ""
    instructions = as_text(dig(meta, "base_instructions", "text") or meta.get("instructions"))
    return RunBuilder(drain(rollout.messages)).finish(first(meta, "id", "thread_id"), task, instructions)


class _Rollout:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.sessions: list[Json] = []
        self.requests: list[str] = []
        self._unmirrored: Counter[str] = Counter()
        self._outputs: dict[str | None, Output] = {}
        self._endings: dict[str | None, tuple[bool, int | None]] = {}
        self._unplaced = UNKNOWN  # a model or a token count that the log gave before its reply
        self._total_tokens: object = None

    def add(self, message: Message) -> None:
        if message.role == "assistant":
            message.model_call, self._unplaced = self._unplaced, UNKNOWN
        self.messages.append(message)

    def _count_tokens(self, info: Json) -> None:
        """The same count is logged again whenever the rate limits change."""
        if info and info.get("total_token_usage") != self._total_tokens:
            self._total_tokens = info.get("total_token_usage")
            counted = ModelCall(tokens=read_tokens(as_dict(info.get("last_token_usage"))))
            reply = next((each for each in reversed(self.messages) if each.role == "assistant"), None)
            if reply is None or reply.model_call.tokens:
                self._unplaced |= counted
            else:
                reply.model_call |= counted

    def is_over_at(self, entry: Json) -> bool:
        if entry.get("type") != "session_meta" or not self.messages:
            return False
        related = [known.get(key) for known in self.sessions for key in ("id", "forked_from_id")]
        return bool(related) and dig(entry, "payload", "id") not in related

    def read(self, entry: Json) -> list[Message]:
        kind, payload = entry.get("type"), as_dict(entry.get("payload"))
        if kind in ("session_meta", "thread.started") or (kind is None and "instructions" in entry):
            if all(known.get("id") != payload.get("id") for known in self.sessions[:2]):
                self.sessions.append(payload or entry)
        elif kind == "response_item" or is_message(entry):  # the earliest rollouts have no envelope
            return self._item(payload or entry)
        elif kind == "event_msg":
            return self._event(payload)
        elif kind == "turn_context":
            self._unplaced |= read_model_call(payload)
        elif kind == "compacted":
            return [Message("system", as_text(payload.get("message")) or "The context was compacted.")]
        elif kind == "item.completed":
            return _exec_item(as_dict(entry.get("item")))
        elif kind in ("error", "turn.failed"):
            return [failure(dig(entry, "error", "message") or entry.get("message"))]
        return []

    def _item(self, item: Json) -> list[Message]:
        if not is_message(item):
            return []
        message = read_message(item)
        for output in message.outputs:
            wrapped = as_dict(embedded(output.text)) if output.text.startswith('{"') else {}
            if "output" in wrapped and wrapped.keys() <= {"output", "metadata"}:
                output.text = text_of(wrapped["output"])
                output.exit_code = as_int(dig(wrapped, "metadata", "exit_code"))
            elif stated := _EXIT_CODE.search(output.text[:4000].partition("\nOutput:\n")[0]):
                output.exit_code = int(stated[1])
            self._outputs[output.call_id] = output
            self._apply_ending(output.call_id)
        if message.role == "user" and message.text.lstrip().startswith(_INJECTED):
            message.role = "system"
        return [] if self._is_mirror(message.text, 1) else [message]

    def _event(self, event: Json) -> list[Message]:
        kind, text = as_text(event.get("type")), as_text(event.get("message"))
        if kind == "user_message":
            self.requests.append(text)
        if kind in ("user_message", "agent_message") and not self._is_mirror(text, -1):
            return [Message("user" if kind == "user_message" else "assistant", text)]
        if kind.endswith("_end") and (call_id := as_name(event.get("call_id"))):
            failed = event.get("status") == "failed" or event.get("success") is False
            failed |= dig(event, "result", "Err") is not None
            self._endings[call_id] = failed, as_int(event.get("exit_code"))
            self._apply_ending(call_id)
        elif kind == "token_count":
            self._count_tokens(as_dict(event.get("info")))
        elif kind == "error":
            return [failure(text)]
        elif kind == "turn_aborted":
            return [Message("system", f"The turn was aborted: {as_text(event.get('reason'))}")]
        return []

    def _is_mirror(self, text: str, side: int) -> bool:
        """Whether this text was already read as an event (for an item, `side` 1) or as an item (-1)."""
        if not (text := text.strip()):
            return False
        is_mirror = self._unmirrored[text] * side < 0
        self._unmirrored[text] += side
        return is_mirror

    def _apply_ending(self, call_id: str | None) -> None:
        """A call's end event comes before its output, after it, or never."""
        if call_id in self._outputs and call_id in self._endings:
            output, (failed, code) = self._outputs.pop(call_id), self._endings.pop(call_id)
            output.is_error |= failed
            output.exit_code = output.exit_code if code is None else code


def _exec_item(item: Json) -> list[Message]:
    kind, item_id = as_text(item.get("type")), as_name(item.get("id"))
    if kind in ("agent_message", "reasoning"):
        return [Message("assistant", as_text(item.get("text")))]
    if kind == "error":
        return [failure(item.get("message"))]
    arguments = item.get("arguments") or {
        key: item[key] for key in ("command", "changes", "query", "items") if key in item
    }
    returned = text_of(first(item, "aggregated_output", "result", "error", "status"))
    output = Output(returned, item_id, None, item.get("status") == "failed", as_int(item.get("exit_code")))
    made = call(item.get("tool") or kind, arguments, item_id)
    return [Message("assistant", calls=[made]), Message("tool", outputs=[output])]
