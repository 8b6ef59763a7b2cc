"""Messages that the program around an agent sends in the user's role, and the patch that it collects."""

import re

from safari.signals.voices import Voice, voice_of
from safari.trajectory import Run, Step

_NOTICE = re.compile(
    r"""\s{0,9}(?:
        Please\ always\ provide\ EXACTLY\ ONE\ action | Format\ error: | Your\ output\ was\ not\ formatted
      | Tool\ call\ error: | Please\ continue\ (?:working\ )?on\ (?:the\ task|whatever\ approach)
      | The\ last\ command\ <command> | Now\ proceed\ and\ carry\ out\ this\ plan\.
      | This\ session\ is\ being\ continued\ from | Caveat:\ The\ messages\ below
      | \#\ AGENTS\.md\ instructions | \#\#\#[A-Z-]{4,20}\#\#\#\s*\Z | TERMINATE\s*\Z
      | <(?P<tag>system-reminder|environment_context|user_instructions|local-command-\w+|task-notification)>
    )""",
    re.VERBOSE,
)
_COMMAND_TAG = re.compile(r"<command-(?:name|args)>([^<]*)")  # as Claude Code logs a slash command
_TYPED_COMMAND = re.compile(r"/[a-z][\w:-]{0,40}(?: [^\n]*)?")
_PATCH = re.compile(r"^diff --git ", re.MULTILINE)
_SUBMITS = re.compile(r"COMPLETE_TASK_AND_SUBMIT|MINI_SWE_AGENT_FINAL_OUTPUT|(?:^|\")submit\b", re.MULTILINE)


def is_harness_message(step: Step) -> bool:
    """A format reminder or a prompt to go on. A reminder that the user's own words follow is the user's."""
    if step.role != "user" or not (notice := _NOTICE.match(step.text)):
        return False
    return not notice["tag"] or step.text.rstrip().endswith(">")


def is_from_person(step: Step) -> bool:
    return voice_of(step) is Voice.PERSON and not is_harness_message(step)


def slash_command(step: Step) -> str | None:
    """The command with its arguments, such as `/review 12`, where the user typed one."""
    if step.role != "user":
        return None
    text = step.text.strip()
    if text.startswith("<command-"):
        return " ".join(_COMMAND_TAG.findall(text)).strip()
    return text if _TYPED_COMMAND.fullmatch(text) else None


def submission_step(run: Run) -> int | None:
    """The agent's last turn, if it hands in the work with a command, as coding agents do."""
    last = next((step for step in reversed(run.steps) if voice_of(step) is Voice.AGENT), None)
    if last is None or not last.tool_calls:
        return None
    return last.index if _SUBMITS.search(last.text[last.calls_start or 0 :]) else None


def submitted_patch(run: Run) -> tuple[int, int] | None:
    """The step that holds the submitted diff, and where in its text the diff begins."""
    if (first := submission_step(run)) is None:
        return None
    found = ((step.index, _PATCH.search(step.text)) for step in run.steps[first:])
    return next(((index, match.start()) for index, match in found if match), None)
