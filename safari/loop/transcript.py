"""`--transcript`: a JSON line for each model call, and reading the lines back as whole conversations."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from safari.errors import InputError, UsageError
from safari.llm.messages import Reply, Request, ToolSpec, UserTurn
from safari.llm.providers.chat import chat_body
from safari.storage import StoredFormat, append, locked, read_text, write_atomically
from safari.trajectory import Run


@dataclass
class _Line:
    run: dict[str, str]  # its path and id
    call: int  # from 1, in each investigation
    purpose: str
    new_conversation: bool
    system: str | None  # only in a new conversation, like `tools`
    sent: UserTurn
    reply: Reply
    model: str | None = None  # release 0.1 wrote none of these three
    tools: tuple[ToolSpec, ...] | None = None
    ending: dict[str, Any] | None = None  # only on an investigation's last line


_FORMAT = StoredFormat("transcript", 1, _Line, InputError)


class Transcript:
    """A line is written when the next call returns, or by `finish`, so that the last can carry the ending."""

    def __init__(self, path: Path, run: Run, model: str) -> None:
        self._path, self._run, self._model = path, {"path": run.path, "id": run.id}, model
        self._last: _Line | None = None

    def record(self, purpose: str, request: Request, reply: Reply, model: str | None = None) -> None:
        *earlier, sent = request.messages
        assert isinstance(sent, UserTurn)
        call = self._last.call + 1 if self._last else 1
        self.finish(None)
        system, tools = (None, None) if earlier else (request.system, request.tools)
        model = model or self._model
        self._last = _Line(self._run, call, purpose, not earlier, system, sent, reply, model, tools)

    def finish(self, ending: dict[str, Any] | None) -> None:
        last, self._last = self._last, None
        if last is None:
            return
        line = _FORMAT.marks | msgspec.to_builtins(replace(last, ending=ending))
        del line["reply"]["native"]
        with locked(self._path):  # the runs of a batch share the file
            append(self._path, json.dumps(line, ensure_ascii=False) + "\n", private=True)


def start_transcript(path: Path) -> None:
    """Empty an earlier transcript, but never a file of another kind."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not file.read(40).startswith(b'{"safari": "transcript"'):
                raise UsageError(f"{path} exists and is not a transcript, so it is left as it is")
    write_atomically(path, "", private=True)


@dataclass
class RecordedConversation:
    run: dict[str, str]  # its path and id
    purpose: str  # such as "investigate", "sweep" or "evaluate"
    model: str | None
    system: str
    tools: tuple[ToolSpec, ...]
    messages: list[UserTurn | Reply]
    ending: dict[str, Any] | None = None  # of its investigation; None if that was interrupted

    def to_chat(self) -> dict[str, Any]:
        """`messages` and `tools` in the Chat Completions format, which trainers take."""
        return chat_body(Request(self.system, tuple(self.messages), self.tools))


def read_transcript(path: str | PathLike[str]) -> list[RecordedConversation]:
    """In the order that they began. The lines of a batch's runs, and of their evaluators, are interleaved."""
    conversations: list[RecordedConversation] = []
    by_run: dict[str, list[RecordedConversation]] = defaultdict(list)
    for number, text in enumerate(read_text(Path(path)).split("\n"), 1):
        if not text.strip():
            continue
        where = f"{path}, line {number}"
        try:
            line = _FORMAT.convert(json.loads(text), where)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where}: not valid JSON, so not a whole transcript") from error
        investigation = by_run[str(line.run)]
        if line.call == 1:
            investigation.clear()
        if line.new_conversation:
            new = RecordedConversation(
                line.run, line.purpose, line.model, line.system or "", line.tools or (), []
            )
            conversations.append(new)
            investigation.append(new)
        if not (begun := [each for each in investigation if each.purpose == line.purpose]):
            raise InputError(f"{where}: the start of its conversation is missing")
        begun[-1].messages += [line.sent, line.reply]
        for each in investigation:
            each.ending = line.ending
    return conversations
