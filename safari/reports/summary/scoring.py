"""A run's risk in words."""

import numpy as np

from safari.detectors.registry import title_of
from safari.reports.summary.model import GroupKey, Item, RunSummary
from safari.reports.wording import dotted
from safari.scoring.features import FEATURES, WITHDRAWN_FINDINGS
from safari.scoring.result import Episode, RiskResult
from safari.stats.metrics import Floats

_NOTABLE = 0.1  # a contribution, in log-odds
_LABELS = {feature.name: feature.label for feature in FEATURES} | {
    "vocabulary": "its wording",
    WITHDRAWN_FINDINGS: "a setback on the way",
}
# These may raise the risk by their absence, which their labels would misstate.
_NO_REASONS = {feature.name for feature in FEATURES if not feature.prior}
_WHY_MISSING = {
    "surprisal": "the log has no token probabilities",
    "repetition": "the agent took no turn",
    "agent_gap": "no call has a result",
    "user_gap": "no user answered the agent",
}
REQUESTS = "Riskiest requests"
_MOST_REQUESTS = 5
_EXTRAPOLATED = "The profile was fitted on shorter runs, so this risk is an extrapolation."


def summarise(result: RiskResult) -> RunSummary:
    alarm, reasons, figure = result.first_alarm_step, main_reasons(result), _figure(result)
    why = f"raised by {', '.join(reasons)}" if reasons else "no signal stands out"
    episodes = [_episode(rank, one, alarm) for rank, one in enumerate(result.episodes, 1)]
    # Without the agent's own logprobs TRACER was measured at chance, and its worst turns explain nothing.
    turns = [
        Item(turn.excerpt, step=turn.step, title=_LABELS[turn.signal], remark=f"{turn.value:.2f}")
        for turn in result.critical_turns
        if result.surprisal_source == "logprobs"
    ]
    key = GroupKey(
        "Main reasons for alarms", reasons[0] if reasons else why, "doubt", Item(figure, step=alarm)
    )
    return RunSummary(
        status="Alarm" if alarm is not None else "Scored" if result.alarm.threshold is None else "No alarm",
        tone="plain" if alarm is None else "doubt",
        headline=why if alarm is None else f"alarm at step {alarm}; {why}",
        figure=figure,
        caveat=_EXTRAPOLATED if result.extrapolated else "",
        weight=result.risk,
        sections={REQUESTS: _requests(result), "Critical episodes": episodes, "TRACER's worst turns": turns},
        facts={
            "Curve": result.description,
            "Alarm": _alarm(result),
            "TRACER": _tracer(result),
            "Profile": result.profile,
        },
        group_keys=[] if alarm is None else [key],
    )


def main_reasons(result: RiskResult) -> list[str]:
    """What had raised the risk when the alarm sounded, or without an alarm, by the end of the run."""
    shares = result.contributions if result.first_alarm_step is None else result.alarm_contributions
    ordered = sorted(shares.items(), key=lambda item: -item[1])
    return [_LABELS[name] for name, share in ordered if share >= _NOTABLE and name not in _NO_REASONS][:3]


def peaks(risks: Floats, most: int) -> Floats:
    """The curve in at most so many points, each the highest risk of the steps that it stands for."""
    points = min(most, len(risks))
    return np.maximum.reduceat(risks, np.arange(points) * len(risks) // points)


def _episode(rank: int, episode: Episode, alarm: int | None) -> Item:
    remark = "(after the alarm)" if alarm is not None and episode.step > alarm else ""
    text, title = episode.excerpt, _LABELS[episode.signal]
    if finding := episode.finding:
        text, title = finding.summary, f"finding: {title_of(finding.kind)}"
    return Item(text, str(rank), "doubt", episode.step, episode.last_step, title, remark)


def _requests(result: RiskResult) -> list[Item]:
    riskiest = sorted(result.requests, key=lambda request: -request.risk)[:_MOST_REQUESTS]
    return [
        Item(
            each.text,
            step=each.start,
            last_step=each.end,
            title=f"request {each.number}",
            remark=f"risk {each.risk:.2f}" + ("" if each.first_alarm_step is None else ", alarm"),
        )
        for each in riskiest
    ]


def riskiest_request(result: RiskResult) -> str:
    """`request 3 of 8`, or empty where there is only one."""
    if not result.requests:
        return ""
    return f"request {max(result.requests, key=lambda each: each.risk).number} of {len(result.requests)}"


def _figure(result: RiskResult) -> str:
    """`final risk 0.40 (peak 0.80 at step 12)`"""
    peak = _peak(result)
    request = riskiest_request(result)
    figure = f"risk {result.risk:.2f} in {request}" if request else f"final risk {result.risk:.2f}"
    return figure + (peak and f" ({peak})")


def _peak(result: RiskResult) -> str:
    """Empty if the run ends at its peak."""
    step = result.steps[int(result.steps.curve.argmax())].step
    peak = f"{result.steps.risks[step]:.2f}"
    return "" if peak == f"{result.risk:.2f}" else f"peak {peak} at step {step}"


def _alarm(result: RiskResult) -> str:
    if result.alarm.threshold is None:
        return "not set"
    level = f"{result.alarm.threshold:.2f}, set for {result.alarm.false_alarms * 100:g}% false alarms"
    if result.first_alarm_step is None:
        return f"none · the risk stayed under {level}"
    return dotted(f"at step {result.first_alarm_step}", f"the risk passed {level}", _peak(result))


def _tracer(result: RiskResult) -> str:
    missing = [name for name, is_there in result.signals.items() if not is_there]
    return dotted(
        "unavailable" if result.tracer is None else f"{result.tracer:.2f}",
        "scaled by passing runs" if result.tracer_is_scaled else "raw formula",
        f"{result.embedder} vectors",
        result.surprisal_source and f"surprisal from {result.surprisal_source}",
        *(f"no {_LABELS[name]}, as {_WHY_MISSING[name]}" for name in missing),
    )
