"""smolagents' memory: `get_full_steps()`, `get_succinct_steps()`, or a run's result that holds them."""

from collections.abc import Iterator, Sequence
from typing import Any

from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source
from safari.readers.doubts import pass_over
from safari.readers.endings import add_ending, ending_in
from safari.readers.format import EventFormat
from safari.readers.label_fields import labels_in
from safari.readers.messages.building import Message, Output, RunBuilder, call, failure, placeholder
from safari.readers.messages.content import text_of
from safari.readers.messages.model_calls import read_model_call
from safari.readers.messages.payloads import read_reply
from safari.readers.messages.providers import read_call
from safari.readers.run_fields import id_of
from safari.readers.scalars import as_text, as_time, error_text, joined
from safari.readers.values import Json, as_dict, as_list, dicts, dig, first, has
from safari.trajectory import LabelledRun, ToolCall

_HOLDERS = ("steps", "intermediate_steps", "full_steps", "memory", "trajectory", "messages")
_CODE_TOOL = "python_interpreter"


def recognises(record: Json) -> bool:
    return any(map(_is_step, [record, *_steps_in(record)[:3]]))


def _is_step(value: Any) -> bool:
    return isinstance(value, dict) and (
        "task_images" in value
        or "model_input_messages" in value
        or "model_output_message" in value
        or (has(value, "model_output", "observations") and ("step_number" in value or "step" in value))
    )


def _steps_in(value: Any) -> list[Any]:
    return as_list(first(value, *_HOLDERS) if isinstance(value, dict) else value)


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    loose: list[Record] = []  # steps, where each is a record
    has_runs = False
    for position, (line, value) in enumerate(records):
        if any(map(_is_step, steps := _steps_in(value))):
            has_runs = True
            yield _run([(None, step) for step in steps], as_dict(value))
        elif has_runs:
            source.skip(position, line, None if value is DAMAGED else "holds no steps", value)
        else:
            loose.append((line, value))
    if any(_is_step(value) for _, value in loose):
        yield _run(loose, {})


def _run(steps: list[Record], wrapper: Json) -> LabelledRun:
    builder, instructions = RunBuilder(), ""
    for line, value in steps:
        step = as_dict(value)
        sent = dicts(step.get("model_input_messages"))
        if sent and as_text(sent[0].get("role")).lower().endswith("system"):
            instructions = instructions or text_of(sent[0].get("content"))
        if value is DAMAGED:
            builder.add(placeholder(line))
        elif "system_prompt" in step:
            instructions = as_text(step["system_prompt"])
        elif "task" in step:
            builder.add(Message("user", joined(as_text(step["task"]), *_images(step, "task_images"))))
        elif "plan" in step:
            builder.add(_reply(step, joined(as_text(step.get("facts")), as_text(step["plan"]))))
        elif not step.keys().isdisjoint(("model_output", "tool_calls", "observations", "error")):
            _add_action(builder, step)
        elif step.keys() <= {"output", "final_answer"}:
            _add_answer(builder, Message("assistant", as_text(first(step, "output", "final_answer"))))
        else:
            pass_over(builder.unread, ", ".join(step), step)
    task = as_text(first(wrapper, "task", "question"))
    labelled = builder.finish(id_of(wrapper), task, instructions, labels_in(wrapper))
    add_ending(labelled.run, ending_in(wrapper))
    return labelled


def _images(step: Json, key: str) -> list[str]:
    return ["[image]"] * len(as_list(step.get(key)))


def _reply(step: Json, text: str) -> Message:
    raw = dig(step, "model_output_message", "raw")  # the provider's response
    reply = Message("assistant", text, source_id=_name(step))
    reply.time = as_time(dig(step, "timing", "start_time") or step.get("start_time"))
    reply.model_call = read_model_call(step) | read_model_call(raw)
    for said in read_reply(raw)[:1]:
        reply.reasoning, reply.logprobs = said.reasoning, said.logprobs
    return reply


def _name(step: Json) -> str | None:
    number = first(step, "step_number", "step")
    return None if number is None else f"step {as_text(number)}"


def _add_action(builder: RunBuilder, step: Json) -> None:
    error, said = step.get("error"), as_dict(step.get("model_output_message"))
    if dig(error, "type") == "AgentMaxStepsError":  # the model is then asked for its answer
        builder.add(failure(error))
        builder.run.stop_reason = error_text(error)
        _add_answer(builder, _reply(step, text_of(step.get("action_output"))))
        return
    reply = _reply(step, text_of(step.get("model_output") or said.get("content")))
    # Where a call fails, the step's own list stays empty.
    reply.calls = [read_call(each) for each in dicts(step.get("tool_calls") or said.get("tool_calls"))]
    if code := _code(step, reply.calls):
        reply.calls = reply.calls or [call(_CODE_TOOL, code)]
        reply.calls_at = at if (at := reply.text.find(code)) >= 0 else None
    if reply:
        builder.add(reply)
        _add_results(builder, step, builder.steps[-1].tool_calls)
    else:
        _add_results(builder, step, ())
    if step.get("is_final_answer"):
        _add_answer(builder, Message("assistant", as_text(step.get("action_output")), source_id=_name(step)))


def _code(step: Json, calls: Sequence[ToolCall]) -> str:
    written = next((made.arguments for made in calls if made.name == _CODE_TOOL), None)
    return written if isinstance(written, str) else "" if calls else as_text(step.get("code_action"))


def _add_results(builder: RunBuilder, step: Json, calls: Sequence[ToolCall]) -> None:
    """smolagents joins the results of parallel calls with newlines, in the order of the step's calls."""
    error = error_text(step.get("error"))
    text = joined(text_of(step.get("observations")), *_images(step, "observations_images"), error)
    time = as_time(dig(step, "timing", "end_time") or step.get("end_time"))
    stamp: Json = {"source_id": _name(step), "time": time}
    if not calls:
        if text:  # such as a reply in which no code was found
            builder.add(Message("system", text, is_error=bool(error), **stamp))
    elif len(calls) > 1 and not error and len(lines := text.split("\n")) == len(calls):
        for made, line in zip(calls, lines, strict=True):
            builder.add(Message("tool", outputs=[Output(line, made.id, made.name)], **stamp))
    elif text or step.get("observations") is not None:
        # Nothing marks where one result ends, so every call has the whole text.
        outputs = [Output("", made.id, made.name, bool(error)) for made in calls]
        outputs[0].text = text
        shared = builder.add_step(Message("tool", outputs=outputs, **stamp))
        shared.text = shared.text[: shared.results[0].end]
        for result in shared.results:
            result.start, result.end = 0, len(shared.text)


def _add_answer(builder: RunBuilder, answer: Message) -> None:
    """The result of `final_answer` has usually given it already."""
    if answer and not (builder.steps and builder.steps[-1].results and answer.text in builder.steps[-1].text):
        builder.add(answer)


FORMAT = EventFormat("smolagents", recognises, read, reads_lists=True)
