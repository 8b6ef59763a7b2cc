"""The rows to train on, from files of rows or from the transcripts of investigations."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from safari.errors import InputError
from safari.learning.rows import Row, as_row, read_rows
from safari.learning.training.result import LeftOutRow
from safari.llm.messages import Reply, UserTurn
from safari.llm.providers.wire import arguments_object
from safari.loop.transcript import RecordedConversation, read_transcript
from safari.masking import Mask
from safari.readers.values import Json
from safari.storage import read_text
from safari.toolbox.toolbox import TOOL_NAMES, tool_spec

Source = str | PathLike[str] | Json
_TRANSCRIPT = re.compile(r'"safari":\s*"transcript"')


@dataclass
class Material:
    rows: list[Row] = field(default_factory=list)
    left_out: list[LeftOutRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_material(sources: Iterable[Source], *, mask: Mask) -> Material:
    material = Material()
    for number, source in enumerate(sources, 1):
        if not isinstance(source, str | PathLike):
            material.rows.append(as_row(source, f"row {number}"))
        elif _is_transcript(Path(source)):
            _add_transcript(material, Path(source))
        else:
            material.rows += read_rows(Path(source))
    if not material.rows and not material.left_out:
        raise InputError("no rows were given")
    if mask.is_on:
        given, material.rows = material.rows, [_masked(row, mask) for row in material.rows]
        if changed := [row for row, old in zip(material.rows, given, strict=True) if row != old]:
            material.warnings.append(
                f"secrets were masked in {len(changed)} of the rows, first in {changed[0].where}. "
                "--no-redact trains on them as they are"
            )
    return material


def _is_transcript(path: Path) -> bool:
    """A pipe can be read only once, so it is taken for rows."""
    return path.is_file() and bool(_TRANSCRIPT.search(read_text(path).lstrip().partition("\n")[0]))


def _masked(row: Row, mask: Mask) -> Row:
    prompt, completion, tools = mask.json([row.prompt, row.completion, row.tools])
    return replace(row, prompt=prompt, completion=completion, tools=tools)


def _add_transcript(material: Material, path: Path) -> None:
    """A row for each of the model's turns that is worth imitating."""
    for number, conversation in enumerate(read_transcript(path), 1):
        if conversation.purpose == "investigate" and not conversation.tools:
            conversation.tools = tuple(map(tool_spec, (*TOOL_NAMES, "submit")))
            if (warning := f"{path} lists no tools, so today's are used") not in material.warnings:
                material.warnings.append(warning)
        chat = conversation.to_chat()
        places = [at for at, message in enumerate(chat["messages"]) if message["role"] == "assistant"]
        for turn, (at, reason) in enumerate(zip(places, _flaws(conversation), strict=True), 1):
            where = f"{path}, conversation {number}, turn {turn}"
            if reason:
                material.left_out.append(LeftOutRow(where, reason))
            else:
                material.rows.append(as_row(chat | {"messages": chat["messages"][: at + 1]}, where))


def _flaws(conversation: RecordedConversation) -> Iterator[str | None]:
    """For each reply, why it should not be imitated."""
    ending, messages = conversation.ending, conversation.messages
    # The first transcripts have neither the model nor the ending, so they are taken as finished.
    is_unfinished = ending.get("status") == "inconclusive" if ending else conversation.model is not None
    for reply, after in zip(messages, [*messages[1:], UserTurn()], strict=True):
        if not (isinstance(reply, Reply) and isinstance(after, UserTurn)):
            continue
        if is_unfinished:
            yield "its investigation reached no answer"
        elif reply.stop != "end" or not (reply.calls or reply.text.strip()):
            yield "the reply was cut off, refused or empty"
        elif any(arguments_object(call.arguments) is None for call in reply.calls):
            yield "a tool call's arguments are not valid JSON"
        elif any(answer.is_error for answer in after.answers):
            yield "safari rejected one of its tool calls"
        else:
            yield None
