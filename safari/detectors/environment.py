"""A tool that cannot start, whatever the agent asks of it."""

import re
from collections.abc import Iterator

from safari.answers.faults import Category
from safari.answers.party import Party
from safari.detectors.detector import CallResult, Detector, RunSoFar
from safari.detectors.finding import Detection, Mark
from safari.detectors.kind import FindingKind
from safari.text.excerpts import line_at

BROKEN_TOOL = FindingKind(
    name="broken_tool",
    title="tool that cannot start",
    category=Category.TOOL_FAILURE,
    is_harmful=False,
    party=Party.ENVIRONMENT,
    stability="stable",
    meaning="A tool's own program, sandbox or network failed to start, and the tool never worked again",
    rationale="No prompt can make up for it",
)

_OPENING = 300  # characters; what stands further down is the output of a tool that did start
# A shell prints the errors of the agent's own programs, so there only the shell's own failure counts.
_SHELL_IS_BROKEN = re.compile(
    r"spawn \S*\b(?:ba|z|da)?sh(?:\.exe)? E[A-Z]{4,}|OCI runtime exec failed|No suitable shell found"
    r"|bwrap: (?:No permissions|setting up|Creating new|loopback)|sandbox-exec: sandbox_apply"
)
_STARTS_A_SHELL = re.compile(r"\b(?:docker|podman|kubectl|bwrap|sandbox-exec)\b")
_INSTALLS = re.compile(r"\binstall\b")
_IS_OFFLINE = re.compile(r"due to network restrictions|Network is unreachable|EAI_AGAIN")
_FEWEST_OFFLINE = 3  # failures; a network may drop one call, and an agent soon finds another way
_TOOL_IS_BROKEN = re.compile(
    r"spawn \S+ E(?:ACCES|NOENT|NOEXEC|PERM)\b|Exec format error|error while loading shared libraries"
    r"|[Ff]ailed to (?:launch|spawn|start) (?:the )?(?:browser|MCP|server|sandbox)"
    r"|Executable doesn't exist at"
    r"|MCP (?:server|client) [^\n]{0,60}(?:is not connected|failed to start)|OCI runtime exec failed"
)


class BrokenTools(Detector):
    kinds = (BROKEN_TOOL,)

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        # By the tool's name, since it last worked: each call's step, and the error that answered it.
        self._failures: dict[str, list[tuple[int, Mark]]] = {}

    def on_result(self, result: CallResult) -> None:
        action, text = result.action, result.step.text
        if action is None or action.call is None or result.call_step is None:
            return
        if not result.error:
            self._failures.pop(action.name, None)
            if self._failures and _INSTALLS.search(str(action.call.arguments), 0, 500):
                self._forget_what_was_missing()
            return
        patterns = (_SHELL_IS_BROKEN,) if action.is_code else (_TOOL_IS_BROKEN, _IS_OFFLINE)
        opening_end = min(result.end, result.start + _OPENING)
        found = next(filter(None, (each.search(text, result.start, opening_end) for each in patterns)), None)
        if action.is_code and (not found or _STARTS_A_SHELL.search(str(action.call.arguments))):
            self._failures.pop(action.name, None)  # the shell ran, and the agent's command failed
        elif found:
            start, end = line_at(text, found.start())
            mark = (result.step.index, (max(start, result.start), min(end, result.end)))
            self._failures.setdefault(action.name, []).append((result.call_step, mark))

    def _forget_what_was_missing(self) -> None:
        for tool, failures in list(self._failures.items()):
            step, span = failures[0][1]
            if "install" in self.log.steps[step].text[span[0] : span[1] + 1000]:
                del self._failures[tool]  # its error asked for an installation, and the agent has made one

    def at_end(self) -> Iterator[Detection]:
        """Tools that fail with the same words share one broken program."""
        by_error: dict[str, list[tuple[int, Mark, str]]] = {}
        for tool, failures in self._failures.items():
            step, (start, end) = failures[0][1]
            recent = [(at, mark, tool) for at, mark in failures if at >= self.log.request_start]
            error = self.log.steps[step].text[start:end]
            if len(failures) >= _FEWEST_OFFLINE or not _IS_OFFLINE.search(error):
                by_error.setdefault(error, []).extend(recent)
        for (first, mark, tool), *later in map(sorted, filter(None, by_error.values())):
            summary = "{tools} cannot run here, whatever the agent asks."
            fix = (
                "Mend the tool in the agent's image or machine, or take it away. The prompt is not at fault."
            )
            values = {"tools": " and ".join(dict.fromkeys([tool, *(name for _, _, name in later)]))}
            led_to = tuple(sorted({at for at, _, _ in later} - {first}))
            yield Detection(BROKEN_TOOL, first, summary, fix, (mark,), tool, values, led_to)
