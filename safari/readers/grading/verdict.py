"""The rule for "not graded", which holds for every format and for a user's own labels."""

from dataclasses import replace

from safari.readers.grading.grader_output import why_no_test_ran
from safari.readers.grading.outages import final_outage
from safari.readers.run_fields import opening_words
from safari.trajectory import Labels, Run

NO_TEST_RAN = "the grader ran no test"
OUTAGE = "the provider's errors ended the run"


def settled(run: Run, labels: Labels) -> Labels:
    """The labels without an outcome that the agent did not earn. A pass stands, as does a labelled fault."""
    if labels.passed or labels.reward or labels.fault_steps or not labels.graded:
        return labels
    if outage := final_outage(run):
        return not_graded(labels, f"{OUTAGE}: {opening_words(outage)}")
    if labels.grader_log and (stop := why_no_test_ran(labels.grader_log, run)) and not stop.is_agents_doing:
        start, end = stop.span
        return not_graded(labels, f"{NO_TEST_RAN}: {opening_words(labels.grader_log[start:end])}")
    return labels


def not_graded(labels: Labels, reason: str) -> Labels:
    return replace(labels, passed=None, reward=None, graded=False, outcome_reason=reason)
