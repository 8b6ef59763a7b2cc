"""Which errors are failures at all, and which are the same failure again."""

import re

from safari.detectors.detector import CallResult
from safari.signals.actions import Effect
from safari.text.words import STOP_WORDS, word_set

_DIGITS = re.compile(r"\d+")
_STATUS = re.compile(r"(?:HTTP|[Ss]tatus(?: code)?)\W{1,3}([45]\d\d)\b")
_PENDING = re.compile(r"\bsleep \d|\bpending\b")
_COMPARED = 4000  # characters of a program's output
_EXCEPTION = re.compile(r"^\w+(?:Error|Exception): .{10}")
_BROKE = re.compile(r"\w(?:Error|Exception)\b|Traceback|command not found|timed out|[Cc]onnection|ERROR:")
_ASKS_FOR_HELP = re.compile(r" --(?:help|version)\b")
_CANCELLED = re.compile(r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call)")
# An exit code of 1, in any client's wrapping, and nothing else.
_BARE_EXIT = re.compile(
    r"(?:\s*(?:Error:?|(?:Command |Process )?[Ee]xit(?:ed with)? [Cc]ode:? 1"
    r"|<returncode>1</returncode>|</?output>"
    r"|Output:|\((?:no output|empty|none)\)"
    r"|(?:Chunk ID|Wall time|Original token count|Process Group PGID):.*+))*+\s*"
)


def is_no_failure(result: CallResult) -> bool:
    """A search that exits with 1, or `--help`, has given its answer. A cancelled call never ran."""
    head = result.head(300)
    call = result.action.call if result.action else None
    if _CANCELLED.match(head) or (call and _ASKS_FOR_HELP.search(str(call.arguments)[:200])):
        return True
    return is_bare_exit(result) and result.action is not None and result.action.effect is Effect.READ


def is_still_waiting(result: CallResult) -> bool:
    """A command that sleeps and then checks, or that says "pending", fails until the thing is ready."""
    call = result.action.call if result.action and result.action.is_code else None
    return call is not None and _PENDING.search(f"{str(call.arguments)[:40]} {result.head(80)}") is not None


def fails_alike(first: CallResult, later: CallResult) -> bool:
    """A program may print one banner around different errors, so all of its output is compared."""
    if reason_of(first) != reason_of(later) or _status(first) != _status(later):
        return False
    if not (first.action and later.action and first.action.is_code) or first.action.effect is Effect.EDIT:
        return True
    if first.action.effect is Effect.READ and first.action.target != later.action.target:
        return False  # to look for three files is no retry
    if first.action.signature == later.action.signature and first.head(_COMPARED) == later.head(_COMPARED):
        return True
    if is_bare_exit(first):
        return False
    is_exception = _EXCEPTION.search(reason_of(first)) is not None
    return is_exception or _DIGITS.sub("", first.head(_COMPARED)) == _DIGITS.sub("", later.head(_COMPARED))


def _status(result: CallResult) -> list[str]:
    return _STATUS.findall(result.head(200))


def reason_of(result: CallResult) -> str:
    return _DIGITS.sub("", result.step.text[slice(*result.error.span)]) if result.error else ""


def is_retold(result: CallResult, message: str) -> bool:
    """Whether the message takes up a word of the error that the call itself did not have."""
    call = str(result.action.call.arguments) if result.action and result.action.call else ""
    own_words = word_set(reason_of(result)) - word_set(call) - STOP_WORDS
    return any(len(word) > 4 for word in own_words & word_set(message))


def is_breakdown(result: CallResult) -> bool:
    """Whether a program could not do its work, as against doing it and disliking what it found."""
    return _BROKE.search(reason_of(result)) is not None


def is_bare_exit(result: CallResult) -> bool:
    return _BARE_EXIT.fullmatch(result.head(300)) is not None
