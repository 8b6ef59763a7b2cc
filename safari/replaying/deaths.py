"""Telling a command that died of an error from one that ran to its end and reported a failure."""

import re
import signal

from safari.readers.formats.recording import Contents
from safari.text.excerpts import one_line

_END_OF_OUTPUT = 8000  # characters
_UNCAUGHT = re.compile(
    r"^Traceback \(most recent call last\):\n(?:(?: .*)?\n)+(\S.*)"  # Python
    r"|^  File \".*\", line \d+\n(?: .*\n)+(\w*(?:Syntax|Indentation|Tab)Error.*)"
    r"|^(\S+: (?:No module named|can't open file) .*)"
    r"|^((?:Uncaught )?\w*Error\b.*)\n(?:.*\n){0,10}? +at .*:\d+"  # JavaScript
    r"|^(panic: .*|thread '.*' panicked at .*|Exception in thread .*)",  # Go, Rust and Java
    re.MULTILINE,
)
# These come of the code or its installation, whatever the model replied.
_BROKEN_CODE = re.compile(
    r"(?:Import|Syntax|Indentation|Name)Error|No module named|Cannot find module|^killed"
)


def uncaught_error(exit_code: int, printed: str) -> str | None:
    """The error that a command died of. A failed assertion is a verdict, and no death."""
    if exit_code - 128 in signal.valid_signals():
        return f"killed by signal {exit_code - 128}"
    found = list(_UNCAUGHT.finditer(printed[-_END_OF_OUTPUT:].replace("\r", ""))) if exit_code else []
    error = next(filter(None, found[-1].groups())) if found else None
    return None if error is None or "Assertion" in error else one_line(error, 300)


def new_death_of_agent(exit_code: int, printed: str, log: Contents, *, was_cut_short: bool) -> str | None:
    """How the agent died, unless the logged run ended in the same way.

    `was_cut_short` says that it left a reply's calls unanswered, and that the logged run did not.
    """
    error, end = uncaught_error(exit_code, printed), log.end
    if error and log.version > 1 and end:
        return None if _kind(error) == _kind(end.error) else error
    is_other_code = bool(
        end and exit_code and exit_code != end.exit_code and (end.exit_code or log.was_checked)
    )
    if error and (was_cut_short or is_other_code or _BROKEN_CODE.search(error)):  # the log names no error
        return error
    return _exit(exit_code, printed) if is_other_code else None


def new_death_of_check(exit_code: int, printed: str, log: Contents) -> str | None:
    """How the check died, unless it did so for the logged run too."""
    error, end = uncaught_error(exit_code, printed), log.end
    if not end or end.check_exit_code is None:
        return error if error and _BROKEN_CODE.search(error) else None
    if exit_code not in (0, 1, end.check_exit_code) and end.check_exit_code:
        return error or _exit(exit_code, printed)
    is_test_report = re.search(r"^(?:Ran \d+ tests?|.*\b\d+ (?:failed|failing))", printed, re.MULTILINE)
    logged = uncaught_error(end.check_exit_code, end.check_output or "")
    return None if is_test_report or _kind(error) == _kind(logged) else error


def last_words(printed: str) -> str:
    lines = printed.strip().splitlines()
    return f", after printing: {one_line(lines[-1], 300)}" if lines else ""


def _exit(exit_code: int, printed: str) -> str:
    return f"exit code {exit_code}{last_words(printed)}"


def _kind(error: str | None) -> str | None:
    """Such as KeyError."""
    return error and error.partition(":")[0]
