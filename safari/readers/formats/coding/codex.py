"""Codex rollouts, where items are mirrored by events, and the output of `codex exec --json`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import DAMAGED, Record, drain
from safari.readers.bytes.source import Source
from safari.readers.discovery import is_bare_message
from safari.readers.doubts import pass_over
from safari.readers.format import EventFormat
from safari.readers.formats.coding import codex_subagents
from safari.readers.formats.coding.codex_commands import make_plain, messages_of
from safari.readers.formats.coding.codex_scripts import Script, is_script, with_scripts_unfolded
from safari.readers.formats.coding.subagents import Placement, Subagent
from safari.readers.messages.building import Message, Output, RunBuilder, failure, placeholder
from safari.readers.messages.content import text_of
from safari.readers.messages.dialects import is_message, read_message
from safari.readers.messages.model_calls import UNKNOWN, ModelCall, read_model_call, read_tokens
from safari.readers.neighbours import read_parent
from safari.readers.scalars import as_int, as_name, as_text, as_time, error_text, render_json
from safari.readers.values import Json, as_dict, dig, first, one_or_many
from safari.readers.withdrawn import note_withdrawn
from safari.trajectory import LabelledRun, ToolCall

_EXIT_CODE = re.compile(r"\nProcess exited with code (-?\d{1,4})\b")
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<skill>",
             "<subagent_notification>", "<user_shell_command>", "<hook_prompt",
             "<recommended_plugins>")  # fmt: skip
# Kinds of record that hold text, but only mirror an item or serve the interface.
_BOOKKEEPING = re.compile(
    r"(?i)_(?:begin|end|delta|started|updated?|request|mode)\Z|reasoning|warning|\A(?:item|turn)\.|world_state"
    r"|stream_error|background_event|deprecation|turn_diff|raw_response|hook|plan|websearch|compaction"
    r"|collab|subagent"
)
_TOOL_ITEMS = ("commandexecution", "filechange", "mcptoolcall", "dynamictoolcall")
_MOST_ANCESTORS = 50


def recognises(record: Json) -> bool:
    kind = record.get("type")
    is_rollout = "payload" in record and kind in ("session_meta", "response_item", "event_msg")
    return is_rollout or kind in ("thread.started", "item.completed") or record.get("record_type") == "state"


def may_be_own(record: Json) -> bool:
    return is_bare_message(record)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    rollout = _Rollout(source)
    for position, (line, entry) in enumerate(records):
        if isinstance(entry, dict) and rollout.is_over_at(entry):  # several logs, joined with cat
            yield rollout.finish()
            rollout = _Rollout(source)
        rollout.take(entry, line or position + 1)
    yield rollout.finish()


class _Rollout:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.builder = RunBuilder()
        self.messages: list[Message] = []
        self.sessions: list[Json] = []
        self.requests: list[str] = []
        self._ancestors: list[str] = []
        self._withdrawn: list[Message] = []
        self._scripts: dict[int, Script] = {}  # by the identity of their calls
        self._spawned: list[str] = []
        self._unmirrored: Counter[str] = Counter()
        self._running: dict[str | None, ToolCall] = {}  # the calls of this turn that have no output yet
        self._outputs: dict[str | None, Output] = {}
        self._endings: dict[str | None, tuple[bool, int | None]] = {}
        self._unplaced = UNKNOWN  # a model or a token count that the log gave before its reply
        self._total_tokens: object = None

    def finish(self) -> LabelledRun:
        meta = self.sessions[0] if self.sessions else {}
        # A fork replays its parent first, so its own task is the last one.
        task = self.requests[-1 if len(self.sessions) > 1 else 0] if self.requests else ""
        instructions = as_text(dig(meta, "base_instructions", "text") or meta.get("instructions"))
        run = self.builder.run
        if self.messages and self.messages[-1].role == "system" and self.messages[-1].is_error:
            run.stop_reason = self.messages[-1].text
        kept, withdrawn = self._unfolded(self.messages), self._unfolded(self._withdrawn)
        main, session = [*kept, *withdrawn], as_name(first(meta, "id", "thread_id")) or ""
        placement = Placement(main, self._subagents(session, main, {session}), is_launch=lambda _: True)
        for message in drain(kept):
            for each in placement.around(message):
                self.builder.add(each)
        note_withdrawn(run, RunBuilder(chain.from_iterable(map(placement.around, withdrawn))), self.source)
        return self.builder.finish(session, task, instructions)

    def _unfolded(self, messages: list[Message]) -> list[Message]:
        return list(with_scripts_unfolded(drain(messages), self._scripts))

    def _subagents(self, session: str, messages: list[Message], seen: set[str]) -> Iterator[Subagent]:
        """With their own subagents. `seen` holds the sessions that have been read."""
        children = codex_subagents.children_of(self.source, session, messages, self._spawned)
        new = [each for each in children if each[0] not in seen]
        seen.update(child for child, _, _ in new)
        for child, call_id, records in new:
            rollout = _Rollout(self.source)
            for position, (line, entry) in enumerate(records):
                rollout.take(entry, line or position + 1, child)
            own = codex_subagents.own_part(rollout._unfolded(rollout.messages), messages)
            yield Subagent(own, call_id)
            yield from rollout._subagents(child, own, seen)

    def take(self, entry: object, line: int, session: str = "") -> None:
        """`session` names the parent or the subagent whose file the line is in."""
        if entry is DAMAGED:
            self.messages.append(placeholder(line))
        elif isinstance(entry, dict):
            for message in filter(None, self.read(entry)):
                message.source_id = f"{session} line {line}".lstrip()
                message.time = as_time(entry.get("timestamp"))
                if message.role == "assistant":
                    message.model_call, self._unplaced = self._unplaced, UNKNOWN
                self.messages.append(message)

    def _read_parent(self, base: Json) -> None:
        """A fork that does not copy its parent's history names the record of the parent that it starts at."""
        parent, end = as_name(base.get("thread_id")), as_int(base.get("end_ordinal_exclusive"))
        if parent is None or parent in self._ancestors or len(self._ancestors) >= _MOST_ANCESTORS:
            return
        self._ancestors.append(parent)
        records = read_parent(self.source, parent) or []
        # A parent that is a fork too goes on counting where its own parent stopped.
        start = (
            as_int(dig(records[0][1], "payload", "history_base", "end_ordinal_exclusive")) if records else 0
        )
        for position, (line, entry) in enumerate(records):
            ordinal = as_int(dig(entry, "ordinal"))
            if end is not None and (position + (start or 0) if ordinal is None else ordinal) >= end:
                break
            self.take(entry, line or position + 1, parent)

    def _roll_back(self, turns: int) -> None:
        starts = [n for n, message in enumerate(self.messages) if message.role == "user"][-turns:]
        if turns > 0 and starts:
            for start in reversed(starts):
                if self.requests and self.requests[-1].strip() in self.messages[start].text:
                    self.requests.pop()
            self._withdrawn += self.messages[starts[0] :]
            del self.messages[starts[0] :]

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
                self._read_parent(as_dict(payload.get("history_base")))
        elif kind == "response_item" or is_message(entry):  # the earliest rollouts have no envelope
            return self._item(payload or entry)
        elif kind == "event_msg":
            return self._event(payload)
        elif kind == "turn_context":
            self._unplaced |= read_model_call(payload)
        elif kind == "compacted":
            return [Message("system", as_text(payload.get("message")) or "The context was compacted.")]
        elif kind == "item.completed":
            return messages_of(as_dict(entry.get("item")))
        elif kind in ("error", "turn.failed"):
            return self._failure(dig(entry, "error", "message") or entry.get("message"))
        else:
            self._pass_over(kind, entry)
        return []

    def _pass_over(self, kind: object, record: Json) -> None:
        if not _BOOKKEEPING.search(as_text(kind)):
            pass_over(self.builder.unread, kind, record)

    def _failure(self, error: object) -> list[Message]:
        """One error is logged when it happens, and again when it has ended the turn."""
        last = self.messages[-1] if self.messages else None
        return [] if last and last.is_error and last.text == error_text(error) else [failure(error)]

    def _item(self, item: Json) -> list[Message]:
        if item.get("type") == "agent_message" and "author" in item:
            return [codex_subagents.between_agents(item)]
        if not is_message(item):
            self._pass_over(item.get("type"), item)
            return []
        message = read_message(item)
        if message.role == "user":
            self._running.clear()
        for made in message.calls:
            make_plain(made)
            if is_script(made):
                self._scripts[id(made)] = Script(made)
            self._running[made.id] = made
            if self._outputs.pop(made.id, None):  # an id that is used again
                self._endings.pop(made.id, None)
        for output in message.outputs:
            wrapped = as_dict(embedded(output.text)) if output.text.startswith('{"') else {}
            if "output" in wrapped and wrapped.keys() <= {"output", "metadata"}:
                output.text = text_of(wrapped["output"])
                output.exit_code = as_int(dig(wrapped, "metadata", "exit_code"))
            elif stated := _EXIT_CODE.search(output.text[:4000].partition("\nOutput:\n")[0]):
                output.exit_code = int(stated[1])
            self._outputs[output.call_id] = output
            if script := self._scripts.get(id(self._running.pop(output.call_id, None))):
                script.note_output(item.get("output"))
            self._apply_ending(output.call_id)
        if message.role == "user" and message.text.lstrip().startswith(_INJECTED):
            message.role = "system"
        return [] if self._is_mirror(message.text, 1) else [message]

    def _event(self, event: Json) -> list[Message]:
        kind, text = as_text(event.get("type")), as_text(event.get("message"))
        self._spawned += codex_subagents.spawned_in(as_dict(event.get("item")) or event)
        if kind == "user_message":
            self.requests.append(text)
        if kind in ("user_message", "agent_message"):
            said = Message("user" if kind == "user_message" else "assistant", text)
            return [] if self._is_mirror(text, -1) else [said]
        if kind.endswith("_end") and (call_id := as_name(event.get("call_id"))):
            self._end(call_id, event)
        elif kind == "item_completed":
            return self._completed(as_dict(event.get("item")))
        elif kind == "token_count":
            self._count_tokens(as_dict(event.get("info")))
        elif kind == "thread_rolled_back":
            self._roll_back(as_int(event.get("num_turns")) or 0)
        elif kind == "error":
            return self._failure(text)
        elif kind in ("task_complete", "turn_complete"):
            return self._failure(event["error"]) if event.get("error") else []
        elif kind == "turn_aborted":
            return [Message("system", f"The turn was aborted: {as_text(event.get('reason'))}")]
        else:
            self._pass_over(kind, event)
        return []

    def _completed(self, item: Json) -> list[Message]:
        """A command that a script ran has an id of its own, and ends while the script's call is running."""
        kind, call_id = as_text(item.get("type")), as_name(first(item, "call_id", "id"))
        if kind.lower().replace("_", "") not in _TOOL_ITEMS:
            self._pass_over(kind, item)
            return []
        if call_id not in self._running and call_id not in self._outputs:
            command = as_text(dig(one_or_many(item.get("command")), -1))
            calls = [*self._running.values()] or self._latest_calls()
            fitting = [made for made in calls if _holds(made, command)]
            if not (fitting or self._running):  # no item records it: the user ran it, say
                return messages_of(item)
            owner = (fitting or calls)[-1]
            call_id = owner.id
            if script := self._scripts.get(id(owner)):
                script.items.append(item)
        self._end(call_id, item)
        return []

    def _latest_calls(self) -> list[ToolCall]:
        return [made for message in self.messages[-8:] for made in message.calls]

    def _end(self, call_id: str | None, event: Json) -> None:
        failed = event.get("status") in ("failed", "declined") or event.get("success") is False
        failed |= dig(event, "result", "Err") is not None
        had_failed, code = self._endings.get(call_id, (False, None))  # of an earlier command of one script
        self._endings[call_id] = failed or had_failed, code or as_int(event.get("exit_code"))
        self._apply_ending(call_id)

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
            output, (failed, code) = self._outputs[call_id], self._endings[call_id]
            output.is_error |= failed
            output.exit_code = output.exit_code if code is None else code


def _holds(made: ToolCall, command: str) -> bool:
    """A script has the command as a string, whose quotes and line breaks may be escaped."""
    written = as_text(made.arguments)
    return bool(command) and (command in written or render_json(command) in written)


FORMAT = EventFormat("codex", recognises, read, may_be_own)
