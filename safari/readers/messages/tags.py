"""Messages whose calls, results or reasoning are written in their text."""

from dataclasses import replace

from safari.readers.messages.message import Message, Output, call
from safari.readers.scalars import joined
from safari.text import tagged_calls
from safari.text.tagged_calls import TaggedCall, TaggedResult

_FOOTER = "<environment_details>"
_TASK_TAGS = ("task", "user_query")  # Cline's and Cursor's


def read_tags(message: Message) -> list[Message]:
    """Nearly always the message itself. A reply that holds its own results becomes several."""
    if message.role == "assistant":
        # Beside the API's own calls, tags only repeat them.
        is_tagged = not message.calls and tagged_calls.may_hold_calls(message.text)
        return _reply(message) if is_tagged else [message]
    if message.outputs:
        return [_unwrapped(message)]
    if message.role == "user" and tagged_calls.may_hold_results(message.text):
        text, footer = _without_footer(message.text)
        results, rest = tagged_calls.split_results(text)
        if results:
            return [replace(message, text=rest, outputs=[*map(_output, results)], footer=footer, agent=None)]
    return [message]


def task_within(prompt: str) -> str:
    """The user's own words, where a harness has put them in tags."""
    for tag in _TASK_TAGS:
        if prompt.startswith(f"<{tag}>"):
            task, closed, rest = prompt[len(tag) + 2 :].partition(f"</{tag}>")
            if closed and (not rest.strip() or _FOOTER in rest):
                return task.strip()
    return prompt


def _reply(message: Message) -> list[Message]:
    reasoning, text = tagged_calls.split_reasoning(message.text)
    parts = tagged_calls.split_reply(text)
    messages = [replace(message, text="", reasoning=joined(message.reasoning, reasoning))]
    if all(isinstance(part, str) for part in parts):
        messages[0].text = text
        return messages
    for part in parts:
        is_result = isinstance(part, TaggedResult)
        if is_result != (messages[-1].role == "tool"):
            following = Message("tool") if is_result else Message("assistant", agent=message.agent)
            messages.append(replace(following, source_id=message.source_id, time=message.time))
        last = messages[-1]
        if isinstance(part, TaggedResult):
            last.outputs = [*last.outputs, _output(part)]
        elif isinstance(part, TaggedCall):
            last.calls = [*last.calls, call(*part)]
        else:
            reasoning, words = tagged_calls.split_reasoning(part)
            last.reasoning, last.text = joined(last.reasoning, reasoning), joined(last.text, words)
    return messages


def _unwrapped(message: Message) -> Message:
    """A tool's message may have the tags too, around several results."""
    if message.text.startswith(_FOOTER):
        return replace(message, text="", footer=message.text)
    output = message.outputs[0]
    if len(message.outputs) == 1 and output.call_id is None and tagged_calls.may_hold_results(output.text):
        results, rest = tagged_calls.split_results(output.text)
        if results:
            outputs = [*map(_output, results)]
            for each in outputs:
                each.name, each.is_error = each.name or output.name, each.is_error or output.is_error
            return replace(message, outputs=outputs, footer=rest)
    return message


def _without_footer(text: str) -> tuple[str, str]:
    at = text.rfind(_FOOTER)
    return (text, "") if at < 0 else (text[:at], text[at:])


def _output(result: TaggedResult) -> Output:
    return Output(result.text, result.call_id, result.name, result.is_error)
