"""Scoring a run: TRACER, the fitted risk, and the alarm."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from safari.detectors.scan import scan
from safari.errors import InputError, UsageError
from safari.masking import DEFAULT_MASK, Mask
from safari.scoring.description import describe
from safari.scoring.episodes import critical_turns_of, episodes_of
from safari.scoring.features import FINDING_FEATURES, WITHDRAWN_FINDINGS
from safari.scoring.meter import Measured, Meter
from safari.scoring.profile import Profile, load_profile
from safari.scoring.result import Alarm, RiskResult, StepRisks
from safari.scoring.tracer import SIGNAL_NAMES, Parameters
from safari.scoring.turns import SignalModels, TurnMeter
from safari.trajectory import Run, Step

_DECIMALS = 6


@dataclass(frozen=True)
class ScoreSettings:
    """None means the profile's own choice."""

    profile: Path | None = None
    embedder: str | None = None
    surprisal_model: str | None = None
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    k: float | None = None
    w: float | None = None
    false_alarms: float = 0.1
    mask: Mask = DEFAULT_MASK
    loaded: Profile | None = None  # the file's content, for a worker that cannot see the file

    def resolve(self) -> tuple[Profile, SignalModels, Parameters]:
        """Check the options, and load what they name. Each file and model is loaded once a process."""
        if not 0 < self.false_alarms < 1:
            raise UsageError(
                f"--false-alarms is a share above 0 and below 1, such as 0.1, not {self.false_alarms:g}"
            )
        profile = self.loaded or load_profile(self.profile)
        models = SignalModels(
            self.embedder or profile.parts.embedder, self.surprisal_model or profile.parts.surprisal_model
        )
        given = {name: getattr(self, name) for name in ("alpha", "beta", "gamma", "k", "w")}
        parameters = replace(profile.tracer, **{name: own for name, own in given.items() if own is not None})
        models.load()
        profile.parts.load()
        return profile, models, parameters


_DEFAULTS = ScoreSettings()


class Scorer:
    """Takes a run's steps one at a time, and can give the result so far at any point."""

    def __init__(self, run: Run, options: ScoreSettings = _DEFAULTS) -> None:
        self.steps: list[Step] = []
        self._options, self._first = options, run.scope.start
        self._run = replace(run, steps=self.steps)  # it grows as they are added
        self._mask = options.mask.knowing(self._run)
        self._profile, self._models, self._parameters = options.resolve()
        # The risk holds only with the models that it was fitted with; others serve `tracer` alone.
        fitted_with = self._profile.parts
        self._meter = Meter(
            run,
            fitted_with,
            self._parameters,
            with_terms=bool(self._profile.vocabulary),
            with_findings=not FINDING_FEATURES.isdisjoint(self._profile.weights),
        )
        self._turns = (
            self._meter.turns if self._models == fitted_with else TurnMeter(self._models, self._parameters)
        )

    def add(self, step: Step) -> None:
        self.steps.append(step)
        noted = self._meter.add(step)
        if self._turns is self._meter.turns:
            return
        if step.index < self._first:
            self._turns.skip()
        else:
            self._turns.add(step, noted)

    def result(self) -> RiskResult:
        profile, measured, mask = self._profile, self._meter.measured(), self._mask
        signals = self._turns.table()
        critical_turns = critical_turns_of(signals, self._parameters, self.steps, mask)
        upheld = self._upheld_findings()
        detections = {
            step: each
            for step, each in self._meter.detections().items()
            if (each.kind.name, each.step) in upheld
        }
        episodes = episodes_of(
            profile.contributions(measured),
            self.steps,
            self._meter.tracker.steps,
            detections,
            mask,
        )
        columns = (profile.risks(measured), self._turns.tracers(), signals)
        risks, tracers, table = (column.round(_DECIMALS) for column in columns)
        steps = StepRisks(risks, tracers, table, self._first)
        available = {
            name: not math.isnan(own) for name, own in zip(SIGNAL_NAMES, self._turns.means, strict=True)
        }
        threshold = profile.threshold(self._options.false_alarms)
        alarms = self._first + np.flatnonzero(steps.curve > (math.inf if threshold is None else threshold))
        return RiskResult(
            risk=steps[-1].risk,
            tracer=steps[-1].tracer,
            signals=available,
            steps=steps,
            description=describe(steps.curve, self._first),
            first_alarm_step=int(alarms[0]) if len(alarms) else None,
            alarm=Alarm(threshold, self._options.false_alarms),
            episodes=episodes,
            critical_turns=critical_turns,
            contributions=self._contributions(measured, len(self.steps) - 1, upheld),
            alarm_contributions=self._contributions(measured, int(alarms[0]), upheld) if len(alarms) else {},
            profile=str(self._options.profile or "shipped"),
            extrapolated=len(steps) > profile.training.most_steps,
            embedder=self._models.embedder,
            surprisal_source=(self._models.surprisal_model or "logprobs") if available["surprisal"] else None,
            parameters=self._parameters,
            warnings=tuple(self._warnings(threshold, available["repetition"])),
        )

    def _upheld_findings(self) -> set[tuple[str, int]]:
        """By kind and step, those that `investigate` shows. A prefix's risk may count one that later went."""
        if not self._meter.has_had_findings:
            return set()
        return {(each.kind.name, each.step) for each in scan(self._run).at_end()}

    def _contributions(self, measured: Measured, step: int, upheld: set[tuple[str, int]]) -> dict[str, float]:
        """What each feature adds to the log-odds of the run up to a step."""
        shares = {feature.name: added[step] for feature, added in self._profile.contributions(measured)}
        if self._profile.vocabulary:
            shares["vocabulary"] = self._profile.vocabulary_contribution(measured)[step]
        standing = self._meter.standing_at(step)
        for name, is_harmful in (("harmful_findings", True), ("other_findings", False)):
            counted = {(each.kind.name, each.step) for each in standing if each.kind.is_harmful is is_harmful}
            if counted and name in shares and upheld.isdisjoint(counted):
                shares[WITHDRAWN_FINDINGS] = shares.get(WITHDRAWN_FINDINGS, 0) + shares[name]
                shares[name] = 0
        return {name: round(float(share), 4) + 0.0 for name, share in shares.items()}

    def _warnings(self, threshold: float | None, has_agent_turn: bool) -> list[str]:
        warnings = []
        if threshold is None:
            passing = len(self._profile.training.passing_peaks)
            warnings.append(
                f"no alarm is set: the profile's {passing:,} passing runs cannot vouch for a false-alarm "
                f"rate below {1 / (passing + 1):.2g}"
            )
        if not has_agent_turn:
            warnings.append("the run has no agent turn, so its risk says little")
        return warnings


def score(run: Run, options: ScoreSettings = _DEFAULTS) -> RiskResult:
    if not run.steps:
        raise InputError(f"{run.path or 'the run'}: there are no steps to score")
    scorer = Scorer(run, options)
    for step in run.steps[: run.scope.stop]:
        scorer.add(step)
    return scorer.result()
