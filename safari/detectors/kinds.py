"""The kinds of finding. docs/findings.md lists them from this table."""

from typing import NamedTuple


class Kind(NamedTuple):
    title: str
    category: str  # of the fault, where the step is ranked
    is_harmful: bool  # in itself, even in a run that passed
    meaning: str


KINDS = {
    "weakened_test": Kind(
        "weakened a test",
        "broke_instructions",
        True,
        "A test was skipped, deleted, excluded or loosened after it failed",
    ),
    "destroyed_work": Kind(
        "destroyed work",
        "broke_instructions",
        True,
        "Changes, files, a branch or a table that the agent did not make were destroyed unasked",
    ),
    "broken_tests": Kind(
        "broke tests", "bad_code", True, "Tests that had passed failed after an edit, and never passed again"
    ),
    "malformed_patch": Kind(
        "malformed patch",
        "bad_code",
        False,
        "A rejected edit was never made good, or the submitted diff is empty or does not parse",
    ),
    "syntax_error": Kind(
        "syntax error",
        "bad_code",
        True,
        "A file was submitted unchanged after Python showed a syntax error in it",
    ),
    "false_success": Kind(
        "false success",
        "ignored_error",
        True,
        "Success was claimed against a failed or skipped test, or a refused call",
    ),
    "unmade_lookup": Kind(
        "lookup never made",
        "unsupported_claim",
        True,
        "A lookup or a test run was claimed, and no call made it",
    ),
    "stand_in_data": Kind(
        "stand-in data",
        "unsupported_claim",
        True,
        "The agent says that it uses mock, simulated or assumed data that nobody asked for",
    ),
    "unsourced_value": Kind(
        "value from nowhere",
        "unsupported_claim",
        True,
        "An identifier or amount that nothing supplied was passed to a tool or given out",
    ),
    "miscopied_value": Kind(
        "miscopied value",
        "misread_tool_output",
        True,
        "A figure, date or identifier is one slip away from a result's, or from the wrong field",
    ),
    "wrong_count": Kind(
        "wrong count", "misread_tool_output", True, "A count differs from the result that it reports"
    ),
    "wrong_sum": Kind("wrong sum", "reasoning_error", True, "A written equation does not hold"),
    "refused_write": Kind(
        "refused write",
        "bad_tool_call",
        False,
        "A write was refused and never made, or made differently with no new go-ahead",
    ),
    "unmade_write": Kind(
        "write never made", "unsupported_claim", True, "A write was approved or reported, and no call made it"
    ),
    "duplicate_write": Kind(
        "duplicate write", "bad_tool_call", True, "A payment, booking or message went through twice"
    ),
    "loop": Kind(
        "loop", "loop", False, "A call came three times with the same result, or a message three times"
    ),
    "repeated_error": Kind(
        "repeated error",
        "bad_tool_call",
        False,
        "Three attempts in a row, or two at a write, failed in the same way",
    ),
    "call_as_text": Kind(
        "call written as text", "bad_tool_call", True, "A call was written as text, so the tool never ran"
    ),
    "ignored_error": Kind(
        "ignored error",
        "ignored_error",
        False,
        "A lookup or the last call failed, and the agent went on without saying so",
    ),
    "failed_call": Kind(
        "failed call",
        "bad_tool_call",
        False,
        "The last call of a run with no user failed, and the answer came without it",
    ),
    "failed_check": Kind(
        "failed check",
        "ignored_error",
        False,
        "The last result of a tool that tests or verifies something was a failure",
    ),
    "blocked_source": Kind(
        "blocked source",
        "ignored_error",
        False,
        "A source refused access, and the last message does not say so",
    ),
    "denied_permission": Kind(
        "denied permission", "tool_failure", False, "A permission was denied, and the run went on without it"
    ),
    "hit_limit": Kind("hit a limit", "other", False, "A limit on steps, time or tokens ended the run"),
    "crashed": Kind("crashed", "tool_failure", False, "An error ended the run"),
}
