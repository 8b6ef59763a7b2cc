"""Harbor's Agent Trajectory Interchange Format."""

from bisect import insort
from collections.abc import Iterator

from safari.readers.bytes.source import Source
from safari.readers.endings import add_ending, ending_in
from safari.readers.format import DocumentFormat
from safari.readers.messages.building import Message, Output, RunBuilder, note_model
from safari.readers.messages.content import read_logprobs, text_of
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.providers import read_call, speaker
from safari.readers.neighbours import read_beside
from safari.readers.scalars import as_flag, as_name, as_text, as_time
from safari.readers.values import Json, as_dict, dicts, dig
from safari.trajectory import LabelledRun, Labels


def recognises(record: Json) -> bool:
    return as_text(record.get("schema_version")).startswith("ATIF")


def read_document(trajectory: Json, source: Source) -> Iterator[LabelledRun]:
    builder = RunBuilder(_Trajectories(source).messages(trajectory, ""))
    add_ending(builder.run, ending_in(trajectory) or ending_in(as_dict(trajectory.get("extra"))))
    note_model(builder.run, read_model_call(trajectory.get("agent")))
    labels = Labels(agent_model=as_name(dig(trajectory, "agent", "model_name")))
    yield builder.finish(trajectory.get("session_id") or trajectory.get("trajectory_id"), labels=labels)


class _Trajectories:
    """A trajectory with those of its subagents and its continuations, embedded or in files beside it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.embedded: dict[str | None, Json] = {}
        self.opened = {source.name.replace("\\", "/").rpartition("/")[2]}

    def messages(self, trajectory: Json, origin: str) -> Iterator[Message]:
        """`origin` names a trajectory other than the first, whose step ids start again."""
        for inner in dicts(trajectory.get("subagent_trajectories")):
            self.embedded[as_name(inner.get("trajectory_id"))] = inner
        agent, reasoning = as_name(dig(trajectory, "agent", "name")), ""
        steps = _in_time_order(dicts(trajectory.get("steps")))
        for step in steps:
            if origin and step.get("is_copied_context"):
                continue
            message = _message(step, agent, origin)
            # Converters copy one reply's reasoning onto each of its steps.
            reasoning, is_copy = message.reasoning, message.reasoning in (reasoning, "None")
            message.reasoning = "" if is_copy else reasoning
            is_last_reply = step is steps[-1] and not origin and not step.get("observation")
            if message or (is_last_reply and message.role == "assistant"):
                yield message
            for result in dicts(dig(step, "observation", "results")):
                for reference in dicts(result.get("subagent_trajectory_ref")):
                    yield from self._referred_to(*map(reference.get, ("trajectory_id", "trajectory_path")))
                if result.get("content") is not None or result.get("source_call_id"):
                    outputs = [_output(result, step)]
                    yield Message("tool", outputs=outputs, source_id=message.source_id, time=message.time)
        yield from self._referred_to(None, trajectory.get("continued_trajectory_ref"))

    def _referred_to(self, trajectory_id: object, path: object) -> Iterator[Message]:
        if (name := as_name(trajectory_id)) and name in self.embedded:
            yield from self.messages(self.embedded.pop(name), f"{name}#")
        elif (name := as_name(path)) and name not in self.opened:
            self.opened.add(name)
            if records := read_beside(self.source, name):
                yield from self.messages(as_dict(records[0][1]), f"{name}#")
            else:
                self.source.lose(f"part of the run is in {name}, which is not beside it")


def _in_time_order(steps: list[Json]) -> list[Json]:
    """Harbor puts calls whose results it could not match at the end, where they hide how the run ended."""
    ordered, strays = list(steps), []
    while ordered and ordered[-1].get("tool_calls") and not ordered[-1].get("observation"):
        strays.append(ordered.pop())
    if not strays or not all(map(_time_of, steps)):
        return steps
    for step in reversed(strays):
        insort(ordered, step, key=_time_of)
    return ordered


def _time_of(step: Json) -> float:
    return as_time(step.get("timestamp")) or 0


def _message(step: Json, agent: str | None, origin: str) -> Message:
    role, _ = speaker(as_text(step.get("source")))
    calls = [read_call(each) for each in dicts(step.get("tool_calls"))]
    text = text_of(step.get("message"))
    if calls and text.strip() in (f"Executed {calls[0].name} {calls[0].id}", f"Executed {calls[0].name}"):
        text = ""
    if dig(step, "extra", "is_sidechain"):
        agent = "subagent"
    return Message(
        role,
        text,
        agent if role == "assistant" else None,
        calls,
        reasoning=as_text(step.get("reasoning_content")),
        source_id=origin + as_text(step.get("step_id")) or None,
        time=as_time(step.get("timestamp")),
        logprobs=read_logprobs(dig(step, "metrics", "logprobs")),
        model_call=read_model_call(step),
    )


def _output(result: Json, step: Json) -> Output:
    extras = (as_dict(result.get("extra")), as_dict(step.get("extra")))
    failed = any(as_flag(extra.get(key)) for extra in extras for key in ("tool_result_is_error", "is_error"))
    return Output(text_of(result.get("content")), as_name(result.get("source_call_id")), is_error=failed)


FORMAT = DocumentFormat("atif", recognises, read_document)
