"""A replay in words, for the terminal and the HTML report."""

from dataclasses import dataclass
from typing import Literal

from safari.replaying.result import Replay, Trial
from safari.replaying.settings import ReplaySettings
from safari.reports.wording import count, dotted, usage_line
from safari.results import RunInfo


@dataclass(frozen=True)
class ReplaySummary:
    tone: Literal["bad", "open", "good", "plain"]  # as the HTML report's styles name them
    label: str
    sentence: str
    counts: list[tuple[str, Trial]]
    footer: str


def passes(trial: Trial) -> str:
    return f"{trial.passed} of {trial.total} pass"


def interval(trial: Trial) -> str:
    return f"{trial.low:.0%} to {trial.high:.0%}" if trial.total else ""


def start_name(trial: Trial, run: RunInfo) -> str:
    return "all kept" if trial.start == run.steps else f"step {trial.start}"


def summarise(run: RunInfo, result: Replay, settings: ReplaySettings) -> ReplaySummary:
    counts = []
    if settings.start is not None:
        plain = "without it" if settings.advice else f"redo step {settings.start} and on"
        plain = "every logged reply kept" if settings.start == run.steps else plain
        counts = [("with the advice" if t.advice else plain, t) for t in reversed(result.trials) if t.total]
    elif result.confirmation:
        for redo, keep in result.falls or [result.confirmation]:
            counts += [(f"redo step {redo.start} and on", redo), ("keep it, redo the rest", keep)]
    usage = result.usage
    footer = dotted(
        count(result.replays, "try", "tries") + (f" ({result.resumed} resumed)" if result.resumed else ""),
        usage_line(usage, settings.max_cost).replace(" cached", " from the log"),
        settings.output and f"kept in {settings.output}",
    )
    return ReplaySummary(*_headline(result, settings), counts, footer)


def _headline(
    result: Replay, settings: ReplaySettings
) -> tuple[Literal["bad", "open", "good", "plain"], str, str]:
    if len(result.falls) > 1:
        *earlier, last = (str(redo.start) for redo, _ in result.falls)
        steps = f"steps {', '.join(earlier)} and {last}"
        return (
            "bad",
            "Confirmed",
            f"{steps} each lower the chance of passing, and step {result.step} the most.",
        )
    if result.status == "confirmed":
        return "bad", "Confirmed", f"step {result.step} decides this run."
    if result.status == "not_confirmed":
        return "plain", "Not confirmed", f"no single step decides this run: {result.reason}."
    if result.status == "inconclusive":
        lead = "" if result.lead is None else f" The likeliest so far is step {result.lead}."
        can_resume = settings.cache and result.stopped_by in ("max_replays", "max_cost") and result.trials
        resume = " With a higher limit, the same command goes on from here." if can_resume else ""
        return "open", "Inconclusive", f"{result.reason}.{lead}{resume}"
    if result.advice is None:
        return "plain", "Replayed", f"the logged replies before step {result.step}, then the live model."
    p_value = "p < 0.001" if result.advice.p_value < 0.001 else f"p = {result.advice.p_value:.3f}"
    if result.advice.helps:
        return "good", "The advice helps", f"more tries from step {result.step} pass with it ({p_value})."
    return (
        "open",
        "No clear gain",
        f"these tries do not show that the advice helps ({p_value}).",
    )
