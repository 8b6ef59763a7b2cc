"""The accepted edits as a patch that `git apply` takes, with the evidence above it."""

import json
import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from safari.errors import InputError
from safari.fixing.edits import Edits, edited
from safari.fixing.result import Fix
from safari.optimizing.editing import unified_diff
from safari.text.excerpts import one_line

HEADING = "# Written by safari fix."


class PromptFile:
    """As it is on disk, as a patch must keep every byte that it does not change."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()  # git does not patch through a link
        try:
            self._text = self._path.read_bytes().decode()
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text, so no patch of it can be written") from error
        here = Path.cwd().resolve()
        self._start = here if self._path.is_relative_to(here) else self._path.parent

    def diff(self, edits: Edits) -> str:
        if self._text.count("\r\n") * 2 > self._text.count("\n"):
            edits = tuple(
                replace(each, text=_windows(each.text), replaces=_windows(each.replaces)) for each in edits
            )
            new = edited(self._text, edits, "\r\n")
        else:
            new = edited(self._text, edits)
        name = self._path.relative_to(self._start).as_posix()
        return unified_diff(self._text, new, _quoted(f"a/{name}"), _quoted(f"b/{name}"))

    def apply_command(self, patch: Path) -> str:
        if self._start == Path.cwd().resolve():
            return shlex.join(["git", "apply", str(patch)])
        return shlex.join(["git", "-C", os.path.relpath(self._start), "apply", str(patch.absolute())])


def evidence(result: Fix) -> str:
    """Comments, which git passes over."""
    return "".join(f"# {one_line(line, 1000)}".rstrip() + "\n" for line in _evidence(result))


def _evidence(result: Fix) -> Iterator[str]:
    yield HEADING.removeprefix("# ")
    yield f"Held-out tasks: {', '.join(result.held_out)}"
    for each in result.candidates:
        yield ""
        yield f"{'Accepted' if each.outcome == 'accepted' else 'Not accepted'}: {each.text}"
        if each.cause:
            yield f"Cause: {each.cause}"
        yield f"{each.reason[0].upper()}{each.reason[1:]}."
        if rate := each.pass_rate:
            change = f"95% interval {100 * rate.low:+.0f} to {100 * rate.high:+.0f} points"
            chance = f"p = {rate.p_rise:.2g}, tested at {each.level:.2g}"
            yield f"Fresh trials of {rate.tasks} tasks: {rate.old:.0%} -> {rate.new:.0%} ({change}; {chance})"
    yield ""


def _windows(text: str) -> str:
    return text.replace("\n", "\r\n")


def _quoted(name: str) -> str:
    is_plain = name.isprintable() and not {" ", '"', "\\"} & set(name)
    return name if is_plain else json.dumps(name, ensure_ascii=False)
