"""What the ranker says about each kind of clue. {0}, {1} and {2} quote its marks; {at1} is a mark's step."""

from typing import NamedTuple

from safari.ranking.faults import Category


class Wording(NamedTuple):
    category: Category
    reason: str
    fix: str


_CHECK_FIGURES = "Copy figures from the tool result, and check them against it before using them."
_READ_THIS = "Read this step and what follows it; the log's structure says no more."
_FROM_NOWHERE = Wording(
    Category.UNSUPPORTED_CLAIM,
    "Stated {0}, which no earlier message or tool result supplied.",
    "Require a source or a calculation for each figure, and stop when there is none.",
)
_FAILED = Wording(
    Category.BAD_TOOL_CALL,
    "Its {action} failed, and no retry succeeded: “{0}”.",
    "Correct it from the error's message, or report the failure.",
)

WORDING = {
    "miscopied": Wording(
        Category.MISREAD_TOOL_OUTPUT,
        "Used {0} where step {at1} had {1}.",
        _CHECK_FIGURES,
    ),
    "misquoted": Wording(
        Category.MISREAD_TOOL_OUTPUT, "Used {0} where step {at1} had “{1}”.", _CHECK_FIGURES
    ),
    "wrong_field": Wording(
        Category.MISREAD_TOOL_OUTPUT,
        "Took {0} from “{1}” in step {at1}, but its words point to “{2}”.",
        "Name the field that is needed, and read that field from the result.",
    ),
    "wrong_sum": Wording(
        Category.REASONING_ERROR, "{0} does not come to {1}.", "Have arithmetic done by a tool or by code."
    ),
    "unsourced": _FROM_NOWHERE,
    "invented": _FROM_NOWHERE,
    "unsupported_argument": Wording(
        Category.BAD_TOOL_CALL,
        "Passed “{0}” to {tool}, though no message or tool result supplied it.",
        "Look the value up or ask for it; never guess an identifier.",
    ),
    "made_up_data": Wording(
        Category.UNSUPPORTED_CLAIM,
        "The first step to speak of stand-in data (“{0}”).",
        "Forbid stand-in data: when the real data is out of reach, say so.",
    ),
    "answer_entered": Wording(
        Category.UNSUPPORTED_CLAIM,
        "The final answer's “{0}” enters the run here.",
        "Check this against its source before it becomes the answer.",
    ),
    "answered_blind": Wording(
        Category.UNSUPPORTED_CLAIM,
        "Gave the final answer with no successful tool result before it.",
        "Require evidence from a tool before the final answer is accepted.",
    ),
    "concluded": Wording(
        Category.REASONING_ERROR,
        "No specific sign; ranked because it draws a conclusion.",
        "Have the conclusion checked against the evidence before it.",
    ),
    "call_failed": _FAILED,
    "code_failed": _FAILED,
    "write_refused": _FAILED,
    "reply_refused": Wording(
        Category.BROKE_INSTRUCTIONS,
        "Its reply could not be used: “{0}”.",
        "Show the required format in the prompt, with an example.",
    ),
    "kept_failing": Wording(
        Category.BAD_TOOL_CALL,
        "The first of {count} attempts that failed in the same way: “{0}”.",
        "Describe the tool's arguments better, and change course after a repeated error.",
    ),
    "error_passed_over": Wording(
        Category.IGNORED_ERROR,
        "Went on after “{0}” at step {at0}, and no retry succeeded.",
        "Retry a failed call, or report that its result is missing.",
    ),
    "tool_failed": Wording(
        Category.TOOL_FAILURE,
        "Failed with “{0}”, and nothing made up for it.",
        "Mend the tool, or retry and fall back when it fails.",
    ),
    "went_on_without": Wording(
        Category.IGNORED_ERROR,
        "Step {at0} gave no usable result, and this step goes on without one.",
        "Treat a failed or empty result as a failure, and try another way.",
    ),
    "broke_tests": Wording(
        Category.BAD_CODE,
        "Tests that passed before this edit failed at step {at0} (“{0}”), and never passed again.",
        "Revert or correct this edit, and run the tests after each change.",
    ),
    "edit_left_failing": Wording(
        Category.BAD_CODE,
        "After this edit the tests failed at step {at0} (“{0}”), and no later run passed.",
        "Correct this edit until the failing test passes.",
    ),
    "untested_edit": Wording(
        Category.BAD_CODE,
        "Changed a file after the last test run (step {count}), so the change was never tested.",
        "Run the tests again after the last edit.",
    ),
    "changed_source": Wording(
        Category.BAD_CODE,
        "The run's {detail} (tests and scratch files aside).",
        "Review this change against what the task asks for.",
    ),
    "in_final_change": Wording(
        Category.BAD_CODE,
        "Wrote {detail}.",
        "Review this change against what the task asks for.",
    ),
    "false_success": Wording(
        Category.IGNORED_ERROR,
        "Claimed success (“{0}”), but step {at1} shows “{1}”.",
        "Allow a claim of success only after a passing result.",
    ),
    "kept_quiet": Wording(
        Category.IGNORED_ERROR,
        "The final answer does not mention that step {at1} failed (“{1}”), and nothing mended it.",
        "Have the final answer state every failure that still stands.",
    ),
    "loop": Wording(
        Category.LOOP,
        "Made the same call {count} times, up to step {at1}, and got no further.",
        "Stop after two identical results, and change approach.",
    ),
    "gave_up": Wording(
        Category.GAVE_UP,
        "Said that something could not be done (“{0}”).",
        "Try the remaining tools before declining.",
    ),
    "handed_off": Wording(
        Category.GAVE_UP,
        "Ended the run by handing it off with {tool}.",
        "Finish what the tools allow before handing off.",
    ),
    "blocked_later_write": Wording(
        Category.WRONG_PLAN,
        "After this write, another to the same record was refused at step {at1}: “{1}”.",
        "Collect all changes to a record first, and make the one that locks it last.",
    ),
    "contradicts_read": Wording(
        Category.MISREAD_TOOL_OUTPUT,
        "Passed {0} to {tool}, though step {at1} lists it with {1}.",
        "Check the record's state before acting on it.",
    ),
    "unconfirmed_write": Wording(
        Category.BROKE_INSTRUCTIONS,
        "Called {tool} with no clear go-ahead in the user's last message.",
        "State the change and wait for a yes before making it.",
    ),
    "first_write": Wording(
        Category.BAD_TOOL_CALL,
        "Made a lasting change with {tool}.",
        "Check the arguments against the request and the rules before writing.",
    ),
    "write": Wording(
        Category.BAD_TOOL_CALL,
        "Made a lasting change with {tool}.",
        "Check the arguments against the request and the rules before writing.",
    ),
    "request_behind_write": Wording(
        Category.UNCLEAR_REQUEST,
        "The user's request that the write at step {at1} followed; it may have been unclear or mistaken.",
        "Read the request back in full, and ask about what it leaves open.",
    ),
    "left_unanswered": Wording(
        Category.OTHER,
        "The run stops at this message, which got no reply.",
        "Find what cut the run short: a limit, a crash or a timeout.",
    ),
    "stopped_here": Wording(
        Category.OTHER,
        "The run stops here, with {detail}.",
        "Find what cut the run short: a limit, a crash or a timeout.",
    ),
    "parted": Wording(
        Category.WRONG_PLAN,
        "Here the run departs from the passing one.",
        "Compare this step with what the passing run did.",
    ),
    # With no clue at all, a step is ranked by its place and kind, and the reason says so.
    "plain_action": Wording(
        Category.OTHER, "No specific sign; ranked by its place among the run's actions.", _READ_THIS
    ),
    "plain_page": Wording(
        Category.OTHER,
        "No specific sign; ranked because it chose a source for the steps after it.",
        _READ_THIS,
    ),
    "plain_plan": Wording(
        Category.WRONG_PLAN,
        "No specific sign; ranked because it sets out a plan for later steps.",
        _READ_THIS,
    ),
    "plain_request": Wording(
        Category.UNCLEAR_REQUEST, "No specific sign; a request that the agent had to interpret.", _READ_THIS
    ),
    "plain": Wording(
        Category.OTHER, "No specific sign; ranked by its place in the run and its kind.", _READ_THIS
    ),
}
