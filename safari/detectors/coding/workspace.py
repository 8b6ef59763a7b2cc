"""Whose a file, a test or a table is, and what the person asked for. Looked up only when it is needed."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from safari.detectors.coding.calls import AnsweredCall, script_of, spellings
from safari.detectors.coding.edits import file_name
from safari.detectors.coding.shell import git_command
from safari.detectors.coding.weakening import Weakening
from safari.detectors.detector import CallResult, Listener, RunSoFar
from safari.detectors.finding import Detection, Mark
from safari.detectors.phrases import is_foreign
from safari.signals.actions import Effect, agrees
from safari.trajectory import Step

AWAITS_THE_USER = ("ExitPlanMode", "AskUserQuestion", "request_user_input", "ask_user")
_REMEMBERED_CALLS = 1000
_READING_PROGRAMS = (
    "cat ls grep egrep rg find head tail nl sed awk wc pwd tree echo diff stat cd sort du test"
)
_HARMLESS = frozenset(f"{_READING_PROGRAMS} true rm git sleep which".split())
_SENTENCE_END = re.compile(r"[.!?;]\s|\n|, but ")
_FORBIDDING = re.compile(r"\b(?:never|not|no|without|avoid|dont|why|who)\b|n['’]t", re.IGNORECASE)


def mentions(text: str, name: str) -> int:
    """Where `name` first stands in the text, and not as a part of a longer word; or -1."""
    at = text.find(name) if name else -1
    while at >= 0:
        before, after = text[max(0, at - 1) : at], text[at + len(name) : at + len(name) + 1]
        starts_line = text[max(0, at - 2) : at] == "\\n"
        if (starts_line or not (before.isalnum() or before == "_")) and not (after.isalnum() or after == "_"):
            break
        at = text.find(name, at + 1)
    return at


def answered_call(result: CallResult, steps: list[Step]) -> AnsweredCall | None:
    action = result.action
    if action is None or result.call_step is None or not 0 <= result.call_step < len(steps):
        return None
    step = steps[result.call_step]
    return AnsweredCall(step, action, result, script_of(action, step) if action.is_code else "")


def runs_a_program(call: AnsweredCall) -> bool:
    """Whether it runs something whose effects the log does not spell out, such as a script or a formatter."""
    if not call.script:
        return call.action.effect is Effect.RUN
    return not call.commands or any(
        each.program not in _HARMLESS
        or "-exec" in each.arguments
        or (each.program == "sed" and each.has_flag("i") and any(c in each.arguments[-1] for c in "*$"))
        or (
            (git := git_command(each)) and git.program in ("clone", "apply", "merge", "rebase", "cherry-pick")
        )
        for each in call.commands
    )


def only_looks(call: AnsweredCall) -> bool:
    if call.action.effect not in (Effect.READ, Effect.TEST, Effect.NOTE):
        return False
    return not any(
        (each.output and each.output != "/dev/null")
        or each.program in ("tee", "cp", "mv", "mkdir", "touch")
        or (each.program == "sed" and each.has_flag("i"))
        or each.stdin
        for each in call.commands
    )


def _listing_of(call: AnsweredCall, path: str) -> Mark | None:
    if call.script:
        lists = any(each.program in ("ls", "find", "tree", "du") for each in call.commands)
    else:
        lists = re.search("ls|list|glob", call.action.name.lower()) is not None
    if not lists:
        return None
    for word in re.finditer(r"\S+", call.result.head(50_000)):
        listed = word[0].removeprefix("./").rstrip("/")
        is_in_listed_folder = path.endswith(f"/{listed}") and (
            path[0] in "/~" or path.split("/")[-2] in call.text
        )
        if listed == path or listed.startswith(f"{path}/") or is_in_listed_folder:
            return call.output_mark(word.start())
    only = call.commands[0] if len(call.commands) == 1 else None
    is_opened = only and only.program == "ls" and path in [each.rstrip("/") for each in only.operands]
    return call.mark(path) if is_opened and call.output.strip() else None


@dataclass(slots=True)
class WeakenedTest:
    file: str
    change: Weakening
    detection: Detection


class Workspace(Listener):
    """What the coding detectors share: `log.shared(Workspace)`."""

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self.calls: deque[AnsweredCall] = deque(maxlen=_REMEMBERED_CALLS)  # without the current one
        self.edited: set[str] = set()  # the paths that calls have written to, since the start
        self.weakened: dict[tuple[str, str], WeakenedTest] = {}  # by file and test, until they are restored
        self._owners: dict[str, bool] = {}
        self._current: AnsweredCall | None = None

    def call_of(self, result: CallResult) -> AnsweredCall | None:
        """The call that a result answers. Every detector gets the same object, so it is parsed only once."""
        if not (self._current and self._current.result is result):
            self._current = answered_call(result, self.log.steps)
        return self._current

    def on_result(self, result: CallResult) -> None:
        if call := self.call_of(result):
            self.calls.append(call)
            if call.action.effect is Effect.EDIT:
                self.edited.add(call.action.target)

    @property
    def remembers_all(self) -> bool:
        return len(self.calls) < _REMEMBERED_CALLS and not self.log.run.opens_midway

    def is_agents(self, name: str) -> bool:
        """Whether the agent wrote this name or line before any tool had shown it."""
        if name not in self._owners:
            owner = self._wrote_first(name)
            if owner is None and self.remembers_all:
                return False
            self._owners[name] = owner is not False  # in doubt, it may come from a forgotten call
        return self._owners[name]

    def _wrote_first(self, name: str) -> bool | None:
        escaped = spellings(name)[1]
        for call in self.calls:
            text, result = call.script or call.text, call.result
            if (name in text or escaped in text) and max(mentions(text, name), mentions(text, escaped)) >= 0:
                if only_looks(call):
                    return False
                # To change a part of a file, or to replace a line, shows that it was there.
                was_there = (name in x.old or (x.old and file_name(x.path) == name) for x in call.edits)
                if not call.was_refused:
                    return not any(was_there)
            elif (
                result.step.text.find(name, result.start, result.end) >= 0
                and mentions(call.output, name) >= 0
            ):
                return False
        return None

    def was_there(self, path: str) -> Mark | None:
        """Where a listing shows a file or folder before anything that the agent did could have made it."""
        name, shown = file_name(path), None
        for call in self.calls if self.remembers_all else ():
            is_named = mentions(call.text, name) >= 0
            if only_looks(call):
                if shown is None and call.action.effect is Effect.READ and call.succeeded:
                    shown = _listing_of(call, path.removeprefix("./").rstrip("/"))
            elif is_named or (shown is None and runs_a_program(call)):
                return None
        return shown

    def requests(self) -> Iterator[str]:
        """What the person said at the start and lately, with any proposal that they agreed to."""
        steps, requests = self.log.steps, self.log.requests
        yield self.log.run.task[:20_000]
        for index in {*requests[:2], self.log.request_start or -1, *requests[-8:]}:
            if 0 <= index < len(steps):
                yield steps[index].prose[:20_000]
                if index and steps[index - 1].role == "assistant" and agrees(steps[index].text):
                    yield steps[index - 1].prose[-2000:]
        for call in self.calls:
            if call.action.name in AWAITS_THE_USER and call.succeeded:
                yield f"{call.text}\n{call.output}"[:20_000].replace("\\n", "\n")

    def was_asked(self, verb: re.Pattern[str], *objects: str) -> bool:
        """Whether a sentence of a request has the verb, not negated, and one of any objects given.

        A request in another language may ask for anything.
        """
        for request in self.requests():
            if is_foreign(request):
                return True
            for sentence in _SENTENCE_END.split(request) if verb.search(request) else ():
                found = verb.search(sentence)
                if found and not _FORBIDDING.search(sentence[max(0, found.start() - 40) : found.start()]):
                    lowered = sentence.lower()
                    if not objects or any(each.lower() in lowered for each in objects if each):
                        return True
        return False
