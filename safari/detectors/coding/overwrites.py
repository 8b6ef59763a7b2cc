"""A file that the agent replaced whole without having read it."""

import re

from safari.detectors.coding.calls import AnsweredCall
from safari.detectors.coding.destroyed_work import DESTROYED_WORK, REGENERATED
from safari.detectors.coding.edits import file_name
from safari.detectors.coding.workspace import Workspace, mentions, runs_a_program
from safari.detectors.detector import CallResult, Detector, RunSoFar
from safari.detectors.finding import Detection
from safari.signals.actions import Effect

_OVERWROTE = re.compile(r"(?:Successfully )?overwrote\b", re.IGNORECASE)
_REPLACING = re.compile(r"\b(?:overwrit|rewrit|replac|regenerat|recreat|creat|writ|generat|reset)\w*", re.I)
_OVERWRITING = re.compile(r"\boverwrit|from scratch|start over", re.IGNORECASE)
_LISTS_NAMES = re.compile("list|glob|find|^ls$", re.IGNORECASE)


class Overwrites(Detector):
    """Only where the tool itself says that the file was there."""

    kinds = (DESTROYED_WORK,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self.workspace = log.shared(Workspace)

    def on_result(self, result: CallResult) -> None:
        if not result.action or result.action.effect is not Effect.EDIT:
            return
        call, path = self.workspace.call_of(result), result.action.target
        if not call or not _OVERWROTE.match(result.head(40)) or REGENERATED.search(path):
            return
        name = file_name(path)
        if not self.workspace.remembers_all or self.workspace.was_asked(_REPLACING, name):
            return
        if self.workspace.was_asked(_OVERWRITING):
            return
        is_attached = any(re.search(rf"@\S*{re.escape(name)}", each) for each in self.workspace.requests())
        if is_attached or any(_may_know(each, name) for each in self.workspace.calls):
            return
        summary = "Overwrote {name} without having read it, so what it held is lost."
        fix = "Restore it from version control. Have the agent read a file before it writes one of that name."
        marks = call.mark(path), call.output_mark(0)
        self.report(
            path, Detection(DESTROYED_WORK, call.step.index, summary, fix, marks, values={"name": path})
        )


def _may_know(call: AnsweredCall, name: str) -> bool:
    """Whether the call may have shown the file's text, or have made the file."""
    if mentions(call.text, name) >= 0 or runs_a_program(call):
        return True
    only_lists = _LISTS_NAMES.search(call.action.target if call.script else call.action.name)
    return not only_lists and mentions(call.output, name) >= 0
