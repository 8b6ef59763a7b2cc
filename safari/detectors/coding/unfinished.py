"""An agent that was left alone with a task, and ended with part of it plainly not done."""

import re
from collections.abc import Iterator

from safari.answers.faults import Category
from safari.answers.party import Party
from safari.detectors.coding.calls import AnsweredCall, spellings
from safari.detectors.coding.edits import file_name
from safari.detectors.coding.plans import TASK_TOOLS, Plan, Plans
from safari.detectors.coding.workspace import AWAITS_THE_USER, Workspace, only_looks
from safari.detectors.detector import Detector, RunSoFar, call_mark, message_of
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.signals.actions import Effect
from safari.signals.harness import is_from_person
from safari.signals.tracker import StepSignals
from safari.text.hints import has_hint
from safari.trajectory import Step

UNFINISHED_PLAN = FindingKind(
    name="unfinished_plan",
    title="unfinished plan",
    category=Category.OTHER,
    is_harmful=False,
    party=None,
    is_ending=True,
    stability="stable",
    meaning="A run with no user present ended with items of its own plan not done",
    rationale="By the agent's own account, the task is not done",
)
MISSING_OUTPUT = FindingKind(
    name="missing_output",
    title="missing output",
    category=Category.BROKE_INSTRUCTIONS,
    is_harmful=False,
    party=None,
    is_ending=True,
    stability="stable",
    meaning="The task says to write a file, and no call makes it or shows it",
    rationale="What was asked for does not exist",
)

_ASKS_FOR_FILE = re.compile(
    r"(?:^[\s\d.)*-]*|[.:,] +|\b(?:and|then|please|must|should|is to) )"
    r"(?:(?:write|save|store|put|output|convert|export|dump|be (?:written|saved|stored))\b"
    r"(?:(?!\. )[^\n]){0,120}?"
    r" (?:to|in|into|as|at|called|named)"
    r"(?: (?:a|the) (?:\w+ ){0,2}?file)?"
    r"|(?:create|write|generate|produce)(?: me)?"
    r"(?: (?:a|an|the)(?: [\w-]+){0,3}? (?:file|script)(?: in| at)?)?)"
    r"(?: called| named)?:? [`'\"]?(?P<path>[\w./~-]*\w\.[a-z]\w{0,7})(?![\w/(*{<]|\.\w)",
    re.IGNORECASE | re.MULTILINE,
)
_OPTIONAL = re.compile(
    r"\b(?:if|unless|optional\w*|e\.g|example|such as|may|can|could|not|never|or)\b|n't", re.I
)
_NOT_THERE = re.compile("command not found|ModuleNotFoundError")
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_STUCK = re.compile(
    r"\b(?:I|we)(?:.m| am| was| were| are)? "
    r"(?:can.?t|cannot|could ?n.?o?t|unable to|encountered an? (?:\w+ )?error)"
    r"|\bhit a blocker|\b[Bb]locked (?:by|on)\b"
)
_ONLY_A_PLAN = re.compile(r"\b(?:a|the|your) (?:\w+ )?(?:plan|to-?do list)\b|plan mode", re.IGNORECASE)
_PLAN_HINTS = (" plan", "plan mode", "do list")
_LONGEST_TASK = 20_000  # characters
_LOOK_AT_THE_CUT = "See what cut the run off during its last call: a time limit, a crash or a call that hung."
_TELL_IT_TO_GO_ON = (
    "Tell the agent that nobody will answer it, so that it must choose for itself and carry on. "
    "If its last message names a real obstacle, remove that."
)


class Unfinished(Detector):
    """In a conversation, stopping to ask is the right thing to do, so only unattended runs are judged."""

    kinds = (UNFINISHED_PLAN, MISSING_OUTPUT)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self.workspace = log.shared(Workspace)
        self.plans = log.shared(Plans)
        self._prompt: Step | None = None  # the last message of a person before the agent began
        self._is_attended = log.run.opens_midway or log.is_session

    def on_request(self, step: Step, signals: StepSignals) -> None:
        if is_from_person(step):
            self._prompt = step
            self._is_attended |= bool(self.log.turns)

    def on_turn(self, step: Step, signals: StepSignals) -> None:
        for call in step.tool_calls:
            self._is_attended |= call.name in AWAITS_THE_USER

    def at_end(self) -> Iterator[Detection]:
        if self._is_attended or not self._prompt or not self.log.turns or not self.workspace.calls:
            return
        last = self.log.turns[-1]
        if any(map(_shows_a_person, self.log.steps[last.index + 1 :])):
            return
        if has_hint(self._prompt.text, _PLAN_HINTS) and _ONLY_A_PLAN.search(self._prompt.text):
            return
        yield from self._open_plan(last)
        yield from self._missing_file(self._prompt, last)

    def _open_plan(self, last: StepSignals) -> Iterator[Detection]:
        closing = self.log.steps[last.index]
        if any(action.effect is Effect.NOTE or action.name in TASK_TOOLS for action in last.actions):
            return  # its last update has no result, and may close every item
        plan = self.plans.of_agent.get(closing.agent, Plan())
        still_open = [item for item in plan.items.values() if item.is_open]
        waiting = [item for item in still_open if item.is_waiting]
        # An agent that went on working, and then closed as usual, may only have left its list behind.
        went_on = any(call.step.index > plan.updated_at and _is_work(call) for call in self.workspace.calls)
        is_stuck = not _is_cut_off(last) and _STUCK.search(message_of(closing, last)[1], 0, 4000)
        if (is_stuck and still_open) or (waiting and (_is_cut_off(last) or not went_on)):
            item = (waiting or still_open)[0]
            summary = "Its own plan still had {open} of {all} items open at the end, such as “{0}”."
            values = {"open": len(still_open), "all": len(plan.items)}
            proof = _mark_of(self.log.steps[item.step], item.text)
            yield self._at_last_turn(UNFINISHED_PLAN, last, summary, proof, values)

    def _missing_file(self, prompt: Step, last: StepSignals) -> Iterator[Detection]:
        if not self.workspace.remembers_all or not any(each.action.is_code for each in self.workspace.calls):
            return
        task = _CODE_BLOCK.sub(lambda block: " " * len(block[0]), prompt.text[:_LONGEST_TASK])
        for asked in _ASKS_FOR_FILE.finditer(task):
            sentence = re.split(r"\. |\n", task[max(0, asked.start() - 200) : asked.end()])[-1]
            if not _OPTIONAL.search(sentence) and not self._may_exist(file_name(asked["path"])):
                summary = "The task asks for {0}, and no call makes that file or shows that it exists."
                yield self._at_last_turn(
                    MISSING_OUTPUT, last, summary, (prompt.index, asked.span("path")), {}
                )
                return

    def _may_exist(self, name: str) -> bool:
        last = self.log.turns[-1]
        if _is_cut_off(last) and name in self.log.steps[last.index].text:
            return True
        for call in self.workspace.calls:
            action = call.action
            if action.effect is Effect.NOTE or action.name in TASK_TOOLS:
                continue
            if not action.is_code and action.effect is Effect.RUN and "prompt" in call.text:
                return True  # a subagent, whose own steps the log may lack
            error = call.result.error
            did_nothing = error and (only_looks(call) or _never_started(call))
            if (name in call.text and not did_nothing) or (name in call.output and not error):
                return True
        return False

    def _at_last_turn(
        self, kind: FindingKind, last: StepSignals, summary: str, proof: Mark, values: dict[str, int]
    ) -> Detection:
        step = self.log.steps[last.index]
        if _is_cut_off(last):
            summary, fix, party = (
                f"The log stops in the middle of the work. {summary}",
                _LOOK_AT_THE_CUT,
                None,
            )
        elif len(message_of(step, last)[1]) < 20 and not last.actions:
            fix, party = "See why the model's last reply says nothing, and retry such replies.", None
        else:
            fix, party = _TELL_IT_TO_GO_ON, Party.AGENT
        return Detection(kind, last.index, summary, fix, (proof, call_mark(step)), values=values, party=party)


def _is_cut_off(last: StepSignals) -> bool:
    """Whether the last turn is a call. A block of code there may be only advice to the reader."""
    return any(action.call and action.effect is not Effect.FINISH for action in last.actions)


def _is_work(call: AnsweredCall) -> bool:
    return call.action.name not in TASK_TOOLS and not only_looks(call)


def _never_started(call: AnsweredCall) -> bool:
    return len(call.commands) == 1 and not call.commands[0].output and bool(_NOT_THERE.search(call.output))


def _shows_a_person(step: Step) -> bool:
    """An interruption, a slash command or a call that was turned down."""
    is_notice = step.role in ("system", "user") and re.search(r"by (?:the )?user|command-", step.text[:80])
    return bool(is_notice) or any(result.is_declined for result in step.results)


def _mark_of(step: Step, text: str) -> Mark:
    for spelling in spellings(text):
        if spelling and (at := step.text.find(spelling, step.calls_start or 0)) >= 0:
            return step.index, (at, at + len(spelling))
    return call_mark(step)
