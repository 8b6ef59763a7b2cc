"""The options that several commands share. A command's class inherits those that it takes."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from safari.commands.declaring import Flag, Options, PathLike, as_path, flags_of
from safari.errors import UsageError
from safari.llm.settings import PRICE_FORM, ModelSettings
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.batch.job import Work
    from safari.batch.sources import Source
    from safari.batch.stream import Batch
    from safari.datasets.labels import LabelTable
    from safari.llm.client import Client
    from safari.masking import Mask
    from safari.readers import ReadOptions
    from safari.results import R

# A path, a run, a list of messages, a request that holds one, or a list of any of these.
Runs = PathLike | Run | Sequence[Any] | Mapping[str, Any]
PATHS = Flag(
    "Log files, folders of them, or - for standard input.", "PATH...", typed_as=list[str], is_argument=True
)
_FILES = ("FILE", "CSV")  # how `--help` shows the value of an option that names a file
_SECONDS_IN = {"h": 3600, "d": 86_400, "w": 604_800}
DryRun = Annotated[bool, Flag("Estimate tokens and cost; call nothing.")]
Jobs = Annotated[int, Flag("How many runs to work on at once.", "N", least=1)]
Scheduler = Annotated[str | None, Flag("Work on this Dask cluster.", "ADDRESS")]


@dataclass(frozen=True, kw_only=True)
class MaskOptions(Options):
    section = "Masking"

    redact: Annotated[bool, Flag("Mask keys, tokens and passwords.", names=("--redact/--no-redact",))] = True
    mask: Annotated[
        str | Sequence[str],
        Flag("Also mask this pattern's matches, or its groups. Repeatable.", "REGEX", typed_as=list[str]),
    ] = ()

    @cached_property
    def masking(self) -> "Mask":
        from safari.masking import Mask

        if self.mask and not self.redact:
            raise UsageError("--mask masks more and --no-redact masks nothing: give one of them")
        return Mask([self.mask] if isinstance(self.mask, str) else self.mask, is_on=self.redact)


@dataclass(frozen=True, kw_only=True)
class FormatOptions(Options):
    section = "Reading"

    format: Annotated[str | None, Flag("The log's format. Default: by content.", "NAME")] = None
    field_map: Annotated[
        str | None, Flag("Read unknown JSON: steps=...,agent=...,text=...", "FIELDS", ("--map",))
    ] = None


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(FormatOptions):
    section = "Reading"

    run_id: Annotated[str | None, Flag("Only this run, or the runs of this task.", "ID", ("--run",))] = None
    strict: Annotated[bool, Flag("Refuse a log that is damaged or incomplete.")] = False
    exclude: Annotated[
        str | Sequence[str], Flag("Leave out the files that fit. Repeatable.", "GLOB", typed_as=list[str])
    ] = ()

    @property
    def reading(self) -> "ReadOptions":
        from safari.readers import ReadOptions
        from safari.readers.loading import patterns_of

        exclude = patterns_of(self.exclude)
        return ReadOptions(
            self.format, self.field_map, self.run_id, self.strict, exclude, self._given_files()
        )

    def _given_files(self) -> frozenset[str]:
        """Those that options name, such as a baseline. In a folder of logs, they are no lost runs."""
        values = (getattr(self, name) for name, _, flag in flags_of(type(self)) if flag.metavar in _FILES)
        return frozenset(os.path.realpath(value) for value in values if isinstance(value, str | os.PathLike))

    def sources(self, given: Runs) -> "list[Source]":
        from safari.batch.sources import sources_of

        return sources_of(given, self.reading)


@dataclass(frozen=True, kw_only=True)
class LastOptions(ReadingOptions):
    """For a command in which `--last` can stand in for the paths."""

    section = "Reading"

    last: Annotated[bool, Flag("This project's newest session of a coding agent, for PATH.")] = False

    def given_or_last(self, given: Runs | None) -> Runs:
        if given is not None and self.last:
            raise UsageError("--last finds the log itself: give a PATH or --last, not both")
        if given is not None:
            return given
        if not self.last:
            raise UsageError("missing argument PATH: name a log or a folder of logs, or give --last")
        from safari.readers.newest_log import newest_log

        return newest_log()


@dataclass(frozen=True, kw_only=True)
class SessionOptions(Options):
    """For a command in which `--sessions` can stand in for the paths."""

    section = "Reading"

    sessions: Annotated[bool, Flag("All of this project's sessions of coding agents, for PATH.")] = False
    since: Annotated[str | None, Flag("Only sessions since then: 12h, 14d, 2w or a date.", "WHEN")] = None

    @property
    def wants_sessions(self) -> bool:
        return self.sessions or self.since is not None

    @cached_property
    def since_time(self) -> float | None:
        if self.since is None:
            return None
        if span := re.fullmatch(r"(\d{1,6})([hdw])", given := str(self.since).strip()):
            return time.time() - int(span[1]) * _SECONDS_IN[span[2]]
        try:
            return datetime.fromisoformat(given).timestamp()
        except (ValueError, OverflowError, OSError):
            forms = "a span such as 12h, 14d or 2w, or a date such as 2026-01-31"
            raise UsageError(f"--since is {forms}; not {self.since!r}") from None

    def session_logs(self, has_other_source: bool = False) -> list[str]:
        from safari.readers.newest_log import project_sessions

        if has_other_source:
            raise UsageError("--sessions and --since find the logs themselves: give no PATH, and no --last")
        return list(map(str, project_sessions(self.since_time)))


@dataclass(frozen=True, kw_only=True)
class RequestOptions(Options):
    section = "Reading"

    request: Annotated[
        int | str | None, Flag("Only this request of a session: a number, or last.", "N", typed_as=str)
    ] = None

    @property
    def wanted_request(self) -> int | Literal["last"] | None:
        if self.request is None:
            return None
        given = str(self.request).strip().lower()
        if given == "last":
            return "last"
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", given):
            raise UsageError(f"--request is a number from 1, or last; not {self.request!r}")
        return int(given)


@dataclass(frozen=True, kw_only=True)
class FindingOptions(ReadingOptions):
    """For a command that shows findings, or counts them."""

    section = "Reading"

    ignore: Annotated[
        str | Sequence[str], Flag("Leave out this kind of finding. Repeatable.", "KIND", typed_as=list[str])
    ] = ()

    @property
    def reading(self) -> "ReadOptions":
        if not self.ignore:
            return super().reading
        from safari.detectors.registry import known_kinds

        names = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        return replace(super().reading, ignored_kinds=known_kinds(names))


@dataclass(frozen=True, kw_only=True)
class LabelOptions(ReadingOptions):
    section = "Reading"

    labels: Annotated[PathLike | None, Flag("Outcomes by run: id, with passed, task and others.", "CSV")] = (
        None
    )

    @cached_property
    def label_table(self) -> "LabelTable | None":
        from safari.datasets.labels import read_labels

        return None if self.labels is None else read_labels(self.labels)


@dataclass(frozen=True, kw_only=True)
class BatchOptions(RequestOptions, LabelOptions, MaskOptions):
    """For a command that gives each run a result of its own."""

    section = "Many runs"

    only_failed: Annotated[bool, Flag("Skip runs whose file or --labels says that they passed.")] = False
    jobs: Jobs = 1
    scheduler: Scheduler = None

    def batch(
        self,
        given: Runs,
        work: "Work[R]",
        *,
        gate: "Callable[[R], bool] | None" = None,
        client: "Client | None" = None,
        reads_masked: bool = False,
    ) -> "Batch[R]":
        """Nothing is read until the batch is asked for its outcomes. See `Workers` for the last two."""
        from safari.batch.job import Job
        from safari.batch.stream import Batch, Workers

        job = Job(
            work,
            self.reading,
            self.only_failed,
            self.label_table,
            mask=self.masking,
            request=self.wanted_request,
        )
        return Batch(self.sources(given), job, gate, Workers(self.jobs, self.scheduler, client, reads_masked))


def _price(text: str) -> tuple[float, float]:
    try:
        fresh, output = (float(part.strip().removeprefix("$")) for part in text.split(","))
    except ValueError:
        raise UsageError(f"{PRICE_FORM}; not '{text}'") from None
    return fresh, output


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    section = "Model"

    model: Annotated[str | None, Flag("The model to ask.", "PROVIDER/NAME", envvar="SAFARI_MODEL")] = None
    base_url: Annotated[str | None, Flag("Another server; with openai/NAME, Chat Completions.", "URL")] = None
    context_window: Annotated[
        int | None, Flag("No request is larger. Default: the model's.", "TOKENS", least=1)
    ] = None
    timeout: Annotated[
        float, Flag("The wait for one reply, for each 5,000 tokens of its cap.", "SECONDS", least=0.01)
    ] = ModelSettings.timeout
    max_tokens: Annotated[int | None, Flag("Token budget for all runs.", "N", least=0)] = None
    max_cost: Annotated[float | None, Flag("Cost budget for all runs.", "USD", least=0)] = None
    max_output_tokens: Annotated[
        int | None, Flag("The cap on one reply, with reasoning. Default: as needed.", "N", least=1)
    ] = None
    price: Annotated[
        tuple[float, float] | None,
        Flag("USD per million tokens. Default: litellm's table.", "IN,OUT", typed_as=str, parse=_price),
    ] = None
    cache_dir: Annotated[PathLike | None, Flag("Where replies are kept.", "DIR")] = None
    cache: Annotated[bool, Flag("Neither reuse nor keep replies.", names=("--no-cache",))] = True

    @property
    def model_settings(self) -> ModelSettings | None:
        """None where no model is named: then nothing may leave the machine."""
        if not self.model:
            if self.base_url:
                raise UsageError("--base-url needs a model too, such as --model openai/NAME")
            return None
        return ModelSettings(
            model=self.model,
            base_url=self.base_url,
            context_window=self.context_window,
            timeout=self.timeout,
            max_tokens=self.max_tokens,
            max_cost=self.max_cost,
            max_output_tokens=self.max_output_tokens,
            price=self.price,
            cache=self.cache,
            cache_dir=as_path(self.cache_dir),
        )

    def connect(self) -> "Client | None":
        if (settings := self.model_settings) is None:
            return None
        from safari.llm.client import connect

        return connect(settings)
