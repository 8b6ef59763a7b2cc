"""Scoring a run: TRACER, the fitted risk, and the alarm."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from safari.detectors.scan import scan
from safari.errors import InputError, UsageError
from safari.masking import DEFAULT_MASK, Mask
from safari.scoring.counted_findings import Key, feature_of, key_of
from safari.scoring.description import describe
from safari.scoring.episodes import critical_turns_of, episodes_of
from safari.scoring.features import FINDING_FEATURES, WITHDRAWN_FINDINGS
from safari.scoring.meter import Measured, Meter
from safari.scoring.profile import Profile, load_profile
from safari.scoring.result import Alarm, RequestRisk, RiskResult, StepRisks
from safari.scoring.scale import RAW, Scale
from safari.scoring.tracer import SIGNAL_NAMES, Parameters
from safari.scoring.turns import SignalModels, TurnMeter
from safari.signals.requests import requests_of
from safari.stats.metrics import Floats
from safari.text.excerpts import one_line
from safari.trajectory import Run, Step

_DECIMALS = 6
_REQUEST_OPENING = 160  # characters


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
    raw_tracer: bool = False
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
        # The risk and the scale hold only with the models of the fit; others serve the raw `tracer` alone.
        profile = self._profile
        has_own_models = self._models == profile.parts
        self._scale = Scale(profile.tracer_scale) if has_own_models and not options.raw_tracer else RAW
        version = profile.feature_version
        self._turns = TurnMeter(self._models, self._parameters, self._scale, version)
        self._meter = Meter(
            run,
            self._turns if has_own_models else TurnMeter(profile.parts, self._parameters, RAW, version),
            with_terms=bool(profile.vocabulary),
            version=version,
        )

    def add(self, step: Step) -> None:
        self.steps.append(step)
        noted = self._meter.add(step)
        if self._turns is self._meter.turns:
            return
        if self._meter.opens_request(step):
            self._turns.start_afresh()
        if step.index < self._first:
            self._turns.skip()
        else:
            self._turns.add(step, noted)

    def result(self, *, may_go_on: bool = False) -> RiskResult:
        """While a log is being written, a message may yet be followed by its calls, so it is no ending."""
        if not may_go_on:
            self._meter.close()
        profile, measured, mask = self._profile, self._meter.measured(), self._mask
        signals, riskiest = self._turns.table(), profile.riskiest_part(measured)
        critical_turns = critical_turns_of(
            self._scale.of_run(signals[riskiest]), self._parameters, self.steps[riskiest], mask
        )
        upheld = self._upheld_findings()
        episodes = episodes_of(
            profile.contributions(measured),
            measured.parts,
            self.steps,
            self._meter.tracker.steps,
            self._meter.findings.by_step(upheld),
            mask,
        )
        columns = (profile.risks(measured), self._turns.tracers(), signals)
        risks, tracers, table = (column.round(_DECIMALS) for column in columns)
        steps, last = StepRisks(risks, tracers, table, self._first), riskiest.stop - 1
        available = {
            name: not np.isnan(column).all() for name, column in zip(SIGNAL_NAMES, signals.T, strict=True)
        }
        threshold = profile.threshold(self._options.false_alarms)
        alarm = _first_alarm(risks, slice(self._first, None), threshold)
        return RiskResult(
            risk=steps[last - self._first].risk,
            tracer=steps[last - self._first].tracer,
            signals=available,
            steps=steps,
            description=describe(steps.curve, self._first),
            first_alarm_step=alarm,
            alarm=Alarm(threshold, self._options.false_alarms),
            episodes=episodes,
            critical_turns=critical_turns,
            contributions=self._contributions(measured, last, upheld),
            alarm_contributions={} if alarm is None else self._contributions(measured, alarm, upheld),
            requests=self._requests(measured.parts, risks, threshold),
            profile=str(self._options.profile or "shipped"),
            extrapolated=max(rows.stop - rows.start for rows in measured.parts) > profile.training.most_steps,
            embedder=self._models.embedder,
            surprisal_source=(self._models.surprisal_model or "logprobs") if available["surprisal"] else None,
            parameters=self._parameters,
            tracer_is_scaled=bool(self._scale),
            warnings=tuple(self._warnings(threshold, available["repetition"])),
        )

    def _requests(
        self, parts: tuple[slice, ...], risks: Floats, threshold: float | None
    ) -> tuple[RequestRisk, ...]:
        if len(parts) == 1:
            return ()
        return tuple(
            RequestRisk(
                number=request.number,
                start=request.start,
                end=rows.stop - 1,
                risk=risks.item(rows.stop - 1),
                first_alarm_step=_first_alarm(risks, rows, threshold),
                text=one_line(self._mask(request.text), _REQUEST_OPENING),
            )
            for request, rows in zip(self._meter.requests, parts, strict=False)
        )

    def _upheld_findings(self) -> set[Key]:
        """Those that `investigate` shows. A prefix's risk may count one that later went."""
        if not self._meter.findings:
            return set()
        is_one_request = self._run.request is None and len(requests_of(self._run)) == 1
        scanner = self._meter.scanner if is_one_request else None  # it has seen just what `investigate` does
        return set(map(key_of, (scanner or scan(self._run)).at_end()))

    def _contributions(self, measured: Measured, step: int, upheld: set[Key]) -> dict[str, float]:
        """What each feature adds to the log-odds of the run up to a step."""
        shares = {feature.name: added[step] for feature, added in self._profile.contributions(measured)}
        if self._profile.vocabulary:
            shares["vocabulary"] = self._profile.vocabulary_contribution(measured)[step]
        findings = self._meter.findings.at(step)
        for name in sorted(FINDING_FEATURES & shares.keys()):
            counted = {key_of(each) for each in findings if feature_of(each) == name}
            if counted and upheld.isdisjoint(counted):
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


def _first_alarm(risks: Floats, rows: slice, threshold: float | None) -> int | None:
    above = np.flatnonzero(risks[rows] > (math.inf if threshold is None else threshold))
    return int(rows.start + above[0]) if len(above) else None


def score(run: Run, options: ScoreSettings = _DEFAULTS) -> RiskResult:
    if not run.steps:
        raise InputError(f"{run.path or 'the run'}: there are no steps to score")
    scorer = Scorer(run, options)
    for step in run.steps[: run.scope.stop]:
        scorer.add(step)
    return scorer.result()
