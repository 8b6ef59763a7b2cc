"""An edit to the agent's instructions: in the text of its prompt, and in a request to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safari.errors import InputError
from safari.readers.formats.recording_lines import Api
from safari.readers.values import Json
from safari.replaying.protocols import with_instructions
from safari.storage import read_text
from safari.text.excerpts import one_line


@dataclass(frozen=True)
class Edit:
    text: str
    replaces: str = ""  # a passage of the prompt; without one, the text is added at the end
    cause: str = ""  # that it is meant to mend
    is_users: bool = False

    @property
    def name(self) -> str:
        return f"“{one_line(self.text or self.replaces, 30)}”"


Edits = tuple[Edit, ...]  # made in their order


def edited(text: str, edits: Sequence[Edit], newline: str = "\n") -> str:
    for edit in edits:
        if edit.replaces:
            text = text.replace(edit.replaces, edit.text, 1)
        else:
            body = text.rstrip()
            text = newline.join(filter(None, [body, edit.text])) + text[len(body) :]
    return text


@dataclass(frozen=True)
class Prompt:
    """The instructions that may be edited. With no file, they are lines below the agent's system prompt."""

    path: Path | None = None
    text: str = ""  # as a program reads it, with plain line feeds

    @classmethod
    def read(cls, path: Path | None) -> "Prompt":
        if path is None:
            return cls()
        text = read_text(path).replace("\r\n", "\n")
        if not text.strip():
            raise InputError(f"{path} is empty, so it cannot be found in a request: write a first line in it")
        return cls(path, text)

    def stands_in(self, text: str) -> bool:
        return self.text.strip() in text.replace("\r\n", "\n")

    def in_request(self, edits: Edits, api: Api, body: Json) -> Json:
        """The request as it would be had the edits been made."""
        new = edited(self.text, edits).strip()
        if self.path is None:
            return with_instructions(api, body, new)

        def changed(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: changed(each) for key, each in value.items()}
            if isinstance(value, list):
                return [changed(each) for each in value]
            if isinstance(value, str) and self.stands_in(value):
                return value.replace("\r\n", "\n").replace(self.text.strip(), new)
            return value

        request: Json = changed(body)
        return request
