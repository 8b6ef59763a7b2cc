"""What `record` and `replay` return."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NotRequired, TypedDict, cast

from msgspec import to_builtins

from safari.llm.usage import Usage, UsageJson
from safari.results import SCHEMA_VERSION, Count, Share
from safari.stats.intervals import wilson

# Why a try does not count.
Mishap = Literal["drift", "provider", "timeout", "no_calls", "max_cost", "error", "history"]

TrialJson = TypedDict(
    "TrialJson",
    {"from": Count, "advice": bool, "passed": Count, "total": Count, "low": Share, "high": Share},
)


class RecordingJson(TypedDict):
    schema_version: Literal[1]
    status: Literal["ok", "inconclusive"]
    warnings: list[str]
    output: str | None  # the recording; null if the command called no model
    exit_code: Count  # the command's
    check_exit_code: Count | None  # that of --check
    passed: bool  # by --check, or else by the exit code
    reason: str | None  # why there is no outcome, or why the runs of a suite are not all graded
    calls: Count  # requests to a model, failed ones included
    usage: UsageJson


@dataclass(frozen=True)
class Recording:
    output: str | None
    exit_code: int
    passed: bool
    calls: int
    usage: Usage
    warnings: tuple[str, ...] = ()
    check_exit_code: int | None = None
    reason: str | None = None

    @property
    def status(self) -> Literal["ok", "inconclusive"]:
        return "ok" if self.output else "inconclusive"

    def to_json(self) -> RecordingJson:
        head = {"schema_version": SCHEMA_VERSION, "status": self.status}
        parts = {"warnings": list(self.warnings), "usage": self.usage.to_json()}
        return cast(RecordingJson, head | vars(self) | parts)


@dataclass(frozen=True)
class Trial:
    """The tries that kept the replies before the step `start`."""

    start: int
    passed: int
    total: int
    advice: bool = False

    @property
    def low(self) -> float:
        return wilson(self.passed, self.total).low

    @property
    def high(self) -> float:
        return wilson(self.passed, self.total).high

    def to_json(self) -> TrialJson:
        return {
            "from": self.start,
            "advice": self.advice,
            "passed": self.passed,
            "total": self.total,
            "low": round(self.low, 4),
            "high": round(self.high, 4),
        }


@dataclass(frozen=True)
class Drift:
    step: Count  # the first one at which the agent differs from the log
    logged: str  # the log's text around the difference
    sent: str | None  # the agent's; null if it ended without asking for this step


@dataclass(frozen=True)
class IgnoredDifference:
    """An id, a time or a match of --vary that was not as in the log, and was not taken for drift."""

    step: Count
    logged: str
    sent: str  # in one of the tries
    carried: bool = False  # the live value was put into later replies from the log


@dataclass(frozen=True)
class Discarded:
    """Tries that do not count, for one reason."""

    kind: Mishap
    tries: Count
    message: str
    drift: Drift | None = None


@dataclass(frozen=True)
class AdviceEffect:
    text: str
    p_value: Share  # Fisher's exact test, one-sided
    helps: bool  # whether p_value is below 0.05; false is no proof that it does not


class ConfirmationJson(TypedDict):
    redo: TrialJson  # from the step
    keep: TrialJson  # from the model's next reply


class FallJson(ConfirmationJson):
    step: Count


class ReplayJson(TypedDict):
    step: Count | None  # the confirmed step with the largest fall, or that of --from
    lead: Count | None  # the likeliest step of a search that is inconclusive
    reason: str | None  # why it is inconclusive or not confirmed
    stopped_by: Mishap | Literal["max_replays"] | None  # what ended it early
    replays: Count  # all tries, also those that were resumed or do not count
    resumed: Count  # tries that an earlier, unfinished call had stored
    trials: list[TrialJson]  # the tries that count, by the step that they start from
    confirmation: ConfirmationJson | None  # only the fresh tries that tested the step or the lead
    falls: list[FallJson]  # each confirmed step, in order, with its fresh tries
    suspects: list[Count]  # the investigation's ranking, which the search began from
    advice: AdviceEffect | None
    discarded: list[Discarded]
    errors: list[
        Discarded
    ]  # tries that count as failed, in which the agent died of an error that the log lacks
    ignored: list[IgnoredDifference]  # in this call's tries that count; carried ones come first
    usage: UsageJson  # of this call; cached_calls are replies from the log
    dry_run: NotRequired[Literal[True]]
    estimate: NotRequired["ReplayEstimate"]  # only with --dry-run


@dataclass(frozen=True)
class Replay:
    status: Literal["confirmed", "not_confirmed", "inconclusive", "ok"]
    step: int | None = None
    lead: int | None = None
    reason: str | None = None
    stopped_by: Mishap | Literal["max_replays"] | None = None
    replays: int = 0
    resumed: int = 0
    trials: tuple[Trial, ...] = ()
    confirmation: tuple[Trial, Trial] | None = None  # with the step redone, and with it kept
    suspects: tuple[int, ...] = ()
    advice: AdviceEffect | None = None
    discarded: tuple[Discarded, ...] = ()
    usage: Usage = field(default_factory=Usage)
    excerpt: str = ""  # the start of the step or the lead
    warnings: tuple[str, ...] = ()
    ignored: tuple[IgnoredDifference, ...] = ()
    falls: tuple[tuple[Trial, Trial], ...] = ()  # like `confirmation`, for each confirmed step
    errors: tuple[Discarded, ...] = ()

    @property
    def provider_failure(self) -> str | None:
        """What the provider said, if its failures ended the replay."""
        if self.stopped_by != "provider":
            return None
        return next(f"{self.reason}: {each.message}" for each in self.discarded if each.kind == "provider")

    def to_json(self) -> ReplayJson:
        values = {key: getattr(self, key) for key in ReplayJson.__annotations__ if hasattr(self, key)}
        sides = [side.to_json() for side in self.confirmation or ()]
        values |= {
            "trials": [trial.to_json() for trial in self.trials],
            "confirmation": dict(zip(("redo", "keep"), sides, strict=False)) or None,
            "falls": [
                {"step": redo.start, "redo": redo.to_json(), "keep": keep.to_json()}
                for redo, keep in self.falls
            ],
            "errors": list(self.errors),
            "suspects": list(self.suspects),
            "discarded": list(self.discarded),
            "ignored": list(self.ignored),
            "usage": self.usage.to_json(),
        }
        return cast(ReplayJson, to_builtins(values))


@dataclass(frozen=True)
class ReplayEstimate:
    """What `--dry-run` expects, if each try is as long as the logged run."""

    model: str | None  # the agent's, as the log names it
    replays: Count  # the usual number
    max_replays: Count
    tokens: Count  # for the usual number
    cost: float | None  # likewise, in US dollars and with no prompt cache; null where the price is not known
    max_cost: float | None
    status: ClassVar[Literal["ok"]] = "ok"
    warnings: ClassVar[tuple[str, ...]] = ()

    def to_json(self) -> ReplayJson:
        values = Replay("ok").to_json() | {"dry_run": True, "estimate": to_builtins(self)}
        return cast(ReplayJson, values)
