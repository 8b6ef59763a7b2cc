"""From a run back to Chat Completions messages, to replay it or to train on it."""

import re
from collections import Counter

from safari.readers.scalars import as_text, joined
from safari.readers.values import Json
from safari.trajectory import Run, Step, ToolCall, ToolResult

NO_RESULT = "[the log holds no result for this call]"


def chat_messages(run: Run, before: int | None = None) -> list[Json]:
    """The run's instructions, and its steps up to but not including the step `before`.

    Reasoning goes in `reasoning_content`. Every call has an id of its own and is followed at once by its
    result, as the API demands; only the last message's calls may be unanswered. A command that the agent
    wrote as text stays text. Its result is a user's message, as is any result that answers no call.
    """
    steps = run.steps[:before]
    by_index = {step.index: step for step in steps}  # a caller may have left some steps out
    messages: list[Json] = [{"role": "system", "content": run.instructions}] if run.instructions else []
    placed: set[int] = set()  # the id() of each result that already follows its call
    uses: Counter[str] = Counter()
    for turn in turns(steps):
        message, answers = _message(turn), []
        calls = [(step, call) for step in turn if _has_api_calls(step) for call in step.tool_calls]
        for step, call in calls:
            call_id = call.id or f"call_{step.index}"
            uses[call_id] += 1
            call_id += f"_{uses[call_id]}" if uses[call_id] > 1 else ""
            function = {"name": call.name, "arguments": as_text(call.arguments)}
            message.setdefault("tool_calls", []).append(
                {"id": call_id, "type": "function", "function": function}
            )
            text = _take_result(call, step, by_index, placed)
            if text is not None or turn[-1] is not steps[-1]:
                answers.append(
                    {"role": "tool", "tool_call_id": call_id, "content": NO_RESULT if text is None else text}
                )
        if not turn[-1].results or calls or message["content"] or "reasoning_content" in message:
            messages.append(message)
        unplaced = (_text(turn[-1], result) for result in turn[-1].results if id(result) not in placed)
        messages += [*answers, *({"role": "user", "content": text} for text in unplaced)]
    return messages


def turns(steps: list[Step]) -> list[list[Step]]:
    """The steps of each message. The Responses API logs a reply's reasoning, text and calls one by one."""
    turns: list[list[Step]] = []
    for last, step in zip([None, *steps], steps, strict=False):
        is_same_speaker = last and last.role == step.role == "assistant" and last.agent == step.agent
        if last and is_same_speaker and not last.results and (not _content(last) or not _content(step)):
            turns[-1].append(step)
        else:
            turns.append([step])
    return turns


def _message(turn: list[Step]) -> Json:
    role, agent = turn[0].role, turn[0].agent
    message: Json = {"role": role if role in ("system", "assistant") else "user"}
    if agent != role:
        message["name"] = re.sub(r"[^\w-]", "_", agent, flags=re.ASCII)[:64]  # all that the API allows
    message["content"] = joined(*map(_content, turn))
    if reasoning := joined(*(step.text[: step.reasoning_end] for step in turn)):
        message["reasoning_content"] = reasoning
    return message


def _has_api_calls(step: Step) -> bool:
    """False for a command that is written in the text, and for a call by a user (tau2-bench has them)."""
    if step.role != "assistant" or not step.tool_calls:
        return False
    return step.text.startswith(f"{step.tool_calls[0].name}(", step.calls_start)


def _content(step: Step) -> str:
    """A step's text without its reasoning, calls and results, or the newlines that join them to it."""
    end = step.calls_start if _has_api_calls(step) else step.results[0].start if step.results else None
    start = step.reasoning_end and step.reasoning_end + 1
    return step.text[start : end and end - 1]


def _take_result(call: ToolCall, made_in: Step, steps: dict[int, Step], placed: set[int]) -> str | None:
    if call.result_step is None or call.result_step not in steps:
        return None
    step = steps[call.result_step]
    fitting = [
        result
        for result in step.results
        if (result.call_step, result.name) == (made_in.index, call.name) and id(result) not in placed
    ]
    if not fitting:
        return None
    result = next((result for result in fitting if result.call_id == call.id), fitting[0])
    placed.add(id(result))
    return _text(step, result)


def _text(step: Step, result: ToolResult) -> str:
    return step.text[result.start : result.end]
