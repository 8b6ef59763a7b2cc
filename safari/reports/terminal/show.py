"""Steps and search matches, for `show` and `search`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.text import Text

from safari.masking import mask, mask_json
from safari.reports.terminal.console import View, count, heading, inert, plain, styled_line
from safari.results import RunInfo
from safari.toolbox.search import Match
from safari.toolbox.view import RunView


@dataclass(frozen=True)
class Excerpt:
    view: RunView
    steps: range
    outline: str | None = None
    status = "ok"
    warnings = ()

    def to_json(self) -> dict[str, Any]:
        run, hide = self.view.run, self.view.mask
        steps = [self._step(index) for index in self.steps]
        return {"task": hide(run.task), "instructions": hide(run.instructions), "steps": steps}

    def _step(self, index: int) -> dict[str, Any]:
        step, hide = self.view.run.steps[index], self.view.mask
        calls = [
            {
                "name": hide(call.name),
                "arguments": mask_json(call.arguments) if hide is mask else call.arguments,
                "id": call.id,
                "result_step": call.result_step,
            }
            for call in step.tool_calls
        ]
        return {
            "step": index,
            "role": step.role,
            "agent": self.view.agent(index),
            "text": self.view.text(index),
            "tool_calls": calls,
            "results": [{key: getattr(result, key) for key in result.__slots__} for result in step.results],
            "is_error": step.is_error,
            "source_id": step.source_id,
            "time": step.time,
        }


class ExcerptView(View[Excerpt]):
    def add(self, console: Console, run: RunInfo, result: Excerpt) -> None:
        console.print(heading(run), soft_wrap=True)
        if result.outline is not None:
            console.print(plain(result.outline), soft_wrap=True)
            return
        view = result.view
        if view.run.instructions and len(result.steps) == len(view.run.steps):
            console.print(Text("\ninstructions (not a step)", "bold cyan"))
            console.file.write(inert(view.mask(view.run.instructions)) + "\n")
        for index in result.steps:
            style = "bold red" if result.view.run.steps[index].is_error else "bold cyan"
            console.print(Text("\n") + plain(result.view.label(index), style), soft_wrap=True)
            console.file.write(inert(result.view.text(index)) + "\n")  # as it is: not wrapped, tabs kept


@dataclass(frozen=True)
class Found:
    view: RunView
    matches: list[Match]
    is_complete: bool
    warnings: tuple[str, ...] = ()
    status = "ok"

    def to_json(self) -> dict[str, Any]:
        matches = [
            {"step": match.step, "start": match.start, "end": match.end, "snippet": match.snippet(self.view)}
            for match in self.matches
        ]
        return {"matches": matches, "complete": self.is_complete}


class FoundView(View[Found]):
    def add(self, console: Console, run: RunInfo, result: Found) -> None:
        total = count(len(result.matches), "match", "matches")
        console.print(heading(run, total if result.is_complete else f"the first {total}"), soft_wrap=True)
        for line in _match_lines(result):
            console.print(line, soft_wrap=True)
        if not result.is_complete:
            console.print(Text("There are more: --limit 0 shows all.", "dim"))


def _match_lines(found: Found) -> Iterable[Text]:
    digits = len(str(found.view.last))
    for match in found.matches:
        text = found.view.text(match.step)
        snippet = plain(match.snippet(found.view, 45))
        snippet.highlight_words([styled_line(text[match.start : match.end]).plain or "\n"], "bold red")
        speaker = styled_line(found.view.agent(match.step), 24, "cyan")
        yield Text("  ").join([Text(f"{match.step:>{digits}}", "bold"), speaker, snippet])
