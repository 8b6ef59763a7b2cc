"""The result of `causes` in words, for the terminal and the report files alike."""

from safari.llm.usage import Usage
from safari.reports.wording import about_tokens, count, dollars, dotted, usage_line
from safari.triage.collection import LostRun
from safari.triage.result import Behaviour, CauseExample, Causes, CausesEstimate, ModelWork, RunCount

_METHODS = {
    "within_tasks": "Trials of the same task were compared, allowing for length.",
    "across_tasks": "Different tasks were compared, allowing for length.",
}


def fraction(runs: RunCount) -> str:
    return f"{runs.count:,} of {runs.total:,}"


def run_totals(result: Causes) -> str:
    runs = result.runs
    return dotted(
        count(runs.failed + runs.passed + runs.unlabelled, "run"),
        runs.failed and f"{runs.failed:,} failed",
        runs.passed and f"{runs.passed:,} passed",
        runs.unlabelled and f"{runs.unlabelled:,} with no outcome",
    )


def columns(result: Causes) -> list[str]:
    """The attributes of a Behaviour whose counts are shown."""
    if result.method != "counts":
        return ["failed", "passed"]
    return [side for side in ("failed", "passed", "unlabelled") if getattr(result.runs, side)]


def column_title(side: str) -> str:
    return "no outcome" if side == "unlabelled" else side


def headline(result: Causes) -> str:
    runs, found = result.runs, len(result.causes)
    if not (runs.failed or runs.passed or runs.unlabelled):
        return "No run was read."
    if not (runs.failed or runs.unlabelled):
        return "No run is known to have failed." if result.reason or result.errors else "No run failed."
    if result.method == "counts":
        if runs.failed:
            lack = "No run is known to have passed"
        elif runs.passed:
            lack = "No run is known to have failed"
        else:
            lack = "The runs have no outcomes"
        if found:
            return f"{lack}, so these are counts alone, and not causes."
        return f"{lack}, and no fault was seen to count."
    if found:
        return f"{count(found, 'behaviour')} {'sets' if found == 1 else 'set'} the failed runs apart."
    if result.reason or result.errors:
        return "No cause was found, but the search was not complete."
    return f"Nothing {'' if result.model else 'that code can see '}sets the failed runs apart beyond chance."


def place(example: CauseExample) -> str:
    return example.run if example.step is None else f"{example.run}, step {example.step}"


def certainty(cause: Behaviour) -> str:
    p = cause.p_adjusted
    return dotted(
        cause.doubt,
        p is not None and not cause.doubt and ("p < 0.001" if p < 0.001 else f"p = {p:.2g}"),
        cause.undecided and f"no verdict on {count(cause.undecided, 'run')}",
    )


def is_told_in_full(cause: Behaviour) -> bool:
    """A model's lead rests on a checked fault, so its rule and fix are of use even if it is rare."""
    return not cause.doubt or (cause.basis == "model" and cause.failed.share > cause.passed.share)


def closing_lines(result: Causes) -> list[str]:
    lines, runs = [], result.runs
    if result.method == "counts":
        if runs.unlabelled:
            lines.append("To find causes, give outcomes with --labels CSV (columns id and passed).")
        elif runs.failed:
            lines.append("To find causes, add passing runs.")
    elif result.causes:
        if result.unexplained:
            unread = f" The model's sample left out {result.unjudged:,} of them." if result.unjudged else ""
            lines.append(
                f"No cause found for {result.unexplained:,} of the {count(runs.failed, 'failure')}.{unread}"
            )
        lines.append(f"{_METHODS[result.method]} These are associations: `safari replay` can confirm one.")
    elif result.unjudged:
        lines.append(
            f"The model's sample left out {count(result.unjudged, 'failed run')}. Raise --sample for more."
        )
    if not result.model and result.unexplained and not (result.causes or result.reason):
        lines.append(
            "Code cannot tell a wrong decision or a wrong patch from a right one. A model can: add --model."
        )
    return [*lines, *_pin_lines(result), *model_lines(result.model)]


def _pin_lines(result: Causes) -> list[str]:
    if (pinned := result.pinned) is None:
        can_be_pinned = result.method != "counts" and any(cause.check for cause in result.causes)
        return ["Add --pin checks.toml to keep their checks for `safari check`."] if can_be_pinned else []
    present = pinned.present and f"it had {len(pinned.present):,} already"
    added = dotted(f"Added {count(len(pinned.added), 'check')} to {pinned.path}", present or None)
    return [added, *(f"Not pinned. {why}." for why in pinned.left_out)]


def check_in_words(cause: Behaviour) -> str:
    """Empty for a question, which the cause's own name says as well."""
    check = cause.check or {}
    return "" if "question" in check else check.get("name", "")


def model_lines(work: ModelWork | None) -> list[str]:
    if work is None:
        return []
    done = dotted(work.investigated and f"{work.investigated:,} investigated", f"{work.judged:,} judged")
    return [dotted(work.model, done, usage_line(Usage(**work.usage)))]


def alerts(reason: str | None, errors: tuple[LostRun, ...]) -> list[str]:
    """What keeps a result from being whole."""
    lines = []
    if errors:
        lines.append(f"Incomplete: {count(len(errors), 'error')} kept runs out of the counts.")
    if reason:
        lines.append(f"Inconclusive: {reason}")
    return lines


def gate_line(result: Causes) -> str:
    new = sum(bool(cause.is_new) for cause in result.causes)
    return f"The gate tripped: the baseline lacks {count(new, 'cause')}." if result.gate_tripped else ""


def estimate_lines(estimate: CausesEstimate) -> list[str]:
    low, high = estimate.min_cost, estimate.max_cost
    cost = "cost unknown" if low is None or high is None else f"{dollars(low)} to {dollars(high)}"
    return [
        f"Would investigate up to {count(estimate.investigated, 'run')}, and judge {estimate.judged:,}.",
        f"From {about_tokens(estimate.min_tokens)} to {about_tokens(estimate.max_tokens)} · {cost}",
        "Nothing was sent. --sample N reads fewer runs, and --max-cost or --max-tokens caps the whole.",
    ]
