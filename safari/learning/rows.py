"""Training rows in TRL's conversational shapes: how they are built, written and read."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec

from safari.errors import InputError, UsageError
from safari.readers.bytes.parsing import NOT_EXACT, embedded, parse_one
from safari.readers.values import Json
from safari.storage import (
    StoredFormat,
    append,
    check_writable,
    claim_name,
    read_text,
    replacing,
    write_atomically,
)

RowKind = Literal["cgd", "preference"]
_SHAPES = "'prompt' and 'completion', 'prompt' and 'chosen', 'messages', or 'prompt' alone"


class _Columns(msgspec.Struct):
    prompt: str | list[Json] | None = None
    completion: str | list[Json] | None = None
    chosen: str | list[Json] | None = None
    messages: list[Json] | None = None
    tools: str | list[Json] | None = None  # TRL also takes the list as a JSON string
    label: Any = None  # in TRL's unpaired preferences, whether the completion is desirable


FORMATS: dict[RowKind | Literal["credit"], StoredFormat[_Columns]] = {
    "cgd": StoredFormat("cgd-row", 1, _Columns, InputError),
    "preference": StoredFormat("preference-row", 1, _Columns, InputError),
    "credit": StoredFormat("credit-row", 1, _Columns, InputError),
}


@dataclass(frozen=True)
class Row:
    """A row of any shape, as messages. The loss falls on `completion` alone."""

    prompt: list[Json]
    completion: list[Json]  # empty if the row has only a prompt
    tools: list[Json]
    is_cgd: bool = False  # if so, `prompt` ends with the flawed step and its critique
    where: str = ""  # the file and line, for messages
    is_undesirable: bool = False

    @property
    def plain_prompt(self) -> list[Json]:
        """What the agent saw, and all that the student gets at inference."""
        return self.prompt[:-2] if self.is_cgd else self.prompt


def cgd_row(seen: list[Json], flawed: Json, critique: str, repair: Json, tools: list[Json]) -> Json:
    prompt = [*seen, flawed, {"role": "user", "content": critique}]
    return FORMATS["cgd"].marks | {"prompt": prompt, "completion": [repair], "tools": tools}


def preference_row(seen: list[Json], flawed: Json, repair: Json, tools: list[Json]) -> Json:
    columns = {"prompt": seen, "chosen": [repair], "rejected": [flawed], "tools": tools}
    return FORMATS["preference"].marks | columns


def write_rows(path: Path, rows: Iterator[Json], *, private: bool = False) -> int:
    """All of the rows or none, and their number. Without any, an earlier file stays."""
    first = next(rows, None)
    if first is None:
        return 0
    written = 0
    with replacing(path, private=private) as file:
        for row in chain([first], rows):
            file.write(_line(row))
            written += 1
    return written


def _line(row: Json) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


class RowWriter:
    """For rows that are paid for, so that each is written at once. Hold `storage.reserved(path)` meanwhile.

    The first replaces an earlier file of that kind of row, and no other file. Until `finish`, the earlier
    file is kept under another name, so that an interruption loses nothing.
    """

    def __init__(self, path: Path, kind: RowKind, *, private: bool = False) -> None:
        self._path, self._private, self.rows = path, private, 0
        self._earlier_rows = replaceable_rows(path, FORMATS[kind].marks)
        self._backup: Path | None = None

    def add(self, row: Json) -> int:
        """The row's line, from 1."""
        if self.rows:
            append(self._path, _line(row))
        else:
            if self._earlier_rows:
                self._backup = claim_name(Path(f"{self._path}.1.bak"), private=True)
                write_atomically(self._backup, read_text(self._path))
            write_atomically(self._path, _line(row), private=self._private)
        self.rows += 1
        return self.rows

    def finish(self, *, is_complete: bool = True) -> list[str]:
        """Drops the earlier file, or says where it is if unfinished work gave fewer rows than it has."""
        if self._backup and not is_complete and self.rows < self._earlier_rows:
            return [f"{self._path} had more rows before, which are kept in {self._backup}"]
        if self._backup:
            self._backup.unlink()
        return []


def replaceable_rows(path: Path, marks: Json) -> int:
    """The number of rows at a destination. It is refused if it holds anything but rows with these marks."""
    if str(path) == "-":
        raise UsageError("the rows go to a file: name it with -o")
    check_writable(path)
    if not path.is_file():
        return 0
    opening = json.dumps(marks)[:-1].encode()
    with suppress(OSError), path.open("rb") as file:
        is_ours = [line.startswith(opening) for line in file if not line.isspace()]
        if all(is_ours):
            return len(is_ours)
    raise UsageError(f"{path} would be overwritten, and holds more than safari's {marks['safari']}s")


def read_rows(path: Path) -> list[Row]:
    """Every row of a file of JSON lines. One bad line is an error, so that none is lost unnoticed."""
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            record = parse_one(line)
        except NOT_EXACT as error:
            raise InputError(f"{where}: not valid JSON. Each line must hold one whole row") from error
        rows += [as_row(each, where) for each in (record if isinstance(record, list) else [record])]
    if not rows:
        raise InputError(f"{path} holds no rows")
    return rows


def as_row(record: Any, where: str) -> Row:
    """Text in place of messages is one message. Of `messages`, a last assistant's one is the completion."""
    if not isinstance(record, dict):
        raise InputError(f"{where}: a row must be a JSON object, with {_SHAPES}")
    stored = next((each for each in FORMATS.values() if each.kind == record.get("safari")), None)
    if stored is FORMATS["credit"]:
        raise InputError(
            f"{where}: the rows of `learn credit` hold failed turns too, which must not be imitated. "
            "They are for a policy-gradient or KTO trainer"
        )
    try:
        columns = stored.convert(record, where) if stored else msgspec.convert(record, _Columns)
        tools = msgspec.convert(embedded(columns.tools or []), list[Json])
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: not a valid row ({error})") from error
    prompt = _messages(columns.prompt or columns.messages, "user", where)
    completion = _messages(columns.completion or columns.chosen, "assistant", where)
    if not completion and not columns.prompt and prompt and prompt[-1]["role"] == "assistant":
        prompt, completion = prompt[:-1], prompt[-1:]
    if not prompt:
        raise InputError(f"{where}: the row has no prompt. It needs {_SHAPES}")
    is_cgd = stored is FORMATS["cgd"]
    if is_cgd and not (completion and [message["role"] for message in prompt[-2:]] == ["assistant", "user"]):
        raise InputError(f"{where}: a CGD row needs the flawed step, its critique, and then a 'completion'")
    return Row(prompt, completion, tools, is_cgd, where, is_undesirable=columns.label is False)


def _messages(column: str | list[Json] | None, role: str, where: str) -> list[Json]:
    if not column:
        return []
    messages = [{"role": role, "content": column}] if isinstance(column, str) else column
    if not all(
        isinstance(each.get("role"), str) and {"content", "tool_calls"} & {*each} for each in messages
    ):
        raise InputError(f"{where}: each message needs a 'role', and 'content' or 'tool_calls'")
    return messages
