"""The result of `causes --sessions` in words, where it differs from that of other runs."""

import shlex
from collections.abc import Sequence

from safari.reports.wording import count, dotted
from safari.text.excerpts import one_line
from safari.triage.result import CauseExample, Causes, Correction

_MOST_LISTED, _LONGEST_QUOTE = 8, 170


def totals(result: Causes) -> str:
    runs = result.runs
    return dotted(
        count(result.sessions or 0, "session"),
        count(runs.failed + runs.passed, "request"),
        f"{runs.failed:,} failed (you objected to the work)",
    )


def headline(result: Causes, causes: int) -> str:
    if not (result.runs.failed or result.runs.passed):
        return "No request was read."
    if causes:
        return f"You keep correcting {count(causes, 'behaviour')}."
    if result.reason or result.errors:
        return "Nothing was seen to recur, but the search was not complete."
    if not result.runs.failed:
        return "No correction of yours was found."
    if result.model:
        return "No behaviour recurs in your corrections."
    return "Nothing that code can see recurs in the requests that you corrected."


def unexplained(result: Causes) -> list[Correction]:
    """The latest of the corrections that no cause accounts for. A model's leads tell them better."""
    left = [each for each in result.corrections if each.run in result.unexplained_runs]
    return [] if result.model and not result.reason else left[:_MOST_LISTED]


def in_words(correction: Correction) -> str:
    if correction.quote is None:
        return f"You {correction.kind} it, and said nothing."
    return f"You {correction.kind} it: “{one_line(correction.quote.strip(), _LONGEST_QUOTE)}”"


def speakers(example: CauseExample, corrections: Sequence[Correction]) -> dict[int, str]:
    """By step, who is quoted: the agent in its deed, and the user in their objection to it."""
    said = {each.step for each in corrections if each.run == example.run and each.quote}
    if not corrections or not example.summary.startswith("The user "):
        return {}
    return {each.step: "You" if each.step in said else "Agent" for each in example.evidence}


def closing_lines(result: Causes) -> list[str]:
    if result.model and result.unjudged and not result.reason:
        return [f"The model left out {count(result.unjudged, 'older request')}. Raise --sample for more."]
    if result.model and result.causes and result.unexplained and not result.reason:
        failed = count(result.runs.failed, "failed request")
        return [f"Nothing recurs in {result.unexplained:,} of the {failed}. --json lists every correction."]
    if not result.model and result.runs.failed > 1:
        return ["--json lists every correction. To name what recurs, with lines for AGENTS.md, add --model."]
    return []


def next_command(result: Causes) -> str:
    """It investigates the first cause's example, or else the latest correction."""
    examples = (example for cause in result.causes for example in cause.examples)
    if (first := next(examples, None) or next(iter(result.corrections), None)) is None or first.path == "-":
        return ""
    session = first.run.rpartition(" --request ")[0]
    return shlex.join(["safari", "investigate", session, "--request", str(first.request)])
