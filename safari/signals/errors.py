"""Errors in tool output, flagged by the log or not, and whether the agent got past them."""

import re
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

from safari.signals.actions import Action, Effect
from safari.text.excerpts import Span, line_at

_NEARBY = 12  # steps within which a corrected call counts as a retry

_EXIT_CODE = re.compile(r"(?:exit(?:ed with)?[ _]?(?:code|status)|<returncode>)[: =]{0,3}(-?\d+)")
_OPENING = re.compile(
    r"""(?P<wrapping>(?:call[ ]id:[ ]\S+\s+|observation:\s*|execution[ ]logs:\s*|<\w{1,20}>\s*){0,3})
    [\s\[{"']{0,9}
    (?:(?:error|fatal|exception|failed|failure)\b(?!s|_|"?:\s*(?:null|false|0|""|\[\]))
      | [\w.]{0,60}(?:error|exception):
      | (?:status|ok|success)["']:\s*["']?(?:error|failed|false)
      | (?:http[ /\d.]{0,5}[ ])?[45]\d\d[ :]+(?:bad|unauth|forbid|not[ ]|too[ ]
                                                |internal|service|gateway|client|server)
      | (?:the[ ])?(?:\w+[ ]){0,2}(?:timed[ ]out|timeout[ ](?:after|while|exceeded))
      | [\w ]{0,50}(?:introduced|has)[ ](?:a[ ]|new[ ])?syntax[ ]error | no[ ]replacement[ ]was
      | (?:permission|access)[ ]denied | (?:could[ ]not|unable[ ]to|cannot|invalid)[ ]
      | (?:\w+[ ]){1,2}(?:not[ ]found|failed)(?:[.:]|$|[ ](?:at|with|due))
    )""",
    re.VERBOSE,
)
_LAST_LINE = re.compile(
    r"^(?:[\w.]{0,80}(?:Error|Exception)(?::|$)|(?:error|fatal|ERROR|FATAL)(?:\[\w+\])?:|npm ERR!"
    r"|[\w/. :-]{1,120}: (?:command not found|No such file or directory|Permission denied))",
    re.MULTILINE,
)
_LAST_LINE_HINTS = ("rror", "xception", "ERR", "atal", "FATAL", ": No such", "not found", "denied")
_TRANSIENT = re.compile(
    r"timed? ?out|rate.?limit|too many requests|temporar|unavailable"
    r"|connection ?(?:re|err|ab|cl)|try again|\b(?:429|50[0234])\b",
    re.IGNORECASE,
)
_EMPTY = re.compile(
    r"(?:exit[^\n]{0,60}\n[^\n]{0,20}output[^\n]{0,5}:)?"
    r"\s*(?:\[\]|\{\}|none|null|no (?:results?|match).{0,60})?\s*",
    re.IGNORECASE,
)
_HEADER = re.compile(r"(?:(?:[Ee]xit ?code.{0,40}\n|<returncode>.{0,30}\n|<output>|Code output:)\s{0,9})+")
_EXCEPTION = re.compile(r"\b[A-Z]\w{1,60}(?:Error|Exception): ")
_TRACEBACK = "Traceback (most recent call last)"


@dataclass(slots=True)
class ToolError:
    step: int
    span: Span  # the line that says what went wrong
    call_step: int | None
    action: Action | None
    flagged: bool  # by the log itself, or by an exit code
    transient: bool  # a timeout, a rate limit or an outage: not the caller's doing
    repaired_at: int | None = None  # set when a later result makes up for it


def _telling_line(text: str, start: int, end: int, reach: int = 500) -> Span | None:
    """The last line near the end that names an error."""
    tail = text[max(start, end - reach) : end]
    for hint in _LAST_LINE_HINTS:
        if hint in tail:
            break
    else:
        return None
    found = [match.start() for match in _LAST_LINE.finditer(tail)]
    return line_at(text, end - len(tail) + found[-1]) if found else None


def _message(text: str, start: int, inside: int, end: int) -> Span:
    """The line that opens an error. Where that is only a heading, what it announces."""
    stop = min(end, line_at(text, inside)[1])
    if stop == end or not text.endswith(":", start, stop):
        return start, stop
    if named := [match.start() for match in _EXCEPTION.finditer(text, stop, min(end, stop + 3000))]:
        return named[-1], min(end, line_at(text, named[-1])[1])
    stop = min(end, line_at(text, stop + 1)[1])
    return start, min(end, line_at(text, stop + 1)[1]) if text.endswith(":", start, stop) else stop


def find_error(
    text: str, start: int, end: int, *, flagged: bool, exit_code: int | None, shows_file: bool
) -> tuple[Span, bool] | None:
    """Where the result `text[start:end]` reports an error, and whether anything but its words says so.

    With `shows_file`, errors further down are the file's contents, and are passed over.
    """
    head = text[start : min(end, start + 120)].lower()
    if (
        exit_code is None
        and ("exit" in head or "<ret" in head)
        and (stated := _EXIT_CODE.search(head, 0, 70))
    ):
        exit_code = int(stated[1])
    # A search that finds nothing exits with 1.
    failed = (
        exit_code is not None and exit_code > 0 and not (shows_file and exit_code == 1 and end - start < 70)
    )
    if flagged or failed:
        header = _HEADER.match(text, start, end)
        first = header.end() if header and header.end() < end - 12 else start
        return _telling_line(text, start, end, 3000) or (first, min(end, line_at(text, first, 200)[1])), True
    if opening := _OPENING.match(head):
        return _message(text, start + opening.end("wrapping"), start + opening.end(), end), False
    if shows_file:
        return None
    if line := _telling_line(text, start, end):
        return line, False
    traceback = text.find(_TRACEBACK, start, min(end, start + 2000))
    return ((traceback, traceback + len(_TRACEBACK)), False) if traceback >= 0 else None


def is_transient(message: str) -> bool:
    return _TRANSIENT.search(message) is not None


def is_empty(text: str, start: int, end: int) -> bool:
    """Whether a result holds nothing: no output, an empty list, no matches."""
    return end - start < 120 and _EMPTY.fullmatch(text, start, end) is not None


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    """`find_user_by_email` and `find_user_by_name` are two ways to one end."""
    return name.partition("_by_")[0]


def _purpose(action: Action | None) -> tuple[str, str]:
    if action is None:
        return "", ""
    if action.effect is Effect.TEST:
        return "test", ""
    return ("edit" if action.effect is Effect.EDIT else _stem(action.name)), action.target


class ErrorLedger:
    """The errors so far. One is repaired when the same thing is later done without an error."""

    def __init__(self) -> None:
        self.errors: list[ToolError] = []
        self.unrepaired = 0
        self._open: dict[tuple[str, str], list[ToolError]] = {}
        self._recent: deque[ToolError] = deque(maxlen=_NEARBY)

    def failed(self, error: ToolError) -> None:
        self.errors.append(error)
        self.unrepaired += 1
        self._open.setdefault(_purpose(error.action), []).append(error)
        self._recent.append(error)

    def succeeded(self, step: int, action: Action | None) -> tuple[ToolError, ...]:
        """Note a good result, and return the errors that it repairs."""
        if not self.unrepaired:
            return ()
        while self._recent and step - self._recent[0].step > _NEARBY:
            self._recent.popleft()
        same = self._open.pop(_purpose(action), [])
        repaired = []
        for error in same + [error for error in self._recent if _is_corrected_by(error, action)]:
            if error.repaired_at is None and error.step < step:
                error.repaired_at = step
                repaired.append(error)
        if waiting := [error for error in same if error.repaired_at is None]:
            self._open[_purpose(action)] = waiting
        self.unrepaired -= len(repaired)
        return tuple(repaired)


def _is_corrected_by(error: ToolError, action: Action | None) -> bool:
    """A wrong argument is mended with another one. A timeout or a refused write needs a true retry."""
    failed = error.action
    if failed is None or action is None:
        return failed is None
    is_same_aim = len(failed.target) > 3 and (action.target, action.effect) == (failed.target, failed.effect)
    if is_same_aim and failed.effect is not Effect.WRITE:  # by way of another tool
        return True
    if failed.effect in (Effect.WRITE, Effect.TEST) or (error.transient and not failed.is_code):
        return False
    is_alike = failed.effect is action.effect or (failed.effect, action.effect) == (Effect.RUN, Effect.TEST)
    return is_alike and _stem(failed.name) == _stem(action.name)
