"""The tools of an outside agent, which opens runs itself. Each is the method of its name."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from safari.commands.causes import CausesOptions, causes
from safari.detectors.registry import title_of
from safari.errors import InputError, SafariError
from safari.investigation.answer import read_answer
from safari.llm.fence import fence, log_prompt
from safari.llm.messages import ToolSpec
from safari.masking import Mask
from safari.mcp_server.open_run import RESULT_TOKENS, OpenRun, measure
from safari.mcp_server.places import Places
from safari.ranking.ranking import rank
from safari.readers import ReadOptions, readable_runs
from safari.reports.summary import causes as words
from safari.resources import prompt
from safari.signals.requests import requests_of
from safari.text.excerpts import one_line
from safari.toolbox.arguments import conform
from safari.toolbox.evidence import Miss, locate
from safari.toolbox.memory import Memory
from safari.toolbox.toolbox import TOOL_NAMES, tool_spec
from safari.toolbox.view import BadCall, widest_fit

_OF_MANY_RUNS = ("sessions", "causes")
MCP_TOOL_NAMES = (*_OF_MANY_RUNS, "open_run", "read_folded", "suspects", *TOOL_NAMES, "check_quote", "submit")
_MOST_LISTED, _MOST_FINDINGS, _SESSIONS_LISTED = 100, 20, 10
_ENTRY_WIDTH = 600  # about the characters that a finding, a cause or a correction takes


def mcp_tool_spec(name: str) -> ToolSpec:
    """`submit` is the investigator's own, with the arguments that save a report."""
    spec = tool_spec(name)
    if name != "submit":
        return spec
    saving = tool_spec("submit_and_save")
    properties = spec.parameters["properties"] | saving.parameters["properties"]
    return replace(saving, parameters=spec.parameters | {"properties": properties})


class McpSession:
    def __init__(self, folders: Sequence[Path], mask: Mask) -> None:
        self._places, self._mask = Places(folders), mask
        self._run: OpenRun | None = None
        self._memories: dict[tuple[str, str], Memory] = {}

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        """Run one of MCP_TOOL_NAMES. Raises BadCall, with a message for the agent."""
        try:
            if name in TOOL_NAMES:
                self._open.toolbox.mark_delivered()
                return self._open.toolbox.call(name, arguments, RESULT_TOKENS)
            result: str = getattr(self, name)(**conform(arguments, mcp_tool_spec(name).parameters))
        except (SafariError, OSError) as error:
            raise BadCall(self._mask(str(error))) from error
        return result

    def sessions(self, offset: int = 0) -> str:
        found, start = self._places.sessions(), max(offset, 0)
        lines = [
            f"{datetime.fromtimestamp(changed):%Y-%m-%d %H:%M} {path}\n  {self._gist(path)}"
            for changed, path in found[start : start + _SESSIONS_LISTED]
        ]
        return prompt("mcp/sessions", names=self._listed(lines), total=len(found), end=start + len(lines))

    def causes(self, path: str | None = None, since: str | None = None) -> str:
        folder = None if path is None else self._places.readable(path)
        if folder is None:
            self._places.sessions()
        elif not self._places.is_wholly_inside(folder):
            raise BadCall("That folder holds a link to a place that I may not read: name a folder within it.")
        masking: dict[str, Any] = {"mask": self._mask.patterns, "redact": self._mask.is_on}
        result = causes(CausesOptions(folder, sessions=folder is None or bool(since), since=since, **masking))

        def render(width: int) -> str:
            return log_prompt("mcp/causes", result=result, words=words, most=width // _ENTRY_WIDTH + 1)

        return widest_fit(render, RESULT_TOKENS, measure)[0]

    def open_run(self, path: str | None = None, run: str | None = None, request: int | None = None) -> str:
        file, run = self._places.file_and_run(path or str(self._places.sessions()[0][1]), run)
        if file.is_dir() and (logs := self._places.logs_in(file, _MOST_LISTED + 1)) != [str(file)]:
            return prompt("mcp/choose_file", names=self._listed(logs))
        runs = readable_runs(file, ReadOptions(run_id=run))
        first, other_ids = next(runs), [other.run.id for other in islice(runs, _MOST_LISTED)]
        if other_ids:
            return prompt("mcp/choose_run", names=self._listed([first.run.id, *other_ids]))
        memory = self._memories.setdefault((first.run.sha256, first.run.id), Memory())
        self._run = OpenRun(first, request, self._mask, memory)
        return self._run.introduction()

    def read_folded(self, start: int | None = None) -> str:
        return self._open.folded(self._open.view.run.scope.start if start is None else start)

    def suspects(self, top: int = 3) -> str:
        view = self._open.view
        ranking = rank(view.run, top=min(max(top, 1), 10), mask=view.mask)

        def render(width: int) -> str:
            most = min(width // _ENTRY_WIDTH + 1, _MOST_FINDINGS)
            return log_prompt("mcp/suspects", view=view, ranking=ranking, most=most, title_of=title_of)

        return self._open.toolbox.fit(render, RESULT_TOKENS)

    def check_quote(self, step: int, quote: str) -> str:
        found = locate(self._open.view, step, quote)
        if isinstance(found, Miss):
            raise BadCall(found.reason)
        return prompt("mcp/quote_found", step=step, start=found.start, end=found.end)

    def submit(self, save: str = "", html: str = "", **submitted: Any) -> str:
        answer, problems = read_answer(self._open.view, submitted, most_faults=10)
        if problems:
            raise BadCall(problems)
        as_json = self._places.new_file(save, ".json") if save else None
        as_html = self._places.new_file(html, ".html") if html else None
        if as_json or as_html:
            self._open.save(answer, as_json, as_html)
        return prompt("mcp/submitted", as_json=as_json, as_html=as_html)

    @property
    def _open(self) -> OpenRun:
        if self._run is None and self._places.has_sessions:
            self.open_run()
        if self._run is None:
            raise BadCall("No run is open: call open_run first.")
        return self._run

    def _gist(self, path: Path) -> str:
        file, run_id = self._places.file_and_run(str(path), None)
        try:
            run = next(readable_runs(file, ReadOptions(run_id=run_id))).run
        except InputError as error:
            return one_line(self._mask(str(error)), 200)
        task = one_line(self._mask.knowing(run)(run.task), 200)
        return f"{run.format}, {len(requests_of(run))} requests in {len(run.steps)} steps: {task}"

    def _listed(self, names: list[str]) -> str:
        def render(width: int) -> str:
            whole = self._mask("\n".join(names[:_MOST_LISTED]))
            is_cut = len(names) > _MOST_LISTED or len(whole) > width
            shown = whole if len(whole) <= width else whole[:width].rpartition("\n")[0]
            return fence(shown + "\n…" * is_cut or "(none)")

        return widest_fit(render, RESULT_TOKENS, measure)[0]
