"""The result of `causes` in words, for the terminal and the report files alike."""

import shlex
from collections.abc import Sequence
from math import ceil

from safari.answers.party import Party
from safari.llm.usage import Usage
from safari.reports.summary import sessions
from safari.reports.wording import about_tokens, count, dollars, dotted, usage_line
from safari.triage.collection import LostRun
from safari.triage.result import Behaviour, CauseExample, Causes, CausesEstimate, ModelWork, RunCount

_OUTSIDE, _IN_FAILURES, _IN_BOTH = (
    "Not the agent's doing",
    "In failed runs, with too few passes to test",
    "In passing runs too",
)
_MOSTLY, _OFTEN = 0.5, 0.25  # shares of the runs
_METHODS = {
    "within_tasks": "Trials of the same task were compared, allowing for length.",
    "across_tasks": "Different tasks were compared, allowing for length.",
}


def fraction(runs: RunCount) -> str:
    return f"{runs.count:,} of {runs.total:,}" if runs.total else "–"


def run_totals(result: Causes) -> str:
    runs = result.runs
    if result.sessions is not None:
        return sessions.totals(result)
    return dotted(
        count(runs.failed + runs.passed + runs.unlabelled + result.not_graded, "run"),
        runs.failed and f"{runs.failed:,} failed",
        runs.passed and f"{runs.passed:,} passed",
        result.not_graded and f"{result.not_graded:,} not graded",
        runs.unlabelled and f"{runs.unlabelled:,} with no outcome",
    )


def columns(result: Causes) -> list[str]:
    """The attributes of a Behaviour whose counts are shown."""
    is_counted = any(each.passed.total for each in (*result.causes, *result.leads))
    if result.sessions is not None and not is_counted:  # The model reads no passing request.
        return ["failed"]
    if result.method != "counts":
        return ["failed", "passed"]
    return [side for side in ("failed", "passed", "unlabelled") if getattr(result.runs, side)]


def column_title(side: str) -> str:
    return "no outcome" if side == "unlabelled" else side


def headline(result: Causes) -> str:
    """Whose fault it is comes first, where another party's explains much."""
    if result.sessions is not None:
        return sessions.headline(result, len(_own_causes(result)))
    outside = result.not_the_agent + result.not_graded
    unpassed = result.runs.failed + result.not_graded
    if not outside:
        return _on_the_agent(result)
    blame = f"The agent is not to blame in {outside:,} of the {count(unpassed, 'run')} that did not pass."
    if outside >= _MOSTLY * unpassed and not _own_causes(result):
        return f"{blame} Mend these faults and run again before you change the prompt."
    return f"{blame} {_on_the_agent(result, 'other ' * bool(result.not_the_agent))}"


def _own_causes(result: Causes) -> list[Behaviour]:
    return [cause for cause in result.causes if not cause.is_outside]


def sections(result: Causes) -> list[tuple[str, list[Behaviour]]]:
    """All that is shown before the agent's own causes, in order."""
    causes = _own_causes(result)
    listed = {cause.id for cause in causes}
    faults = {each.id: each for each in (*result.shared, *result.causes) if each.id not in listed}
    parts: dict[str, list[Behaviour]] = {title: [] for title in (_OUTSIDE, _IN_BOTH, _IN_FAILURES)}
    for fault in sorted(faults.values(), key=lambda each: (each.party != Party.GRADER, -each.count)):
        is_in_both = fault.passed.share >= _OFTEN and (not fault.is_outside or fault.passed.count > 1)
        parts[_IN_BOTH if is_in_both else _OUTSIDE if fault.is_outside else _IN_FAILURES].append(fault)
    return [(title, part) for title, part in parts.items() if part]


def ranked(result: Causes) -> list[tuple[str, Sequence[Behaviour]]]:
    """What is shown after `sections`: the agent's own causes, with no title, and the leads."""
    parts = (("", _own_causes(result)), ("Leads, not shown to be causes", result.leads))
    return [(title, part) for title, part in parts if part]


def all_but_leads(result: Causes) -> list[Behaviour]:
    """In the order in which they are shown."""
    return [*(fault for _, faults in sections(result) for fault in faults), *_own_causes(result)]


def spread(fault: Behaviour) -> str:
    """Such as `27 of 33 failed, 0 of 9 passed`."""
    sides = (
        {"failed": fault.failed, "passed": fault.passed} if fault.failed.count + fault.passed.count else {}
    )
    parts = [f"{fraction(runs)} {name}" for name, runs in sides.items() if runs.total]
    others = {"not graded": fault.not_graded, "with no outcome": fault.unlabelled}
    return ", ".join(parts + [f"{runs.count:,} {name}" for name, runs in others.items() if runs.count])


def seen_in(example: CauseExample) -> str:
    """What the example shows, on one line."""
    quotes = [*(each.quote for each in example.grader_evidence[-1:]), example.quote]
    return (
        f"“{quotes[0]}”"
        if example.grader_evidence or (example.quote and not example.summary)
        else example.summary
    )


def _on_the_agent(result: Causes, other: str = "") -> str:
    runs, found = result.runs, len(_own_causes(result))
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
        return f"{count(found, 'behaviour')} {'sets' if found == 1 else 'set'} the {other}failed runs apart."
    if result.shared and not other:
        faults = count(len(result.shared), "fault")
        return f"No behaviour sets the failed runs apart, but many runs share {faults}."
    if result.reason or result.errors:
        return "No cause was found, but the search was not complete."
    nothing = "Nothing" if result.model else "Nothing that code can see"
    return f"{nothing} sets the {other}failed runs apart beyond chance."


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
    if result.sessions is not None:
        return [*sessions.closing_lines(result), *_pin_lines(result), *model_lines(result.model)]
    if result.method == "counts":
        if runs.unlabelled:
            lines.append("To find causes, give outcomes with --labels CSV (columns id and passed).")
        elif runs.failed:
            lines.append("To find causes, add passing runs.")
    elif _own_causes(result):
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
    if not result.model and result.unexplained and not (_own_causes(result) or result.reason):
        if result.not_the_agent:
            lines.append(f"That leaves {count(result.unexplained, 'failure')} with no known cause.")
        lines.append(
            "Code cannot tell a wrong decision or a wrong patch from a right one. A model can: add --model."
        )
    return [*lines, *_pin_lines(result), *model_lines(result.model)]


def next_command(result: Causes) -> str:
    """It sets the first cause's example beside a run that passed. Empty if there is no such pair."""
    if result.sessions is not None:
        return sessions.next_command(result)
    cause = next((each for each in _own_causes(result) if each.counterpart), None)
    if cause is None or cause.counterpart is None or cause.examples[0].path == "-":
        return ""
    return shlex.join(["safari", "investigate", cause.examples[0].run, "--against", cause.counterpart])


def _pin_lines(result: Causes) -> list[str]:
    if (pinned := result.pinned) is None:
        can_be_pinned = result.method != "counts" and any(cause.check for cause in _own_causes(result))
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
    """Investigations get half of what is left of a budget, so the budget to give is twice the usual cost."""
    tokens, cost = estimate.usual_tokens, estimate.usual_cost
    price = "cost unknown" if cost is None else f"about {dollars(cost)}"
    budget = f"--max-cost {ceil(2 * cost)}" if cost else f"--max-tokens {int(float(f'{2 * tokens:.2g}'))}"
    return [
        f"Would investigate up to {count(estimate.investigated, 'run')}, and judge {estimate.judged:,}."
        if estimate.investigated
        else f"Would read {count(estimate.judged, 'run')}.",
        f"Expect {about_tokens(tokens)} · {price}",
        f"Nothing was sent. {budget} leaves room and caps the whole, and --sample N reads fewer runs.",
    ]
