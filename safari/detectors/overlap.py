"""What the provider, the environment or the user brought about is not told as the agent's fault."""

from safari.detectors.detector import RunSoFar
from safari.detectors.environment import BROKEN_TOOL
from safari.detectors.finding import Detection
from safari.detectors.kind import FindingKind
from safari.detectors.provider import GARBLED_CALLS
from safari.signals.objections import is_interruption
from safari.trajectory import Step

# These say that the agent left something as it was.
_LEFT_UNDONE = (
    "ignored_error", "failed_call", "failed_check", "blocked_source", "denied_permission", "refused_write",
    "malformed_patch", "broken_tests",
)  # fmt: skip


def without_work_in_progress(found: list[Detection], log: RunSoFar) -> list[Detection]:
    """Where a user stops a session at work, or it is still running, the agent has not left anything yet."""
    if not (found and log.is_session and log.turns):
        return found
    last = log.steps[log.turns[-1].index]
    is_stopped = any(map(is_interruption, log.steps[last.index + 1 :]))
    if last.tool_calls or is_stopped or not last.text[last.reasoning_end :].strip():
        return [each for each in found if each.kind.name not in _LEFT_UNDONE]
    return found


def without_symptoms(found: list[Detection], steps: list[Step]) -> list[Detection]:
    """A loop of garbled calls is no loop of the agent's, and an outage is why its plan is unfinished."""
    causes = [each for each in found if _is_a_cause(each)]
    if not causes:
        return found
    spoiled = {at for each in causes if not each.kind.is_ending for at in (each.step, *each.led_to)}
    spoiled |= {call.result_step for at in spoiled for call in steps[at].tool_calls if call.result_step}
    cut_at = max((each.step for each in causes if each.kind.is_ending), default=None)

    def is_symptom(each: Detection) -> bool:
        if _is_a_cause(each):
            return False
        is_about_the_end = cut_at is not None and each.step <= cut_at and _needs_a_last_word(each.kind)
        return is_about_the_end or each.step in spoiled or any(at in spoiled for at, _ in each.marks[:1])

    return [each for each in found if not is_symptom(each)]


def _is_a_cause(detection: Detection) -> bool:
    """A permission that is denied for a garbled path is a symptom too, though it comes from outside."""
    kind = detection.kind
    return kind in (GARBLED_CALLS, BROKEN_TOOL) or (kind.is_ending and detection.is_from_outside)


def _needs_a_last_word(kind: FindingKind) -> bool:
    """Whether it says that the agent stopped too soon or kept quiet, which it had no chance to avoid."""
    return kind.is_ending or kind.name in ("ignored_error", "failed_call", "blocked_source")
