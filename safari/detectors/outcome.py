"""Findings that only a run's grading shows, and whose fault a failure is."""

from collections.abc import Iterable

from safari.answers.evidence import GraderEvidence
from safari.answers.faults import Category
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.detectors.detector import call_mark
from safari.detectors.endings import PROVIDER_ERROR, TIMED_OUT
from safari.detectors.finding import evidence_for
from safari.detectors.kind import FindingKind
from safari.detectors.provider import EMPTY_REPLY
from safari.masking import DEFAULT_MASK, Mask
from safari.readers.grading.grader_output import why_no_test_ran
from safari.readers.grading.verdict import Ungraded, why_not_graded
from safari.text.excerpts import one_line
from safari.trajectory import Labels, Run

NO_TEST_RAN = FindingKind(
    name="no_test_ran",
    title="the grader ran no test",
    category=Category.TOOL_FAILURE,
    is_harmful=False,
    party=Party.GRADER,
    is_ending=True,
    stability="stable",
    meaning="The grader stopped before any test, on an error that is not the agent's doing",
    rationale="The reward says nothing about the work",
)
GRADER_FAILED = FindingKind(
    name="grader_failed",
    title="the grader failed",
    category=Category.TOOL_FAILURE,
    is_harmful=False,
    party=Party.GRADER,
    is_ending=True,
    meaning="The harness says that the grader crashed, timed out or gave no reward",
    rationale="The work was never judged",
)
NEVER_STARTED = FindingKind(
    name="never_started",
    title="the trial never started",
    category=Category.TOOL_FAILURE,
    is_harmful=False,
    party=Party.ENVIRONMENT,
    is_ending=True,
    meaning="The trial's set-up failed before the agent began",
    rationale="The agent had no chance at the task",
)
OUTCOME_KINDS = (NO_TEST_RAN, GRADER_FAILED, NEVER_STARTED)

_PARTIES = {
    Ungraded.NO_TEST_RAN: Party.GRADER,
    Ungraded.GRADER_FAILED: Party.GRADER,
    Ungraded.OUTAGE: Party.PROVIDER,
    Ungraded.NEVER_STARTED: Party.ENVIRONMENT,
}
_DECISIVE = (EMPTY_REPLY.name, PROVIDER_ERROR.name, TIMED_OUT.name)
_WIDTH = 160


def outcome_findings(run: Run, labels: Labels, mask: Mask = DEFAULT_MASK) -> tuple[Finding, ...]:
    """They stand at the last step. Their `grader_evidence` has offsets into the masked `grader_log`."""
    return tuple(each for each in _all_findings(run, labels, mask) if each.kind not in run.ignored_kinds)


def _all_findings(run: Run, labels: Labels, mask: Mask) -> tuple[Finding, ...]:
    why, last = why_not_graded(labels), len(run.steps) - 1
    if why is None or not run.steps:
        return ()
    mask = mask.knowing(run)
    reason = mask.knowing_text(labels.grader_log)(labels.outcome_reason or "")
    detail = one_line(reason.removeprefix(f"{why}: "), _WIDTH)
    if why is Ungraded.NO_TEST_RAN:
        summary = f"The grader ran no test: “{detail}”."
        fix = "Mend the grader's set-up, such as by installing what it needs in the image, and grade again."
        return (Finding(NO_TEST_RAN.name, last, summary, fix, (), Party.GRADER, _quotes(run, labels, mask)),)
    if why is Ungraded.GRADER_FAILED:
        summary = f"The grader gave no valid reward: “{detail}”."
        fix = "Mend the grader, or give it more time, and grade again."
        return (Finding(GRADER_FAILED.name, last, summary, fix, (), Party.GRADER),)
    if why is Ungraded.NEVER_STARTED:
        summary = f"The trial never started: “{detail}”."
        fix = "Mend the task's image or the agent's installation, and run the trial again."
        evidence = evidence_for((call_mark(run.steps[last]),), lambda step: mask(run.steps[step].text))
        return (Finding(NEVER_STARTED.name, last, summary, fix, evidence, Party.ENVIRONMENT),)
    return ()


def _quotes(run: Run, labels: Labels, mask: Mask) -> tuple[GraderEvidence, ...]:
    """The error that stopped the grader, after the failed download or install that led to it."""
    stop = why_no_test_ran(labels.grader_log or "", run)
    spans = [span for span in (stop.cause, stop.span) if span] if stop else []
    output = mask(labels.grader_log or "")
    return tuple(GraderEvidence(output[start:end], start, end) for start, end in spans)


def party_of(findings: Iterable[Finding], labels: Labels) -> Party | None:
    """Whose fault the failure is: that of what voided or ended the run, or else the one of all findings."""
    if labels.passed:
        return None
    if (why := why_not_graded(labels)) in _PARTIES:
        return _PARTIES[why]
    findings = list(findings)
    decisive = [each for each in findings if each.kind in _DECISIVE][-1:]
    parties = {each.party for each in decisive or findings}
    return parties.pop() if len(parties) == 1 else None
