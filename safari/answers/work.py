"""What a coding run changed, and how its tests ended. These are facts, and none is a fault."""

from dataclasses import dataclass
from typing import Literal

from safari.results import Count

_NAMED_FILES = 3


@dataclass(frozen=True)
class Change:
    step: Count
    action: Literal["edited", "written", "deleted"]  # A file is "written" when all its text is given.
    diff: str | None  # Its hunks, without line numbers. Null where the log does not show the text.


@dataclass(frozen=True)
class ChangedFile:
    path: str
    changes: tuple[Change, ...]

    @property
    def steps(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(change.step for change in self.changes))

    @property
    def is_deleted(self) -> bool:
        return self.changes[-1].action == "deleted"


@dataclass(frozen=True)
class SuiteResult:
    """One run of tests."""

    step: Count  # of the call
    command: str
    passed: bool | None  # null where the output does not tell
    ending: str  # the line of the output that says how it went, or else its last line


@dataclass(frozen=True)
class Work:
    """What the calls show, and a submitted diff. A file that some program wrote by itself may be missing."""

    files: tuple[ChangedFile, ...]
    tests: tuple[SuiteResult, ...]
    last_change: Count | None  # the last step that edited or wrote code which still exists
    last_change_tested: bool | None  # null where there is no such change

    def in_words(self) -> list[str]:
        return [self._files_in_words(), self._tests_in_words()]

    def _files_in_words(self) -> str:
        kept = [file for file in self.files if not file.is_deleted]
        kept.sort(key=lambda file: file.changes[0].action == "written")  # those that were there come first
        deleted = [file for file in self.files if file.is_deleted]
        sentences = [
            f"{verb} {_listed(own)}." for verb, own in (("Changed", kept), ("Deleted", deleted)) if own
        ]
        return " ".join(sentences) or "No call shows a change to a file."

    def _tests_in_words(self) -> str:
        if not self.tests:
            return "No call ran a known test runner."
        last = self.tests[-1]
        outcome = {True: "passed", False: "failed", None: "gave no clear result"}[last.passed]
        words = f"The last tests, at step {last.step}, {outcome}"
        words += f": “{last.ending}”." if last.ending else "."
        if self.last_change_tested is False:
            words += f" They did not run again after the change at step {self.last_change}."
        return words


def _listed(files: list[ChangedFile]) -> str:
    paths = [file.path.rstrip("/").split("/") for file in files]
    named = zip(files[:_NAMED_FILES], paths, strict=False)
    names = ", ".join(f"{_short_name(path, paths)} (step {file.steps[-1]})" for file, path in named)
    rest = len(files) - _NAMED_FILES
    return f"{len(files)} file{'s' if len(files) > 1 else ''}: {names}" + (
        f" and {rest} more" if rest > 0 else ""
    )


def _short_name(path: list[str], paths: list[list[str]]) -> str:
    """The file's name, with as many of its folders as tell it from the others."""
    endings = (path[-size:] for size in range(1, len(path)))
    unique = (ending for ending in endings if sum(other[-len(ending) :] == ending for other in paths) == 1)
    return "/".join(next(unique, path))
