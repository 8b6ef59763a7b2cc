"""OpenHands events: version 0's actions and observations, and version 1's kinds."""

from collections.abc import Iterable, Iterator

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.doubts import pass_over
from safari.readers.endings import add_ending, ending_in
from safari.readers.format import EventFormat
from safari.readers.messages.building import Message, Output, RunBuilder, call, failure, placeholder
from safari.readers.messages.content import read_content
from safari.readers.messages.dialects import read_message
from safari.readers.messages.model_calls import UNKNOWN, read_model_call
from safari.readers.messages.payloads import one_reply, read_reply
from safari.readers.messages.providers import speaker
from safari.readers.scalars import as_int, as_name, as_text, as_time, joined
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first, has, with_first_items
from safari.trajectory import LabelledRun, Labels

_EVENT_LISTS = ("history", "events", "items", "trajectory")
_NOISE = ("null", "change_agent_state", "agent_state_changed", "recall", "condensation_request",
          "MessageEvent", "ConversationStateUpdateEvent", "HookExecutionEvent")  # fmt: skip
_SETTINGS = ("thought", "blocking", "hidden", "confirmation_state", "impl_source", "kind")


def recognises(record: Json) -> bool:
    return any(
        ("source" in event and as_text(event.get("kind")).endswith("Event"))
        or has(event, "source", "action", "args")
        or has(event, "observation", "extras")
        for event in with_first_items(record, *_EVENT_LISTS)
    )


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    loose = RunBuilder()
    for position, (line, entry) in enumerate(records):
        events = entry if isinstance(entry, list) else first(as_dict(entry), *_EVENT_LISTS)
        if isinstance(events, list):  # a whole run, as in the output of an evaluation
            instance, resolved = as_name(dig(entry, "instance_id")), dig(entry, "report", "resolved")
            labels = Labels(passed=resolved if isinstance(resolved, bool) else None, task_key=instance)
            builder = RunBuilder()
            _add_events(builder, events)
            if builder.steps:
                add_ending(builder.run, ending_in(as_dict(entry)))
            yield builder.finish(instance, labels=labels)
        elif "instance_id" in as_dict(entry):  # the evaluation crashed before the agent began
            source.skip(position, line, "holds no events", entry)
        elif entry is DAMAGED:
            if loose.steps or line == 1:
                loose.add(placeholder(line))
        else:
            _add_events(loose, [entry])
    if any(step.role != "unknown" for step in loose.steps):
        yield loose.finish()


def _add_events(builder: RunBuilder, events: Iterable[object]) -> None:
    for event in (event for pair in events for event in dicts(pair)):  # old histories hold pairs
        message = _version_1(event) if "kind" in event else _version_0(event)
        if message:
            message.source_id, message.time = as_name(event.get("id")), as_time(event.get("timestamp"))
            builder.add(message)
        elif not any(event.get(key) in _NOISE for key in ("action", "observation", "kind")):
            pass_over(builder.unread, first(event, "kind", "action", "observation", "type"), event)


def _version_0(event: Json) -> Message | None:
    action, observation, args = event.get("action"), event.get("observation"), as_dict(event.get("args"))
    metadata = as_dict(event.get("tool_call_metadata"))
    if dig(event, "extras", "agent_state") == "error":
        return failure(as_text(dig(event, "extras", "reason")) or "The agent stopped.")
    if (action or observation) in (None, *_NOISE):
        return None
    if observation:
        extras = as_dict(event.get("extras"))
        code = as_int(first(as_dict(extras.get("metadata")) or extras, "exit_code"))
        call_id = as_name(metadata.get("tool_call_id")) or as_name(event.get("cause"))
        # A command that is still running has the code -1, and so no `success`.
        failed = event.get("success") is False and code != -1
        failed |= observation == "error" or extras.get("error") is True
        text = as_text(event.get("content") or event.get("message"))
        return Message("tool", outputs=[Output(text, call_id, None, failed, None if code == -1 else code)])
    if action in ("system", "condensation"):
        return Message("system", as_text(first(args, "content", "summary")), model_call=read_model_call(args))
    role, _ = speaker(as_text(event.get("source")))
    if action == "message":
        return Message(role, as_text(args.get("content") or event.get("message")))
    call_id = as_name(metadata.get("tool_call_id")) or as_name(event.get("id"))
    # The model's own call, where it was kept: `args` is OpenHands' translation of it.
    reply = one_reply(read_reply(metadata.get("model_response")))
    made = [each for each in reply.calls if each.id == call_id]
    is_first = bool(made) and made[0] is reply.calls[0]  # each of a reply's actions repeats its usage
    arguments = {key: value for key, value in args.items() if key not in _SETTINGS}
    made = made[:1] or [call(metadata.get("function_name") or action, arguments, call_id)]
    return Message(
        role, as_text(args.get("thought")), calls=made, model_call=reply.model_call if is_first else UNKNOWN
    )


def _version_1(event: Json) -> Message | None:
    kind, call_id, tool = event["kind"], as_name(event.get("tool_call_id")), as_name(event.get("tool_name"))
    if kind == "MessageEvent":
        return read_message(event.get("llm_message"))
    if kind == "ActionEvent":
        action = {key: value for key, value in as_dict(event.get("action")).items() if key != "kind"}
        raw = as_dict(dig(event, "tool_call", "function") or event.get("tool_call"))
        thought = read_content(event.get("thought")).text
        reasoning = as_text(event.get("reasoning_content"))
        reasoning = reasoning or joined(*read_content(as_list(event.get("thinking_blocks"))).reasoning)
        made = call(tool, raw.get("arguments") or action, call_id)
        is_repeated = reasoning.strip() in thought
        return Message("assistant", thought, calls=[made], reasoning="" if is_repeated else reasoning)
    if kind == "ObservationEvent":
        seen = as_dict(event.get("observation"))
        suffix = as_text(dig(seen, "metadata", "suffix")).strip()
        text = joined(read_content(first(seen, "content", "output", "text")).text, suffix)
        code = as_int(seen.get("exit_code"))
        is_running = code == -1 and "no new output" in suffix
        failed = bool(seen.get("is_error") or seen.get("error")) and not is_running
        return Message("tool", outputs=[Output(text, call_id, tool, failed, None if code == -1 else code)])
    if kind in ("AgentErrorEvent", "UserRejectObservation"):
        text = as_text(first(event, "error", "rejection_reason"))
        return Message("tool", outputs=[Output(text, call_id, tool, kind == "AgentErrorEvent")])
    if kind == "ConversationErrorEvent":
        return failure(f"{as_text(event.get('code'))}: {as_text(event.get('detail'))}")
    text = read_content(first(event, "system_prompt", "summary")).text
    return Message("system", text, model_call=read_model_call(event))


FORMAT = EventFormat("openhands", recognises, read)
