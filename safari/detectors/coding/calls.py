"""An answered call: what it ran, what it changed, and whether it took effect."""

import re
import shlex
from functools import cached_property

from safari.detectors.coding.edits import Edit, edits_of_command, edits_of_tool
from safari.detectors.coding.shell import Command, commands_in
from safari.detectors.detector import CallResult, call_mark
from safari.detectors.finding import Mark
from safari.signals.actions import Action, Effect
from safari.signals.voices import own_end
from safari.text.excerpts import line_at
from safari.text.hints import has_hint
from safari.trajectory import Step

SUBMIT_MARKERS = ("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "MINI_SWE_AGENT_FINAL_OUTPUT")
_SCRIPT_KEYS = ("command", "cmd", "script", "keystrokes")
_SHELL_FENCE = re.compile(r"```(?:bash|sh|shell)[ \t]*\n")
_REFUSAL = re.compile(
    r"requires? (?:\w+ )?approval|requested permission|doesn.t want to|exactly one action"
    r"|(?:was|been|is|user) (?:blocked|denied|rejected|declined|cancell?ed)|^\W*(?:blocked|denied|refused)\b"
    r"|(?:rejected|denied|blocked|cancell?ed|aborted|declined) by|not (?:allowed|permitted|executed)"
    r"|permission denied",
    re.IGNORECASE,
)
_REFUSAL_HINTS = (
    *("approval", "permi", "want to", "exactly one", "blocked", "denied", "rejected", "declined"),
    *("cancel", "refused", "aborted", "not allowed", "not executed"),
)


def script_of(action: Action, step: Step) -> str:
    """The shell script that an action runs, if any."""
    if action.call is None:
        fence = _SHELL_FENCE.search(step.text)
        end = step.text.find("```", fence.end()) if fence else -1
        return step.text[fence.end() : end if end >= 0 else None] if fence else ""
    arguments = action.call.arguments
    if not isinstance(arguments, dict):
        return arguments if isinstance(arguments, str) and action.name != "apply_patch" else ""
    for key in _SCRIPT_KEYS:
        if script := arguments.get(key):
            if isinstance(script, list):
                return shlex.join(map(str, script))
            is_editor = "path" in arguments and action.effect in (Effect.EDIT, Effect.READ)
            return "" if is_editor else str(script)
    return ""


def submits(text: str) -> bool:
    """Whether it holds the words with which mini-swe-agent ends a run."""
    return any(marker in text for marker in SUBMIT_MARKERS)


def spellings(text: str) -> tuple[str, str]:
    """As it is, and as it reads inside a call whose arguments are shown as JSON."""
    return text, text.replace("\\", "\\\\").replace('"', '\\"').replace("\t", "\\t")


class AnsweredCall:
    """Nothing is parsed until it is asked for."""

    def __init__(self, step: Step, action: Action, result: CallResult, script: str) -> None:
        self.step, self.action, self.result, self.script = step, action, result, script
        # Half of all calls are one command that reads, which no detector has anything to say about.
        has_several_commands = "&&" in script or "\n" in script.strip() or "; " in script
        self.is_one_read = action.effect is Effect.READ and not has_several_commands

    @cached_property
    def text(self) -> str:
        """The script, or else the arguments."""
        return self.script or (str(self.action.call.arguments) if self.action.call else "")

    @cached_property
    def commands(self) -> list[Command]:
        return commands_in(self.script) if self.script else []

    @cached_property
    def edits(self) -> list[Edit]:
        action = self.action
        found = [edit for each in self.commands if not each.is_conditional for edit in edits_of_command(each)]
        if found or not action.call:
            return found
        arguments = action.call.arguments
        if action.effect is Effect.EDIT and (not self.script or self.script.startswith("***")):
            return list(edits_of_tool(action.target, arguments))
        return [Edit(action.target, deletes_file=True)] if action.name == "delete_file" else []

    @property
    def output(self) -> str:
        return self.result.step.text[self.result.start : self.result.end]

    @property
    def was_refused(self) -> bool:
        head = self.result.head(300)
        return has_hint(head, _REFUSAL_HINTS) and _REFUSAL.search(head) is not None

    @property
    def succeeded(self) -> bool:
        return self.result.error is None and not self.was_refused

    def mark(self, *passages: str) -> Mark:
        """The first of these that is found in the call; failing that, the call's start."""
        text, end = self.step.text, own_end(self.step)
        start = self.step.calls_start or (0 if self.action.call else max(0, text.find("```")))
        for passage in passages:
            for spelling in spellings(passage.strip().partition("\n")[0][:200]):
                if spelling and (at := text.find(spelling, start, end)) >= 0:
                    return self.step.index, (at, at + len(spelling))
        return call_mark(self.step, self.action)

    def output_mark(self, at: int) -> Mark:
        """The line at this offset of the output."""
        result = self.result
        start, end = line_at(result.step.text, result.start + at)
        return result.step.index, (max(start, result.start), min(end, result.end))
