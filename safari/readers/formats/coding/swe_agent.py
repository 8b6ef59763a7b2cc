"""SWE-agent's `.traj` files, which hold one run twice: as `history` and as `trajectory`."""

from collections.abc import Iterator

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.source import Source, stem
from safari.readers.endings import add_ending, ending_in
from safari.readers.format import DocumentFormat
from safari.readers.messages.building import Message, Output, RunBuilder, call
from safari.readers.messages.dialects import read_message
from safari.readers.scalars import as_name, as_text
from safari.readers.values import Json, as_dict, dicts, dig, first, has
from safari.trajectory import LabelledRun, Labels


def recognises(record: Json) -> bool:
    turn, opening = as_dict(dig(record, "trajectory", 0)), as_dict(dig(record, "history", 0))
    is_demonstration = "role" in opening and opening.get("agent") in ("main", "primary")
    return is_demonstration or (has(turn, "action", "observation") and "source" not in turn)


def read_document(document: Json, source: Source) -> Iterator[LabelledRun]:
    turns = dicts(document.get("trajectory"))
    history = dicts(document.get("history") or first(turns[0] if turns else {}, "messages", "query"))
    # A file that is itself a demonstration marks all of its messages as one.
    has_own_turns = any(entry.get("role") == "assistant" and not entry.get("is_demo") for entry in history)
    builder, replies = RunBuilder(), 0
    for entry in history:
        message = read_message(entry)
        message.agent = message.agent if message.role == "assistant" else None
        if entry.get("is_demo") and (has_own_turns or turns):
            text = message.text or "\n".join(output.text for output in message.outputs)
            message = Message("system", text, "demonstration")
        elif message.role == "assistant":
            replies += 1
            _add_action(message, entry)
        elif message.role == "user" and builder.awaits_result:
            message = Message("tool", outputs=[Output(message.text)])
        builder.add(message)
    if builder.awaits_result and 0 < replies <= len(turns):
        builder.add(_observation(turns[replies - 1]))
    agent = next((step.agent for step in builder.steps if step.role == "assistant"), None)
    for turn in turns[replies:]:
        message = Message("assistant", as_text(turn.get("response") or turn.get("thought")), agent)
        _add_action(message, turn)
        builder.add(message)
        if turn.get("observation") is not None:
            builder.add(_observation(turn))
    builder.run.model = as_name(dig(embedded(document.get("replay_config")), "agent", "model", "name"))
    add_ending(builder.run, ending_in(document))
    instance = document.get("instance_id") or dig(document, "info", "instance_id")
    yield builder.finish(instance, labels=Labels(task_key=as_text(instance) or stem(source.name)))


def _add_action(message: Message, entry: Json) -> None:
    action = as_text(entry.get("action")).strip()
    if action and not message.calls:
        message.calls = [call(action.split(maxsplit=1)[0][:60], {"command": action})]
        at = message.text.rfind(action)
        if at >= 0:
            fence = message.text.rfind("```", max(0, at - 16), at)
            message.calls_at = at if fence < 0 else fence


def _observation(turn: Json) -> Message:
    return Message("tool", outputs=[Output(as_text(turn.get("observation")))])


FORMAT = DocumentFormat("swe-agent", recognises, read_document)
