"""Steps and search matches, for `show` and `search`."""

import shlex

from rich.console import Console
from rich.text import Text

from safari.reports.terminal.console import View, plain, styled_line
from safari.reports.terminal.layout import print_heading, print_next
from safari.reports.wording import count, inert
from safari.results import RunInfo
from safari.toolbox.browsing import Excerpt, SearchResult


class ExcerptView(View[Excerpt]):
    def add(self, console: Console, run: RunInfo, result: Excerpt) -> None:
        print_heading(console, run)
        if result.outline is not None:
            console.print(plain(result.outline), soft_wrap=True)
            return
        view = result.view
        if view.run.instructions and len(result.steps) == len(view.run.steps):
            console.print(Text("\ninstructions (not a step)", "bold cyan"))
            console.file.write(inert(view.mask(view.run.instructions)) + "\n")
        for index in result.steps:
            style = "bold red" if view.run.steps[index].is_error else "bold cyan"
            console.print(Text("\n") + plain(view.label(index), style), soft_wrap=True)
            console.file.write(inert(view.text(index)) + "\n")  # as it is: not wrapped, tabs kept


class RequestsView(View[Excerpt]):
    def add(self, console: Console, run: RunInfo, result: Excerpt) -> None:
        requests = result.requests
        print_heading(console, run, count(len(requests), "request"))
        if not requests:
            return
        ranges = [f"{each.start}:{each.end}" for each in requests]
        number_width, range_width = len(str(len(requests))), max(map(len, ranges))
        for request, steps in zip(requests, ranges, strict=True):
            number = Text(str(request.number).rjust(number_width), "bold")
            text = styled_line(" ".join(request.text[:1000].split()))
            line = Text("  ").join([number, Text(f"steps {steps:{range_width}}", "cyan"), text])
            console.print(line, no_wrap=True, overflow="ellipsis")
        print_next(console, shlex.join(["safari", "investigate", run.name, "--request", str(len(requests))]))


class MatchesView(View[SearchResult]):
    def add(self, console: Console, run: RunInfo, result: SearchResult) -> None:
        total = count(len(result.matches), "match", "matches")
        print_heading(console, run, total if result.is_complete else f"the first {total}")
        view = result.view
        for match in result.matches:
            matched = styled_line(view.text(match.step)[match.start : match.end]).plain
            snippet = plain(match.snippet(view, 45))
            snippet.highlight_words([matched or "\n"], "bold red")
            step = Text(str(match.step).rjust(len(str(view.last))), "bold")
            speaker = styled_line(view.agent(match.step), 24, "cyan")
            console.print(Text("  ").join([step, speaker, snippet]), soft_wrap=True)
        if not result.is_complete:
            console.print(Text("There are more: --limit 0 shows all.", "dim"))
