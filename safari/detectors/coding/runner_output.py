"""What the output of a test runner says: which tests failed, and how many passed."""

import re
from dataclasses import dataclass
from functools import cached_property

from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.coding.shell import Command
from safari.detectors.finding import Mark
from safari.signals.actions import Effect
from safari.text.hints import hinted_matches

_REACH = 20_000  # characters read from the end of the output
COLOUR = re.compile(r"\x1b\[[\d;]*m")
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
# A runner's "2 failed", and not a log's "Task 2 failed: timeout".
_SOME_FAILED = (
    r"(?:(?<![a-z] )|(?<=Tests )|(?<=Files )|(?<=with ))\b[1-9]\d* (?:failed|failing|failures?)\b(?!: \S)"
)
_FAILURE = re.compile(
    _SOME_FAILED + r"|^FAILED\b|^FAIL\b|^--- FAIL|test result: FAILED"
    r"|\b(?:Failures|Errors|Failed): +[1-9]|\b[1-9]\d* errors? +in +\d|^# fail [1-9]|^ *[1-9]\d* fail *$",
    re.MULTILINE,
)
_FAILURE_HINTS = ("fail", "Fail", "FAIL", " error", "Errors:")
_PASSED = re.compile(
    r"\b(\d+) (?:passed|passing|pass *$|examples?, 0 failures)|^Ran (\d+) tests? in .*\s+OK\s*$", re.M
)
_PASSED_HINTS = (" pass", ", 0 failures", "Ran ")
_PASSED_UNCOUNTED = re.compile(
    r"^(?:OK(?: \(|\s*$)|ok\s+\S+\s+\(?[\dc]|PASS\b| *0 fail *$|# fail 0)"
    r"|[Aa]ll (?:\w+ )?tests passed|100% tests passed",
    re.MULTILINE,
)
_PASSED_UNCOUNTED_HINTS = ("OK", "ok", "PASS", "0 fail", "fail 0", "tests passed")
_COUNTED_FAILURE = re.compile(_SOME_FAILED + r"|^ *[1-9]\d* fail *$|test result: FAILED|^FAILED \(", re.M)
_COUNTED_FAILURE_HINTS = (" fail", "FAILED")
_NO_RUNNER = re.compile(r"command not found|No module named '?pytest|unrecognized subcommand|Missing script")
_LEFT_OUT = re.compile(
    r"\b[1-9]\d* (?:skipped|deselected|xfailed|ignored|pending)|[Ss]kipped[=:] ?[1-9]|--- SKIP"
)
_RUNNER = re.compile(
    r"(?:^|[ /])(?:pytest|py\.test|unittest|tox|jest|vitest|mocha|rspec|ctest|phpunit|nextest|bin/test"
    r"|run_?tests?(?:\.\w+)?|make (?:test|check)|node --test"
    r"|(?:go|cargo|npm|yarn|pnpm|bun|deno|mvn|gradlew?|dotnet|manage\.py|rake|rails|mix|swift|run)"
    r"(?: -\S+| clean)* (?:test|spec)(?::\S+)?)(?: |$)"
    r"|^(?:(?:python[\d.]*|node|bash|sh|ruby) (?:\S*/)?)?"
    r"(?:\w*_)?tests?(?:[_-][\w-]*)?\.(?:py|sh|[cm]?js|rb)(?: |$)"
)
_RUNNER_HINT = re.compile(r"test|jest|mocha|spec|tox|phpunit|make check")
# These take a runner's name as an argument, and do not run it.
_NO_RUNNERS = re.compile(
    "cat|ls|grep|rg|find|head|tail|sed|echo|printf|git|which|cd|rm|cp|mv|mkdir|chmod|touch"
)
_NO_RUN = frozenset({"install", "uninstall", "add", "show", "--version", "--help", "--collect-only"})


def is_test_command(command: Command) -> bool:
    if _NO_RUNNERS.fullmatch(command.program) or not _NO_RUN.isdisjoint(command.arguments):
        return False
    words = [word for word in (command.program, *command.arguments[:8]) if " " not in word]
    return _RUNNER.search(" ".join(words)) is not None


def runs_tests(call: AnsweredCall) -> bool:
    """It knows more runners, and more places in a script, than the signals count as a test."""
    if not call.script:
        return call.action.effect is Effect.TEST
    if not _RUNNER_HINT.search(call.script) or (call.result.error and call.was_refused):
        return False
    return any(map(is_test_command, call.commands))


def reports_tests(call: AnsweredCall) -> bool:
    """Whether a runner's count is in the output of something else: a commit's hook, or a job left running."""
    is_command = bool(call.script) or call.action.name in ("write_stdin", "BashOutput")
    return is_command and call.action.effect is Effect.RUN and bool(SuiteRun(call).passed_counts)


@dataclass
class SuiteRun:
    """One run of tests. Its output is read only when a detector needs it."""

    call: AnsweredCall

    @cached_property
    def text(self) -> str:
        result = self.call.result
        text = result.step.text[max(result.start, result.end - _REACH) : result.end]
        return COLOUR.sub(lambda code: " " * len(code[0]), text)  # of equal length, so that offsets hold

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
        tail_start = max(0, len(self.text) - 1500)
        return self._last_match(_FAILURE, _FAILURE_HINTS, tail_start)

    def _last_match(self, pattern: re.Pattern[str], hints: tuple[str, ...], start: int = 0) -> Mark | None:
        found = list(hinted_matches(pattern, hints, self.text, start))
        return self.mark(found[-1].start()) if found else None

    @property
    def passes_after_all(self) -> bool:
        """Whether its `failure` is only a line that a test logged, or the first of two runs in one script."""
        if not self.failure or not self.passed_counts or self.passed_counts[-1][1] <= self.failure:
            return False
        runs = [each.source for each in self.call.commands if is_test_command(each)]
        is_flagged = self.call.result.error is not None and self.call.result.error.flagged
        return not is_flagged and (len(set(runs)) < len(runs) or not _COUNTED_FAILURE.search(self.text))

    @cached_property
    def ending(self) -> tuple[bool | None, Mark]:
        """Whether the tests passed, and the line that says so. None where the output does not tell."""
        if self.failure:
            return False, self.failure
        if counted_failure := self._last_match(_COUNTED_FAILURE, _COUNTED_FAILURE_HINTS):
            return False, counted_failure
        if passes := [mark for count, mark in self.passed_counts if count]:
            return True, passes[-1]
        if uncounted_pass := self._last_match(_PASSED_UNCOUNTED, _PASSED_UNCOUNTED_HINTS):
            return True, uncounted_pass
        if no_runner := _NO_RUNNER.search(self.text):
            return None, self.mark(no_runner.start())
        if error := self.call.result.error:
            commands = self.call.commands
            is_runners_code = error.flagged and (not commands or is_test_command(commands[-1]))
            if is_runners_code or "Error" in self.call.result.step.text[slice(*error.span)]:
                return False, (error.step, error.span)
        return None, self.mark(max(0, len(self.text.rstrip().removesuffix("</output>").rstrip()) - 1))

    def failure_in(self, name: str) -> Mark | None:
        """A line that names this file as the place of a failure."""
        place = rf"(?:FAIL|ERROR|rspec |panicked at|File \").*\b{re.escape(name)}|\b{re.escape(name)}:\d"
        found = re.search(place, self.text) if name in self.text else None
        return self.mark(found.start()) if found else None

    @property
    def passed_counts(self) -> list[tuple[int, Mark]]:
        matches = hinted_matches(_PASSED, _PASSED_HINTS, self.text)
        return [(int((match[1] or match[2])[:9]), self.mark(match.start())) for match in matches]

    @property
    def left_out(self) -> Mark | None:
        found = _LEFT_OUT.search(self.text)
        return self.mark(found.start()) if found else None


def took_effect(call: AnsweredCall) -> bool:
    """In `sed -i … && pytest`, an error may be the tests', and then the edit was made."""
    if call.result.error is None:
        return not call.was_refused
    return len(call.commands) > 1 and SuiteRun(call).failure is not None
