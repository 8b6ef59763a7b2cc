"""Codex's code mode, in which the agent writes a script that calls its tools. Each call becomes a step."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from safari.readers.bytes.parsing import embedded
from safari.readers.formats.coding.codex_commands import call_of, make_plain, output_of
from safari.readers.formats.coding.javascript import calls_in
from safari.readers.messages.building import Message, Output, call
from safari.readers.messages.content import text_of
from safari.readers.messages.model_calls import UNKNOWN
from safari.readers.scalars import as_int, as_text, joined
from safari.readers.values import Json, as_dict, as_list, first
from safari.trajectory import ToolCall

_FAILED = ("Script failed", "Script terminated")


@dataclass
class Script:
    """What the log tells of one, from its call up to its output."""

    call: ToolCall  # which it keeps alive, as it is known by that call's identity
    items: list[Json] = field(default_factory=list)  # of what it ran, which not every version logs
    printed: list[str] = field(default_factory=list)  # a heading, and then each text that it printed

    def note_output(self, output: object) -> None:
        self.printed = self.printed or [text_of(part) for part in as_list(output)]


def is_script(made: ToolCall) -> bool:
    return made.name == "exec" and isinstance(made.arguments, str)


def with_scripts_unfolded(messages: Iterable[Message], scripts: dict[int, Script]) -> Iterator[Message]:
    """`scripts` are by the identity of their calls. One whose calls cannot be known stays as it is."""
    waiting: dict[str | None, tuple[Script, list[tuple[ToolCall, Json]]]] = {}
    for message in messages:
        script = scripts.get(id(message.calls[0])) if len(message.calls) == 1 else None
        if script and (ran := _calls_of(script, message)):
            waiting[ran[0][0].id] = script, ran
            yield replace(message, calls=[ran[0][0]])
        elif len(message.outputs) == 1 and message.outputs[0].call_id in waiting:
            yield from _rest_of(*waiting.pop(message.outputs[0].call_id), message)
        else:
            yield message


def _calls_of(script: Script, message: Message) -> list[tuple[ToolCall, Json]]:
    """Each call with the item that records its end, if there is one. The first takes the script's id."""
    spelt = calls_in(script.call.arguments)
    written = [call(name, argument) for name, argument in spelt.calls]
    for made in written:
        make_plain(made)
    recorded = [(call_of(item), item) for item in script.items]
    if spelt.is_whole:
        ran = [(made, _take_item(made, recorded)) for made in written] + recorded
    else:  # which calls were made, only the items tell
        ran = recorded
        message.text = joined(message.text, script.call.arguments) if ran else message.text
    script_id = message.calls[0].id
    for position, (made, _) in enumerate(ran):
        made.id = f"{script_id}.{position}" if position else script_id
    return ran


def _take_item(made: ToolCall, recorded: list[tuple[ToolCall, Json]]) -> Json:
    for position, (other, _) in enumerate(recorded):
        is_same_tool = made.name.endswith(other.name) or "shell" in made.name
        if is_same_tool and _command(made) == _command(other):
            return recorded.pop(position)[1]
    return {}


def _command(made: ToolCall) -> str:
    return as_text(first(as_dict(made.arguments), "cmd", "command")).strip()


def _rest_of(script: Script, ran: list[tuple[ToolCall, Json]], ending: Message) -> Iterator[Message]:
    """The first call's result, and each further call with its own. Nothing that was printed is lost."""
    (whole,) = ending.outputs
    heading, *printed = script.printed or [""]
    if len(printed) == len(ran):  # as is usual, it printed one text for each call
        texts, rest = printed, ""
    else:
        texts, rest = [""] * len(ran), joined(*printed) if script.printed else whole.text
    outputs = [_output(made, item, text) for (made, item), text in zip(ran, texts, strict=True)]
    if len(ran) == 1:
        (only,) = outputs
        only.is_error, only.exit_code = only.is_error or whole.is_error, _either(only, whole)
        only.text, rest = rest or only.text, ""
    for output in outputs:
        rest = rest.replace(output.text, "", 1)
    last = outputs[-1]
    last.is_error |= (heading or whole.text).startswith(_FAILED)
    is_unfinished = not heading.startswith("Script completed")
    last.text = joined(heading if is_unfinished else "", last.text, rest.strip())
    for position, ((made, _), output) in enumerate(zip(ran, outputs, strict=True)):
        if position:
            yield replace(ending, role="assistant", agent=None, calls=[made], outputs=(), model_call=UNKNOWN)
        yield replace(ending, outputs=[output])


def _output(made: ToolCall, item: Json, printed: str) -> Output:
    """The script may have printed the command's output, or the whole object that its tool returned."""
    output = output_of(item, made.id)
    returned = as_dict(embedded(printed)) if printed.startswith('{"') else {}
    if "output" in returned and not returned.keys().isdisjoint(("exit_code", "wall_time_seconds")):
        printed = as_text(returned["output"])
        output.exit_code = as_int(returned.get("exit_code", output.exit_code))
    if printed.strip() not in ("", "{}"):
        output.text = printed if output.text.strip() in printed or not item else joined(output.text, printed)
    return output


def _either(own: Output, whole: Output) -> int | None:
    return whole.exit_code if own.exit_code is None else own.exit_code
