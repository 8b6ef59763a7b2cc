"""The toolbox for an outside agent, which opens runs itself, and only below given folders."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from safari.detectors.registry import title_of
from safari.errors import InputError
from safari.investigation.answer import read_answer
from safari.llm.fence import fence, log_prompt
from safari.llm.tokens import estimate
from safari.masking import Mask
from safari.ranking.ranking import rank
from safari.readers import ReadOptions, find_files, readable_runs
from safari.resources import prompt
from safari.toolbox.arguments import conform
from safari.toolbox.evidence import Miss, locate
from safari.toolbox.memory import Memory
from safari.toolbox.opening import Opening
from safari.toolbox.toolbox import TOOL_NAMES, Toolbox, tool_spec
from safari.toolbox.view import BadCall, RunView

MCP_TOOL_NAMES = ("open_run", "suspects", *TOOL_NAMES, "check_quote", "submit")
_RESULT_TOKENS = 6000
_MOST_LISTED = 100
_MOST_FINDINGS = 20


class McpSession:
    def __init__(self, roots: Sequence[Path], mask: Mask) -> None:
        self._roots, self._mask = [root.resolve() for root in roots], mask
        self._toolbox: Toolbox | None = None
        self._memories: dict[tuple[str, str], Memory] = {}

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        """Run one of MCP_TOOL_NAMES. Raises BadCall, with a message for the agent."""
        if name in TOOL_NAMES:
            self._open.mark_delivered()
            return self._open.call(name, arguments, _RESULT_TOKENS)
        result: str = getattr(self, name)(**conform(arguments, tool_spec(name).parameters))
        return result

    def open_run(self, path: str, run: str | None = None) -> str:
        file, run = self._file_and_run(path, run)
        try:
            if file.is_dir() and (logs := self._logs_in(file)) != [str(file)]:
                return prompt("mcp/choose_file", names=self._listed(logs))
            runs = (each.run for each in readable_runs(file, ReadOptions(run_id=run)))
            first, other_ids = next(runs), [other.id for other in islice(runs, _MOST_LISTED)]
        except (InputError, OSError) as error:
            raise BadCall(self._mask(str(error))) from error
        if other_ids:
            return prompt("mcp/choose_run", names=self._listed([first.id, *other_ids]))
        view = RunView(first, self._mask)
        self._toolbox = Toolbox(view, self._memories.setdefault((first.sha256, first.id), Memory()), estimate)
        warnings = [self._listed(first.warnings)] if first.warnings else []
        return "\n".join([Opening(view).render(_RESULT_TOKENS * 2, whole=False), *warnings])

    def suspects(self, top: int = 3) -> str:
        view = self._open.view
        ranking = rank(view.run, top=min(max(top, 1), 10), mask=view.mask)
        return log_prompt("mcp/suspects", view=view, ranking=ranking, most=_MOST_FINDINGS, title_of=title_of)

    def check_quote(self, step: int, quote: str) -> str:
        found = locate(self._open.view, step, quote)
        if isinstance(found, Miss):
            raise BadCall(found.reason)
        return prompt("mcp/quote_found", step=step, start=found.start, end=found.end)

    def submit(self, **answer: Any) -> str:
        view = self._open.view
        *_, problems = read_answer(view, answer, most_faults=10)
        if problems:
            raise BadCall(problems)
        return prompt("mcp/submitted")

    @property
    def _open(self) -> Toolbox:
        if self._toolbox is None:
            raise BadCall("No run is open: call open_run first.")
        return self._toolbox

    def _file_and_run(self, path: str, run: str | None) -> tuple[Path, str | None]:
        """The path may be `FILE#ID`, as safari's commands print it."""
        try:
            return self._permitted(path), run
        except BadCall:
            file, _, named = path.partition("#")
            return self._permitted(file), run or named

    def _permitted(self, path: str) -> Path:
        """Links are followed first, and a path outside gets the same answer whether it exists or not."""
        try:
            places = ((start / path).resolve() for start in (*self._roots, Path()))
            inside = list(filter(self._is_inside, places))
            found = next((place for place in inside if place.is_file() or place.is_dir()), None)
        except (OSError, ValueError, RuntimeError):
            found = None
        if found is None:
            roots = ", ".join(map(str, self._roots))
            raise BadCall(f"No such file below the folders that I may read: {roots}.")
        return found

    def _is_inside(self, resolved: Path) -> bool:
        return any(resolved.is_relative_to(root) for root in self._roots)

    def _logs_in(self, folder: Path) -> list[str]:
        """Just the folder itself, where it is one run with a file for each event."""
        found = (Path(file.path) for file in find_files([folder]))
        parts = ((path, [path, *path.iterdir()] if path.is_dir() else [path]) for path in found)
        inside = (str(path) for path, files in parts if all(self._is_inside(f.resolve()) for f in files))
        return list(islice(inside, _MOST_LISTED + 1))

    def _listed(self, names: list[str]) -> str:
        more = ["…"] if len(names) > _MOST_LISTED else []
        return fence(self._mask("\n".join(names[:_MOST_LISTED] + more)) or "(none)")
