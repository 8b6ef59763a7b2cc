"""Verdicts in the terminal."""

from collections import Counter
from statistics import fmean

from rich.console import Console
from rich.table import Table
from rich.text import Text

from safari.judging.verdicts import Answer, CostEstimate, Judgement
from safari.llm.usage import Usage
from safari.reports.terminal.console import View, count, heading, plain, print_trimmed, styled_line
from safari.reports.terminal.investigate import about, dollars
from safari.results import RunInfo

_STYLES = {"yes": "green", "no": "bold red", "unknown": "yellow"}
_MOST_FAILED_SHOWN = 3


def spending(usage: Usage) -> str:
    if not usage.calls + usage.cached_calls:
        return ""
    parts = [
        count(usage.calls, "call") + (f" and {usage.cached_calls:,} cached" if usage.cached_calls else ""),
        ("about " if usage.estimated else "") + count(usage.input_tokens + usage.output_tokens, "token"),
        "cost unknown" if usage.cost is None else dollars(usage.cost),
    ]
    return " · ".join(parts)


class VerdictsView(View[Judgement]):
    command = "judge"

    def __init__(self, fail_under: float | None = None) -> None:
        self._fail_under = fail_under
        self._shown = self._inconclusive = self._tripped = 0
        self._scores: list[float] = []
        self._failed: Counter[str] = Counter()
        self._estimates: list[CostEstimate] = []
        self._usage = Usage()

    def add(self, console: Console, run: RunInfo, result: Judgement) -> None:
        if self._shown:
            console.print()
        self._tally(result)
        is_pair = run.format == "pairs"
        if is_pair:
            title = Text(" · ").join(
                [styled_line(run.path, 500, "bold"), styled_line(f"row {run.id}", style="dim")]
            )
        else:
            title = heading(run, *["searched through tools"] * (result.reading == "toolbox"))
        console.print(title, soft_wrap=True)
        if result.estimate:
            console.print(plain(f"Dry run, nothing sent to {result.model}: {_expected([result.estimate])}"))
            return
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True, justify="right", min_width=5)
        table.add_column(overflow="fold")
        for answer in result.answers:
            table.add_row(Text(answer.verdict, _STYLES[answer.verdict]), _answer(answer, is_pair))
        print_trimmed(console, table)
        console.print(self._outcome(result))

    def finish(self, console: Console) -> None:
        if self._shown > 1 and self._estimates:
            console.print(f"\nIn all: {_expected(self._estimates)}")
        elif self._shown > 1:
            parts = [
                f"{self._shown:,} judged",
                self._scores and f"mean score {fmean(self._scores):.2f}",
                self._inconclusive and f"{self._inconclusive:,} inconclusive",
                self._tripped and f"{self._tripped:,} failed the gate",
            ]
            console.print(Text("\n" + " · ".join(str(part) for part in parts if part), "bold"))
            for question, times in self._failed.most_common(_MOST_FAILED_SHOWN):
                if times > 1:
                    console.print(Text.assemble((f"{times:,} × no  ", "red"), styled_line(question)))
        if spent := spending(self._usage):
            console.print(Text(spent, "dim"))

    def _tally(self, result: Judgement) -> None:
        self._shown += 1
        self._inconclusive += result.status == "inconclusive"
        self._tripped += result.fails(self._fail_under)
        self._scores += [] if result.score is None else [result.score]
        self._estimates += [result.estimate] if result.estimate else []
        self._failed.update(answer.asked.question for answer in result.answers if answer.verdict == "no")
        self._usage.add(result.usage or Usage())

    def _outcome(self, result: Judgement) -> Text:
        if result.score is None:
            parts = [Text.assemble(("Inconclusive: ", "bold yellow"), plain(result.reason or ""))]
        else:
            how = f"{result.count('yes')} of {result.count('yes') + result.count('no')} yes"
            how = "mean probability of yes" if result.score_method == "mean_probability" else how
            parts = [Text(f"Score {result.score:.2f}", "bold"), Text(how, "dim")]
            if len(result.dimensions) > 1:
                for name, score in result.dimensions.items():
                    parts.append(styled_line(f"{name} {'unknown' if score is None else f'{score:.2f}'}"))
            if self._fail_under is not None and result.score < self._fail_under:
                parts.append(Text(f"under {self._fail_under:g}", "bold red"))
        if result.agreement is not None:
            parts.append(Text(f"agreement {result.agreement:.0%}", "dim"))
        if result.failed_required:
            parts.append(Text("a required question failed", "bold red"))
        return Text(" · ").join(parts)


def _answer(answer: Answer, is_pair: bool) -> Text:
    notes = [
        answer.asked.required and "required",
        answer.probability is not None and f"P(yes) {answer.probability:.2f}",
        answer.votes and f"{answer.votes.count(answer.verdict)} of {len(answer.votes)} votes",
    ]
    lines = [styled_line(answer.asked.question, 1000)]
    if noted := ", ".join(str(note) for note in notes if note):
        lines[0].append(f" ({noted})", "dim")
    if answer.verdict != "yes" or not is_pair:
        lines += [styled_line(answer.explanation, 1000, "dim")] if answer.explanation else []
        for quote in answer.evidence:
            place = "" if is_pair else f"step {quote.step}  "
            lines.append(Text.assemble((place, "dim"), '"', styled_line(quote.quote, 240, "cyan"), '"'))
    return Text("\n").join(lines)


def _expected(estimates: list[CostEstimate]) -> str:
    costs = [one.cost for one in estimates if one.cost is not None]
    tokens = about(sum(one.input_tokens + one.output_tokens for one in estimates))
    cost = f"about {dollars(sum(costs))}" if len(costs) == len(estimates) else "cost unknown"
    return f"{count(sum(one.calls for one in estimates), 'call')} · {tokens} · {cost}"
