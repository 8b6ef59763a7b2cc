"""The rule for "not graded", which holds for every format and for a user's own labels."""

from dataclasses import replace
from enum import StrEnum

from safari.readers.grading.grader_output import why_no_test_ran
from safari.readers.grading.outages import final_outage
from safari.readers.run_fields import opening_words
from safari.trajectory import Labels, Run


class Ungraded(StrEnum):
    """Why a run was not graded. Its `outcome_reason` opens with one of these."""

    NO_TEST_RAN = "the grader ran no test"
    GRADER_FAILED = "the grader failed"
    OUTAGE = "the provider's errors ended the run"
    NEVER_STARTED = "the trial never started"
    NO_REWARD = "the trial has no valid reward"


def settled(run: Run, labels: Labels) -> Labels:
    """The labels without an outcome that the agent did not earn. A pass stands, as does a labelled fault."""
    if labels.passed or labels.reward or labels.fault_steps or not labels.graded:
        return labels
    if outage := final_outage(run.steps, run.stop_reason):
        return not_graded(labels, Ungraded.OUTAGE, outage)
    if labels.grader_log and (stop := why_no_test_ran(labels.grader_log, run)) and not stop.is_agents_doing:
        start, end = stop.span
        return not_graded(labels, Ungraded.NO_TEST_RAN, labels.grader_log[start:end])
    return labels


def not_graded(labels: Labels, why: Ungraded, detail: str) -> Labels:
    reason = f"{why}: {opening_words(detail)}"
    return replace(labels, passed=None, reward=None, graded=False, outcome_reason=reason)


def why_not_graded(labels: Labels) -> Ungraded | None:
    reason = "" if labels.graded else labels.outcome_reason or ""
    return next((why for why in Ungraded if reason.startswith(why)), None)
