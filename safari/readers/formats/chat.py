"""Lists of messages in any dialect: bare, in a wrapper, or many to a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from safari.readers.beside_runs import strays_in
from safari.readers.bytes.records import DAMAGED, Record, drain, take_head
from safari.readers.bytes.source import Source
from safari.readers.discovery import explain, find_conversations, is_turn
from safari.readers.endings import add_ending, ending_in
from safari.readers.format import EventFormat
from safari.readers.label_fields import holds_labels, labels_in, without_labels
from safari.readers.messages.building import Message, Output, RunBuilder, failure, note_model, placeholder
from safari.readers.messages.dialects import dialect_of, is_message, read_message, read_steps
from safari.readers.messages.exchanges import (
    exchanges_in,
    history_in,
    is_exchange,
    is_response,
    request_in,
    response_in,
)
from safari.readers.messages.payloads import one_reply, read_reply, request_settings, system_prompt
from safari.readers.messages.providers import add_plain_message
from safari.readers.messages.stream_events import is_stream_event, with_whole_responses, without_copies
from safari.readers.run_fields import id_of
from safari.readers.scalars import as_name, as_text, joined
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first
from safari.readers.withdrawn import live_messages, names_parents
from safari.trajectory import LabelledRun, Run

_PLAIN_KEYS = frozenset({"role", "content", "tool_calls", "tool_call_id", "name"})
_SNIFFED = 200
_GIVEN_UP_AFTER = 1000  # records with no run: the file is some other data
_CODE_RESULT = "exitcode: "  # how AutoGen's code executor opens its messages


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    head = take_head(records, source)
    if any(is_stream_event(value) for _, value in head):
        records = with_whole_responses(chain(drain(head), records))
        head = take_head(records, source)
    values = [value for _, value in head if value is not DAMAGED]
    turns = [value for value in values if is_turn(value) and not is_exchange(value)]
    if 2 * len(turns) > len(values) or (any(map(is_message, turns)) and not _is_mostly_runs(values)):
        del turns
        yield _conversation(values, chain(drain(head), records), source)
        return
    is_array = bool(head) and head[0][0] is None
    runs = _documents(chain(drain(head), records), source)
    if (labelled := next(runs, None)) is None:
        raise source.not_a_log(explain(values, is_array))
    del values
    yield labelled
    yield from runs


def _is_mostly_runs(values: list[Any]) -> bool:
    """One stray message among whole runs must not turn them into the steps of one conversation."""
    return 2 * sum(not is_turn(value) and bool(find_conversations(value)) for value in values) > len(values)


def _conversation(head: list[Any], records: Iterable[Record], source: Source) -> LabelledRun:
    """The run in a list of messages, whose first elements tell the dialect."""
    dialect, instructions = dialect_of(head), as_text(dig(head, 0, "instructions"))
    is_pydantic = dialect == "pydantic-ai"
    task = _first_user_prompt(head) if is_pydantic else ""
    if _is_mini_swe_agent(head):
        from safari.readers.formats.coding.mini_swe_agent import read_messages

        return read_messages(records)
    builder = RunBuilder()
    unusual = [value for value in dicts(head) if not value.keys() <= _PLAIN_KEYS]
    if unusual and any(map(is_stream_event, unusual)):
        records = with_whole_responses(records)
    if unusual and any(isinstance(value.get("id"), str) for value in unusual):
        records = without_copies(records)
    if unusual and names_parents(unusual):
        records = live_messages(records, builder.run, source)
    unusual.clear()
    head.clear()
    outcome: Json = {}
    for line, value in records:
        if step := add_plain_message(builder, value):
            if not step.text.startswith(_CODE_RESULT) or step.results or step.tool_calls:
                continue
            builder.steps.pop()
        if holds_labels(value) and not is_turn(value):  # {"reward": 0} stays a step, without its label
            outcome, value = outcome | value, without_labels(value) or "[outcome]"
        for message in [placeholder(line)] if value is DAMAGED else _messages(value):
            if message.text.startswith(_CODE_RESULT) and not message.outputs:
                message.outputs, message.text = [Output(message.text)], ""
            builder.add(message)
    labelled = builder.finish(None, task, instructions if is_pydantic else "", labels_in(outcome))
    labelled.run.format = dialect
    return labelled


def _messages(value: Any) -> list[Message]:
    """Among the messages there may be a provider's whole response, or the record of an error."""
    if type(value) is dict and "role" not in value:
        if is_response(value):
            replies = [one_reply(read_reply(value)), failure(value["error"]) if value.get("error") else None]
            return [*filter(None, replies)]
        if not is_turn(value) and (ending := ending_in(value)):
            return [Message("system", joined(ending, as_text(value)), is_error=True)]
    return read_steps(value)


def _first_user_prompt(messages: list[Any]) -> str:
    """pydantic-ai puts the system prompt and the task in one message."""
    parts = (part for message in messages for part in as_list(dig(message, "parts")))
    prompt = next((part for part in parts if dig(part, "part_kind") == "user-prompt"), None)
    return read_message({"kind": "request", "parts": [prompt]}).text


def _is_mini_swe_agent(head: list[Any]) -> bool:
    """Its earliest layout is a bare chat, known by its prompt or by the frame around its results."""
    texts = [dig(each, "content", 0, "text") or dig(each, "content") for each in head[:8]]
    texts = [text for text in texts if isinstance(text, str)]
    if any(text.startswith("<returncode>") for text in texts):
        return True
    return bool(texts) and "exactly ONE bash code block" in texts[0]


@dataclass
class _Exchanges:
    """Requests to a model, each of which extends the last. They are one run, and not one run each."""

    builder: RunBuilder
    labelled: LabelledRun
    sent: list[Any]
    response_id: str | None = None
    has_reply: bool = False
    has_failed: bool = False
    ending: str | None = None  # the error or limit that the latest record names

    def finish(self) -> LabelledRun:
        self.builder.end_stream()
        if not self.has_failed:
            add_ending(self.labelled.run, self.ending)
        return self.labelled

    def continued_by(self, request: Json, sent: list[Any]) -> list[Message] | None:
        if self.response_id and request.get("previous_response_id") == self.response_id:
            return [read_message(entry) for entry in sent]
        known = len(self.sent)
        if not (self.has_reply and 0 < known <= len(sent) and _say_the_same(sent[:known], self.sent)):
            return None
        new = [read_message(entry) for entry in sent[known:]]
        if self.has_failed:  # a retry, perhaps with more to say
            return new
        echoed = next((n for n, message in enumerate(new) if message.role != "assistant"), len(new))
        return new[echoed:] if echoed else None


def _say_the_same(these: list[Any], those: list[Any]) -> bool:
    """Ignores fields such as `cache_control`, which move from request to request."""

    def said(entry: Any) -> tuple[object, ...]:
        message = read_message(entry)
        return message.role, message.text, *message.calls, *message.outputs

    return all(a == b or said(a) == said(b) for a, b in zip(these, those, strict=True))


def _documents(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    current: _Exchanges | None = None
    has_run = False
    for position, (line, value) in enumerate(_unwrapped(records)):
        document = as_dict(value)
        request, sent = request_in(document)
        response, replies = response_in(document, sent)
        if replies and not sent:
            sent = history_in(document, response)
        if current and replies and not sent and "custom_id" not in document:
            new: list[Message] | None = []
        else:
            new = current.continued_by(request, sent) if current and sent else None
        if current and new is None:
            yield current.finish()
            current = None
        if current is None and (replies or (sent and "model" in request)):
            current = _open_exchanges(document, request, sent, response)
            _note_missing_start(request, line, source)
        elif current is None:
            for labelled in _wrapped(value, line, position, source):
                has_run = True
                yield labelled
            if not has_run and position >= _GIVEN_UP_AFTER:
                return
            continue
        has_run = True
        is_listed = bool(sent) and sent[-1] == (dig(response, "choices", 0, "message") or response)
        for message in (*(new or ()), *(() if is_listed else replies)):
            current.builder.add(message)
        if is_listed and replies:
            current.builder.steps[-1].tokens = replies[-1].model_call.tokens
        note_model(current.labelled.run, request_settings(request))
        current.sent, current.has_reply = sent or current.sent, bool(replies)
        current.has_failed = bool(replies) and replies[-1].is_error
        current.response_id = as_name(response.get("id"))
        current.ending = ending_in(document) or ending_in(response)
    if current:
        yield current.finish()


def _note_missing_start(request: Json, line: int | None, source: Source) -> None:
    if earlier := as_name(request.get("previous_response_id")):
        source.lose(f"the run's start is missing: it goes on from {earlier}, which is not in the file", line)


def _unwrapped(records: Iterator[Record]) -> Iterator[Record]:
    for line, value in records:
        yield from [(line, each) for each in exchanges_in(value)] or [(line, value)]


def _open_exchanges(document: Json, request: Json, sent: list[Any], response: Json) -> _Exchanges:
    builder = RunBuilder(message for entry in sent for message in read_steps(entry))
    labelled = builder.finish(instructions=system_prompt(request) or as_text(response.get("instructions")))
    _describe(labelled, document)
    labelled.run.format = dialect_of([*sent[:_SNIFFED], *as_list(response.get("output")), response])
    if labelled.run.format == "openai-chat" and "system" in request:
        labelled.run.format = "anthropic"
    labelled.labels.agent_model = as_name(request.get("model") or response.get("model"))
    return _Exchanges(builder, labelled, sent)


def _wrapped(value: Any, line: int | None, position: int, source: Source) -> Iterator[LabelledRun]:
    conversations = [] if value is DAMAGED else find_conversations(value)
    chosen = [messages for *_, messages in conversations]
    strays = strays_in(value, chosen) if chosen else []
    for name, wrapper, messages in conversations:
        labelled = _conversation(messages[:_SNIFFED], ((None, entry) for entry in drain(messages)), source)
        labelled.run.instructions = labelled.run.instructions or system_prompt(wrapper)
        _describe(labelled, wrapper)
        if labelled.run.format == "mini-swe-agent":  # whose steps are always its messages
            labelled.run.stop_reason = ending_in(wrapper)
        elif labelled.run.steps:
            add_ending(labelled.run, ending_in(wrapper))
        labelled.run.id = labelled.run.id or (name if len(conversations) > 1 else "")
        if labelled.run.format == "openai-chat" and "system" in wrapper:
            labelled.run.format = "anthropic"
        if _leaves_out_an_output(wrapper, labelled.run):
            source.warn(
                "its `output` is not among its messages: to read that instead, give --format pairs", line
            )
        yield labelled
    for name, record, is_apart in strays:
        cause = "lies apart from the runs" if is_apart else "holds no messages"
        source.skip(position, line, cause, record, name, is_apart=is_apart)
    if not conversations:
        source.skip(position, line, None if value is DAMAGED else "holds no messages", value)


def _leaves_out_an_output(wrapper: Json, run: Run) -> bool:
    output = wrapper.get("output")
    if "input" not in wrapper or not isinstance(output, str):
        return False
    return not any(output.strip() in step.text for step in reversed(run.steps))


def _describe(labelled: LabelledRun, wrapper: Json) -> None:
    run = labelled.run
    run.id = id_of(wrapper)
    run.task = run.task or as_name(first(wrapper, "task", "question", "problem", "goal")) or ""
    labelled.labels = labels_in(wrapper)
    note_model(run, request_settings(wrapper))


FORMAT = EventFormat("chat", lambda record: False, read)  # it is tried last, or asked for
