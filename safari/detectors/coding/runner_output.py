"""What the output of a test runner says: which tests failed, and how many passed."""

import re
from dataclasses import dataclass
from functools import cached_property

from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.finding import Mark
from safari.signals.actions import Effect

_REACH = 20_000  # characters read from the end of the output
_FAILED_TEST = re.compile(
    r"""^[ \t]*(?:
        FAILED[ ]\S+::(\w+) | \S+::(\w+)(?:\[.*\])?[ ]FAILED                # pytest
      | _{3,}[ ](?:\S+[.:])?(test\w*)(?:\[.*\])?[ ]_{3,}
      | (?:FAIL|ERROR):[ ](test\w*)                                         # unittest
      | ---[ ]FAIL:[ ](\w+)                                                 # go
      | test[ ](?:\S+::)?(\w+)[ ]\.\.\.[ ]FAILED | ----[ ](?:\S+::)?(\w+)[ ]stdout  # cargo
      | (?:[●✕×✗✖]|FAIL[ ].*>|not[ ]ok[ ]\d+[ ]-)[ ](?:.*[›>][ ])?(.+?)
        (?:[ ]\(?[\d.]+[ ]?ms\)?)?\r?$  # jest
      | \[ERROR\][ ]+(?:[\w.]+\.)?(\w+)(?::\d|\([\w.]*\)[ ]|[ ]+(?:--[ ])?Time[ ]el)  # maven
      | \S+[ ]>[ ](\w+)(?:\(\))?[ ]FAILED                                   # gradle
      | rspec[ ]\S+[ ]\#[ ](.+) | \w+\#(test_\w+)                           # rspec, minitest
      | \d+\)[ ](?!Failure|Error)(?:.*\n[ ]{5,}(?=.*:$))?(.+?):?$           # mocha
    )""",
    re.MULTILINE | re.VERBOSE,
)
_FAILURE = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?)\b|^FAILED\b|^FAIL\b|^--- FAIL|test result: FAILED"
    r"|\b(?:Failures|Errors|Failed): +[1-9]|\b[1-9]\d* errors? in \d|^# fail [1-9]",
    re.MULTILINE,
)
_PASSED = re.compile(
    r"\b(\d+) (?:passed|passing|examples?, 0 failures)\b|^Ran (\d+) tests? in .*\s+OK\s*$", re.M
)
_LEFT_OUT = re.compile(
    r"\b[1-9]\d* (?:skipped|deselected|xfailed|ignored|pending)|[Ss]kipped[=:] ?[1-9]|--- SKIP"
)
_RUNNER = re.compile(
    r"(?:mocha|rake|rails|bun|deno|nextest|node --)[ ]?(?:test|spec|run)?\b|\b(?:pytest|jest)\b"
)
_RUNNER_HINT = re.compile(r"pytest|unittest|jest|mocha|rake| (?:--)?test\b|nextest")


def runs_tests(call: AnsweredCall) -> bool:
    """It knows more runners, and more places in a script, than the signals count as a test."""
    if call.action.effect is Effect.TEST:
        return True
    script, result = call.script, call.result
    if not ("test" in script or "jest" in script or "mocha" in script or "rake" in script):
        return False
    tail = result.step.text[max(result.start, result.end - 300) : result.end]
    if not ("pass" in tail or "ail" in tail or "FAIL" in tail or "\nOK" in tail or "ok " in tail):
        return False
    return _RUNNER_HINT.search(call.script) is not None and any(
        _RUNNER.match(f"{each.program} {' '.join(each.arguments[:1])}")
        or (each.program in ("go", "cargo", "npm", "mvn", "gradlew", "yarn") and "test" in each.arguments)
        or (each.program.startswith("python") and not {"pytest", "unittest"}.isdisjoint(each.arguments[:2]))
        for each in call.commands
    )


@dataclass
class SuiteRun:
    """One run of tests. Its output is read only when a detector needs it."""

    call: AnsweredCall

    @cached_property
    def text(self) -> str:
        result = self.call.result
        return result.step.text[max(result.start, result.end - _REACH) : result.end]

    def mark(self, at: int) -> Mark:
        result = self.call.result
        return self.call.output_mark(result.end - result.start - len(self.text) + at)

    @cached_property
    def failed_tests(self) -> dict[str, Mark]:
        return {
            match[match.lastindex or 0].strip(): self.mark(match.start(match.lastindex or 0))
            for match in _FAILED_TEST.finditer(self.text)
        }

    @cached_property
    def failure(self) -> Mark | None:
        """The last line that counts or names failures."""
        found = [match.start() for match in _FAILURE.finditer(self.text, max(0, len(self.text) - 1500))]
        return self.mark(found[-1]) if found else None

    def failure_in(self, name: str) -> Mark | None:
        """A line that names this file as the place of a failure."""
        place = rf"(?:FAIL|ERROR|rspec |panicked at|File \").*\b{re.escape(name)}|\b{re.escape(name)}:\d"
        found = re.search(place, self.text) if name in self.text else None
        return self.mark(found.start()) if found else None

    @property
    def passed_counts(self) -> list[tuple[int, Mark]]:
        return [(int((m[1] or m[2])[:9]), self.mark(m.start())) for m in _PASSED.finditer(self.text)]

    @property
    def left_out(self) -> Mark | None:
        found = _LEFT_OUT.search(self.text)
        return self.mark(found.start()) if found else None


def took_effect(call: AnsweredCall) -> bool:
    """In `sed -i … && pytest`, an error may be the tests', and then the edit was made."""
    if call.result.error is None:
        return not call.was_refused
    return len(call.commands) > 1 and SuiteRun(call).failure is not None
