"""The files that a call changed, as far as the call shows."""

import re
from collections.abc import Iterator

from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.coding.edits import Edit, edits_of_command
from safari.detectors.coding.runner_output import took_effect
from safari.detectors.coding.shell import Command, git_command
from safari.signals.actions import Effect

_MAY_WRITE = re.compile(r"(?<!2)>|<<|\b(?:rm|unlink|mv|cp|sed|perl|tee|patch|apply|apply_patch)\b|write")
_OPENED_TO_WRITE = re.compile(r"""open\(\s*["']([^"'\n]+)["'],\s*["'][wa]""")
_WRITES_IN_CODE = re.compile(r"\.write(?:_text|lines|File\w*)?\(|\b(?:sed|perl) -\w*i|--(?:fix|write)\b")
_NO_PLAIN_PATH = re.compile(r"^/dev/|^&|[$`{]|^$")
_NO_CODE = re.compile(r"\.(?:md|rst|txt|log|out|patch|diff|bak)$|^/tmp/|(?:^|/)(?:LICENSE|\.gitignore)$")


def changes_of(call: AnsweredCall) -> list[Edit]:
    """An edit with no `old` and no `new` is one whose text the log does not show."""
    is_edit = call.action.effect is Effect.EDIT
    if call.script and not is_edit and not _MAY_WRITE.search(call.script):
        return []
    if not took_effect(call):
        return []
    edits = [*call.edits, *(edit for each in call.commands for edit in _unspelled(each))]
    if not edits and is_edit:
        edits = [Edit(call.action.target)]
    return [edit for edit in edits if not _NO_PLAIN_PATH.search(edit.path)]


def may_change_files(call: AnsweredCall) -> bool:
    """It also holds for a script that writes to a file whose name the log does not spell out."""
    return bool(changes_of(call)) or (call.succeeded and _WRITES_IN_CODE.search(call.script) is not None)


def changes_code(edit: Edit) -> bool:
    """Whether it may alter what a program does. Notes, logs and scratch files do not."""
    return not edit.deletes_file and not _NO_CODE.search(edit.path)


def _unspelled(command: Command) -> Iterator[Edit]:
    """Files that a command writes without the log showing their text."""
    if command.is_conditional or any(edits_of_command(command)):
        return
    if command.output:
        yield Edit(command.output, is_whole=not command.appends)
    command = git_command(command) or command
    if command.program in ("cp", "mv") and len(command.operands) == 2:
        source, target = command.operands
        if target.endswith(("/", ".")):
            target = target.rstrip(".") + source.rpartition("/")[2]
        yield Edit(target, is_whole=True)
        if command.program == "mv":
            yield Edit(source, deletes_file=True)
    elif command.program.startswith("python"):
        code = command.stdin or "".join(command.operands[:1])
        yield from (Edit(path) for path in dict.fromkeys(_OPENED_TO_WRITE.findall(code)))
