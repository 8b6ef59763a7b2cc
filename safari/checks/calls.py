"""A run's tool calls, each with the results that had come back when it was made."""

import ast
import json
import re
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from safari.trajectory import Run, ToolResult

Scalar = str | int | float | bool
_LONGEST_PYTHON_VALUE = 100_000
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?")
# What continues a value: visa-1 is not in visa-12 or old-visa-1, nor 12 in 12.50.
_GOES_ON_BEFORE = re.compile(r"(?<=[^\W\u2e80-\ud7af])|(?<=\w[-.@])|(?<=\d,)(?=\d{3}\b)")
_GOES_ON_AFTER = re.compile(
    r"[^\W\u2e80-\ud7af]|[-.@]\w|(?<=\d),\d{3}\b"
)  # Chinese and the like use no spaces


@dataclass(frozen=True)
class Call:
    step: int
    position: int  # among the step's calls
    tool: str
    arguments: Any


@dataclass(frozen=True)
class Returned:
    """What a tool gave back."""

    step: int
    result: ToolResult
    text: str

    @cached_property
    def value(self) -> Any:
        """Parsed, if it is JSON or a dict as Python prints it. Otherwise its text."""
        with suppress(ValueError, RecursionError):
            return json.loads(self.text)
        if self.text.startswith(("{'", "[{'", "['")) and len(self.text) < _LONGEST_PYTHON_VALUE:
            errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
            with suppress(*errors), warnings.catch_warnings(action="ignore"):
                return json.loads(json.dumps(ast.literal_eval(self.text)))
        return self.text

    def holds(self, value: Scalar) -> bool:
        """Whether the value is one of the result's own, or stands whole in its text."""
        if isinstance(value, str) and f'"{value}"' in self.text:  # the usual case, with no parsing
            return True
        words = str(value).strip()
        if find_whole(self._prose, words) is not None:
            return True
        return _NUMBER.fullmatch(words) is not None and _as_number(words) in self._numbers

    @cached_property
    def _prose(self) -> str:
        return "\n".join(map(str, scalars(self.value, with_keys=True)))

    @cached_property
    def _numbers(self) -> set[float]:
        """So that 12.5 is found in "$12.50", and 1200 in "1,200"."""
        written = re.findall(
            r"(?<![\w.])(?<!\w-)-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?![-.]?\w)", self._prose
        )
        return {_as_number(each) for one in written if _NUMBER.fullmatch(each := one.replace(",", ""))}


class CallHistory:
    def __init__(self, run: Run) -> None:
        self.calls: dict[str, list[Call]] = defaultdict(list)  # by tool
        self._results: dict[str, list[Returned]] = defaultdict(list)
        for step in run.steps:
            for position, call in enumerate(step.tool_calls):
                self.calls[call.name].append(Call(step.index, position, call.name, call.arguments))
            for result in step.results:
                if result.name:
                    text = step.text[result.start : result.end]
                    self._results[result.name].append(Returned(step.index, result, text))

    def calls_of(self, tool: str) -> list[Call]:
        return self.calls.get(tool, [])

    def calls_at(self, step: int) -> list[Call]:
        found = (call for calls in self.calls.values() for call in calls if call.step == step)
        return sorted(found, key=lambda call: call.position)

    def called_before(self, tool: str, step: int) -> bool:
        return any(call.step < step for call in self.calls_of(tool)[:1])

    def results_before(self, tool: str, step: int) -> Iterator[Returned]:
        """The latest first."""
        results = self._results.get(tool, [])
        count = bisect_left(results, step, key=lambda each: each.step)
        return (results[index] for index in reversed(range(count)))

    def supplied(self, tool: str, step: int, value: Scalar) -> bool:
        """An error does not supply a value, as "no card mc-9" only repeats it."""
        return any(not each.result.is_error and each.holds(value) for each in self.results_before(tool, step))

    def latest_results(self, step: int, tools: list[str] | None = None) -> dict[str, Returned]:
        wanted = self._results if tools is None else tools
        return {tool: latest for tool in wanted if (latest := next(self.results_before(tool, step), None))}


def scalars(value: Any, *, with_keys: bool = False) -> Iterator[Scalar]:
    """The strings, numbers and booleans in parsed JSON."""
    waiting = [value]
    while waiting:
        match each := waiting.pop():
            case dict():
                waiting += reversed([*each, *each.values()] if with_keys else each.values())
            case list() | tuple():
                waiting += reversed(each)
            case str() | int() | float():
                yield each


def find_whole(text: str, words: str, start: int = 0, end: int | None = None) -> int | None:
    at = text.find(words, start, end)
    while at >= 0 and words:
        starts_whole = not (words[0].isalnum() and _GOES_ON_BEFORE.match(text, at))
        if starts_whole and not (words[-1].isalnum() and _GOES_ON_AFTER.match(text, at + len(words))):
            return at
        at = text.find(words, at + 1, end)
    return None


def dig(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _as_number(text: str) -> float:
    return float(text) if "." in text else int(text)  # a long id would lose digits as a float
