"""The one thing that stands between a log's text and whatever sends, prints or stores it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import re2

from safari.errors import UsageError
from safari.masking.colours import as_seen, spans_as_seen
from safari.masking.finding import secret_spans, secrets_in
from safari.masking.known import KnownSecrets
from safari.masking.named import is_secret_field
from safari.masking.scanning import printed_values, secret_values
from safari.masking.triggers import without_surrogates
from safari.masking.values import Span
from safari.trajectory import Run, Step


class Mask:
    """Replaces each secret with as many asterisks, so that offsets stay as they are.

    Mask a whole step and then slice it: a key that is cut has no shape. `patterns` are the user's own.
    A value that is secret in one step of `runs` is secret wherever it stands. The runs are read on
    first use, and after that only the steps that were added.
    """

    def __init__(self, patterns: Iterable[str] = (), *, is_on: bool = True, runs: Iterable[Run] = ()) -> None:
        self.patterns, self.is_on, self._runs = tuple(patterns), is_on, tuple(runs)
        for pattern in self.patterns:
            _compiled(pattern)
        self._values: frozenset[str] = frozenset()
        self._known: KnownSecrets | None = None
        self._steps_read: list[int] | None = None

    def knowing(self, *runs: Run) -> "Mask":
        """This mask, extended to the secrets of `runs`."""
        added = [run for run in runs if all(run is not known for known in self._runs)]
        if not added or not self.is_on:
            return self
        return Mask(self.patterns, runs=[*self._runs, *added])

    def knowing_text(self, text: str | None) -> "Mask":
        """This mask, extended to the secrets of a text that is no step. For masking an excerpt of it."""
        return self.knowing(Run([], task=text)) if text else self

    def turned_on(self) -> "Mask":
        """For a file that is meant to be shared, which gets no secret even with --no-redact."""
        return self if self.is_on else Mask(self.patterns)

    def __call__(self, text: str) -> str:
        if not text or not self.is_on:
            return text
        spans = [*secret_spans(text), *self._user_spans(text)]
        for known in self._known_secrets(text, spans):
            spans += known.spans(text)
            if as_seen(text) != text:  # a colour code may also split a value
                spans += spans_as_seen(text, known.spans)
        return _with_asterisks(text, spans)

    def json(self, value: Any, key: str = "") -> Any:
        """Mask the strings in parsed JSON, where an object's key may be what marks the secret."""
        if not self.is_on:
            return value
        if isinstance(value, dict):
            return {
                self(name) if isinstance(name, str) else name: self.json(item, str(name))
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.json(item, key) for item in value]
        if isinstance(value, str):
            if is_secret_field(key, value):
                return "*" * len(value)
            is_header = key.lower().endswith(("authorization", "cookie"))
            return self._after_key(key, value) if is_header else self(value)
        if isinstance(value, int | float):
            masked = self._after_key(key, str(value))
            return value if masked == str(value) else masked
        return value

    def finds_secrets_in(self, run: Run) -> bool:
        return self.is_on and self.knowing(run)._has_secrets()

    def run(self, run: Run) -> Run:
        """A copy with its secrets masked, or `run` itself if it holds none."""
        hide = self.knowing(run)
        if not hide.finds_secrets_in(run):
            return run
        tools = (
            replace(tool, description=hide(tool.description), parameters=hide.json(tool.parameters))
            for tool in run.tools
        )
        return replace(
            run,
            steps=[hide._step(step) for step in run.steps],
            task=hide(run.task),
            instructions=hide(run.instructions),
            warnings=list(map(hide, run.warnings)),
            tools=tuple(tools),
            withdrawn=tuple(map(hide._step, run.withdrawn)),
            losses=list(map(hide, run.losses)),
        )

    def _step(self, step: Step) -> Step:
        text = self(step.text)
        calls = (
            replace(call, name=self(call.name), arguments=self.json(call.arguments))
            for call in step.tool_calls
        )
        logprobs = step.logprobs if text == step.text else None  # their tokens spell the secret out
        return replace(step, text=text, agent=self(step.agent), tool_calls=tuple(calls), logprobs=logprobs)

    def _after_key(self, key: str, value: str) -> str:
        opening = f"{key}: "
        return self(opening + value)[len(opening) :]

    def _user_spans(self, text: str) -> Iterator[Span]:
        """Each match of the user's patterns, or only its groups where the pattern has some."""
        for pattern in map(_compiled, self.patterns):
            groups = range(1, pattern.groups + 1) or [0]
            for match in pattern.finditer(without_surrogates(text)):
                yield from (match.span(group) for group in groups if match.group(group))

    def _user_values(self, texts: list[str]) -> set[str]:
        if not self.patterns:
            return set()
        return {text[start:end] for text in texts for start, end in self._user_spans(text)}

    def _known_secrets(self, text: str, spans: list[Span]) -> list[KnownSecrets]:
        """Those of the runs, and those that only `text` has, as a grader's output or a question may."""
        if self._runs:
            self._catch_up()
        known = [self._known] if self._known else []
        if any(text[start:end] not in self._values for start, end in spans):
            known.append(KnownSecrets([*secrets_in(text), *self._user_values([text])]))
        return known

    def _has_secrets(self) -> bool:
        self._catch_up()
        return bool(self._values)

    def _catch_up(self) -> None:
        """Threads that come here together repeat the work, and each ends with the same values."""
        lengths = [len(run.steps) for run in self._runs]
        if lengths == self._steps_read:
            return
        read = list(zip(self._runs, self._steps_read or [0] * len(self._runs), strict=True))
        unread = [text for run, first in read for text in _texts_from(run, first)]
        values = secret_values(unread) | self._user_values(unread)
        for run, first in read:
            values |= printed_values(run.steps, first)
        if not values <= self._values:
            self._known = KnownSecrets(values | self._values)
            self._values |= values
        self._steps_read = lengths


def _texts_from(run: Run, first: int) -> list[str]:
    texts = [step.text for step in run.steps[first:]]
    if first:
        return texts
    opening = [run.task, run.instructions, *(tool.description for tool in run.tools)]
    return opening + texts + [step.text for step in run.withdrawn]


@cache
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        (cause,) = error.args
        raise UsageError(f"--mask {pattern}: {cause.decode(errors='replace')}") from error


def _with_asterisks(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            pieces += [text[done:start], "*" * (end - max(start, done))]
            done = end
    return "".join([*pieces, text[done:]]) if pieces else text


DEFAULT_MASK = Mask()
NO_MASK = Mask(is_on=False)
