"""What `safari score` finds in one run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, TypedDict, overload

import msgspec
import numpy as np

from safari.answers.findings import Finding
from safari.results import Count, Share
from safari.scoring.tracer import Parameters, Signal
from safari.stats.metrics import Floats

NonNegative = Annotated[float, msgspec.Meta(ge=0)]


class StepRisk(NamedTuple):
    """`risk` and `tracer` are those of its request up to this step; the signals are the step's own."""

    step: Count
    risk: Share
    tracer: float | None
    surprisal: float | None
    repetition: float | None
    agent_gap: float | None
    user_gap: float | None


class StepRisks(Sequence[StepRisk]):
    """Kept as arrays, as a run may have millions of steps. NaN stands for None."""

    def __init__(self, risks: Floats, tracers: Floats, signals: Floats, first: int = 0) -> None:
        self.risks = risks  # by step
        self.curve = risks[first:]  # without the steps before `first`, which are of earlier requests
        self._steps = range(first, len(risks))
        self._tracers, self._signals = tracers, signals

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, index: int) -> StepRisk: ...

    @overload
    def __getitem__(self, index: slice) -> list[StepRisk]: ...

    def __getitem__(self, index: int | slice) -> StepRisk | list[StepRisk]:
        chosen = self._steps[index]
        return self._row(chosen) if isinstance(chosen, int) else [self._row(step) for step in chosen]

    def __iter__(self) -> Iterator[StepRisk]:
        return map(self._row, self._steps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StepRisks) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<the risks of {len(self):,} steps>"

    def to_json(self) -> list[dict[str, Any]]:
        """An object for each StepRisk. Built in bulk, as a batch's main process does it for every run."""
        table = np.column_stack([self.risks, self._tracers, self._signals])
        cells = np.column_stack([np.arange(len(table), dtype=object), table])
        cells[:, 1:][np.isnan(table)] = None
        return [dict(zip(StepRisk._fields, row, strict=False)) for row in cells[self._steps.start :].tolist()]

    def _row(self, step: int) -> StepRisk:
        risk, others = self.risks.item(step), [self._tracers.item(step), *self._signals[step].tolist()]
        return StepRisk(step, risk, *[None if math.isnan(value) else value for value in others])


@dataclass(frozen=True)
class Episode:
    """Steps that raised the risk, and were not made up for."""

    step: Count
    last_step: Count
    signal: str  # the feature behind it
    rise: NonNegative  # in log-odds
    excerpt: str
    finding: Finding | None = None  # the first that these steps brought to light, if it still stands


@dataclass(frozen=True)
class CriticalTurn:
    """One of the turns in TRACER's tail."""

    step: Count
    signal: Signal  # the turn's largest, after weighting
    value: NonNegative  # that signal, on `tracer`'s scale, times its weight
    excerpt: str


@dataclass(frozen=True)
class RequestRisk:
    """One request of a session, scored afresh."""

    number: Count  # as `--request` takes it
    start: Count
    end: Count  # its last step
    risk: Share  # at that step
    first_alarm_step: Count | None
    text: str  # how the request opens


@dataclass(frozen=True)
class Alarm:
    threshold: Share | None  # null where the profile has too few passing runs for the rate
    false_alarms: Share  # the share of passing runs in which it is set to sound


@dataclass(frozen=True)
class RiskResult:
    risk: Share  # the chance that the run failed; for a session, that of its riskiest request
    tracer: NonNegative | None  # null where no turn has a signal
    signals: dict[Signal, bool]  # which of TRACER's signals the log could supply
    steps: StepRisks
    first_alarm_step: Count | None
    alarm: Alarm
    episodes: tuple[Episode, ...]  # the largest rise first
    critical_turns: tuple[CriticalTurn, ...]  # the largest value first
    contributions: dict[str, float]  # to the log-odds, against the mean run that the profile was fitted on
    profile: str  # its path, or "shipped"
    extrapolated: bool  # the run is longer than any that the profile was fitted on
    embedder: str
    surprisal_source: str | None  # "logprobs", or the model's name
    parameters: Parameters
    warnings: tuple[str, ...] = ()
    alarm_contributions: dict[str, float] = field(default_factory=dict)  # as they stood at the first alarm
    description: str = ""  # the risk curve in one sentence
    requests: tuple[RequestRisk, ...] = ()  # empty unless several were scored
    tracer_is_scaled: bool = False  # by the profile's passing runs; otherwise it is the paper's raw formula

    @property
    def status(self) -> str:
        return "ok"

    def to_json(self) -> dict[str, Any]:
        record = {key: value for key, value in vars(self).items() if key not in ("steps", "warnings")}
        return dict(msgspec.to_builtins(record), steps=self.steps.to_json())


class StepRiskJson(TypedDict):
    step: Count
    risk: Share  # of the run, or in a session its request, up to this step
    tracer: NonNegative | None  # likewise
    surprisal: NonNegative | None
    repetition: NonNegative | None
    agent_gap: NonNegative | None
    user_gap: NonNegative | None


@dataclass(frozen=True)
class ScoreJson(RiskResult):
    """The keys of `safari score --json`."""

    steps: list[StepRiskJson]  # type: ignore[assignment]  # the four signals are the step's own
