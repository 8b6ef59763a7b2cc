"""The suite's file. All of it is checked before anything runs, and each error names its line."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safari.checks.check import suggestion
from safari.checks.toml_lines import TomlLines, parse_toml
from safari.errors import InputError, UsageError
from safari.replaying.processes import checked_command
from safari.replaying.recorder import task_variables
from safari.replaying.settings import ReplaySettings
from safari.replaying.upstream import Upstream
from safari.storage import read_text
from safari.trajectory import LabelledRun

FORMAT_VERSION = 1
_TEXT_KEYS = ("check", "reset", "upstream", "prompt", "tasks")
_KEYS = ("format_version", "command", *_TEXT_KEYS, "task")
_TASK_KEYS = ("id", "input")
_LONGEST_ID, _LONGEST_INPUT = 200, 130_000  # bytes; Linux allows 131,072 in one variable


@dataclass(frozen=True)
class Task:
    id: str
    input: str


@dataclass(frozen=True)
class Agent:
    """How to run, reset and grade an agent."""

    command: list[str]
    check: str | None = None
    reset: str | None = None
    upstream: str | None = None
    folder: Path | None = None  # in which the three commands run; None for the working folder

    def servers(self) -> Upstream:
        return Upstream.for_agent(self.command, self.upstream, self.folder)

    def replayed_with(self, settings: ReplaySettings) -> ReplaySettings:
        return replace(
            settings, upstream=self.upstream, check=self.check, reset=self.reset, folder=self.folder
        )


@dataclass(frozen=True)
class Suite:
    path: Path
    agent: Agent
    tasks: tuple[Task, ...]
    prompt: Path | None = None  # the instructions that `fix` may edit

    def task_of(self, logged: LabelledRun) -> Task | None:
        """By the run's task id, or without one, by its wording."""
        by_id = (task for task in self.tasks if task.id in (logged.task_id, logged.labels.task_key))
        by_text = (task for task in self.tasks if task.input.strip() == logged.run.task.strip())
        return next(by_id, None) or next(by_text, None)

    def variables_for(self, logged: LabelledRun) -> tuple[tuple[str, str], ...]:
        """For replaying a log that does not store its task, as a recording of the suite does."""
        if (task := self.task_of(logged)) is None:
            raise UsageError(f"{logged.run.path} is a run of none of the tasks in {self.path}")
        return tuple(task_variables(task.id, task.input).items())


def load_suite(path: Path) -> Suite:
    text = read_text(path)
    file = _SuiteFile(path, parse_toml(text, path), TomlLines(text, "task"))
    file.check_keys()
    return Suite(path, file.agent(), file.tasks(), file.named_file("prompt"))


@dataclass(frozen=True)
class _SuiteFile:
    path: Path
    document: dict[str, Any]
    lines: TomlLines

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.path}:{self.lines.of_key(key)}: {problem}")

    def check_keys(self) -> None:
        version = self.document.get("format_version", FORMAT_VERSION)
        if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
            advice = "upgrade safari" if type(version) is int and version > 0 else "write format_version = 1"
            known = f"this safari reads suites up to version {FORMAT_VERSION}"
            raise self.error("format_version", f"format_version is {version!r}, and {known}: {advice}")
        for key, value in self.document.items():
            if key not in _KEYS:
                raise self.error(key, f"unknown key {key!r}. {suggestion(key, _KEYS, 'keys')}")
            if key == "tasks" and isinstance(value, list):
                raise self.error(key, "tasks names a file. A task that stands here starts with [[task]]")
            if key in _TEXT_KEYS and not _is_text(value):
                raise self.error(key, f"{key} must be one text in quotes, and not an empty one")

    def agent(self) -> Agent:
        command, folder = self.document.get("command"), self.path.absolute().parent
        words = command if isinstance(command, list) else [command]
        if not command or not all(isinstance(word, str) and "\0" not in word for word in words):
            problem = 'a suite needs the command of its agent, such as: command = ["python", "agent.py"]'
            raise self.error("command", problem)
        try:
            words = checked_command(command, folder)
        except UsageError as error:
            raise self.error("command", str(error).partition("; give its words")[0]) from error
        agent = Agent(words, self.document.get("check"), self.document.get("reset"), folder=folder)
        if (upstream := self.document.get("upstream")) is not None:
            try:
                Upstream.choose(upstream, {})
            except UsageError as error:
                raise self.error("upstream", str(error).removeprefix("--")) from error
        return replace(agent, upstream=upstream)

    def named_file(self, key: str) -> Path | None:
        if key not in self.document:
            return None
        path: Path = self.path.parent / self.document[key]
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            raise self.error(key, f"there is no file {path}. A suite's paths start at its own folder")
        return path

    def tasks(self) -> tuple[Task, ...]:
        if "task" in self.document and "tasks" in self.document:
            raise self.error("tasks", "give the tasks in a file or under [[task]], and not both")
        listed = self.named_file("tasks")
        places: dict[str, str] = {}
        tasks = []
        for place, fields in _rows(listed) if listed else self._tables():
            tasks.append(task := _task(fields, place))
            if task.id in places:
                raise InputError(f"{place}: the task at {places[task.id]} has the id {task.id!r} too")
            places[task.id] = place
        if not tasks:
            raise self.error("tasks", 'there is no task: add a [[task]], or name a file with tasks = "…"')
        return tuple(tasks)

    def _tables(self) -> Iterator[tuple[str, dict[str, Any]]]:
        tables = self.document.get("task", [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise self.error("task", "each task starts with [[task]], in double brackets")
        for index, table in enumerate(tables):
            start = self.lines.of_table(index)
            for key in (key for key in table if key not in _TASK_KEYS):
                hint = "Put it above the first [[task]]" if key in _KEYS else ""
                hint = hint or suggestion(key, _TASK_KEYS, "keys of a task")
                raise InputError(f"{self.path}:{self.lines.of_key(key, start)}: unknown key {key!r}. {hint}")
            yield f"{self.path}:{start}", table


def _rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """A row may have further keys, such as an answer that the check looks up."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise InputError(f'{path}:{number}: each line must be a JSON object with an "id" and an "input"')
        yield f"{path}:{number}", row


def _task(fields: dict[str, Any], place: str) -> Task:
    name, text = fields.get("id"), fields.get("input")
    name = str(name) if type(name) is int else name
    if not _is_text(name) or not str(name).isprintable() or len(str(name).encode()) > _LONGEST_ID:
        raise InputError(f"{place}: a task needs an id, which is a short text on one line or a whole number")
    if not _is_text(text):
        raise InputError(f"{place}: task {name!r} needs an input, which is a text with no null character")
    whole = str(text).encode(errors="replace")
    if len(whole) > _LONGEST_INPUT:
        raise InputError(f"{place}: the input of {name!r} is too long for SAFARI_TASK: name a file in it")
    return Task(str(name), whole.decode())


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value
