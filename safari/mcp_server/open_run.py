"""The run that an outside agent has opened: how it is introduced, and the report of the agent's answer."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.settled import Settled
from safari.detectors.registry import title_of
from safari.investigation.answer import Conclusion
from safari.investigation.grading import verdict
from safari.investigation.investigator import InvestigationSettings, Investigator
from safari.investigation.pieces import pieces_of
from safari.investigation.result import Coverage, Investigation
from safari.llm.fence import log_prompt
from safari.llm.tokens import count_cautiously
from safari.masking import Mask
from safari.reports.html.report import HtmlReport
from safari.reports.html.run_data import page_data
from safari.reports.json_lines import encode
from safari.results import Outcome, RunInfo
from safari.signals.requests import CODING_CLIENTS, chosen_request, requests_of, with_request
from safari.storage import write_new
from safari.toolbox.memory import Memory, ranges
from safari.toolbox.opening import Lead, Opening
from safari.toolbox.toolbox import Toolbox
from safari.trajectory import LabelledRun, Labels

# Clients warn of a result from 10,000 tokens, and put a much larger one aside in a file.
RESULT_TOKENS = 9000
_OPENING_TOKENS, _REQUESTS_TOKENS, _FIXED_WORDS = 3500, 1500, 200
_REQUEST_WIDTH = 160


def measure(text: str) -> int:
    """The client's tokenizer is not known, so this allows for the most lavish one."""
    return count_cautiously(text, margin=1.5)


class OpenRun:
    def __init__(self, labelled: LabelledRun, request: int | None, mask: Mask, memory: Memory) -> None:
        run, labels = labelled.run, labelled.labels
        self._requests = requests_of(run)
        if request is not None:
            run = with_request(run, chosen_request(run, request))
        if run.scope.stop < len(run.steps):
            labels = Labels()  # a session's outcome is its last request's
        self._info, self._labels = RunInfo.of(LabelledRun(run, labels), mask), labels
        self._investigator = Investigator(run, InvestigationSettings(mask=mask, use_grader=True), labels)
        self.view = self._investigator.view
        self.toolbox = Toolbox(self.view, memory, measure)

    def introduction(self) -> str:
        """The question and the ending, the session's requests, and as much of the folded run as fits."""
        investigator, view, fit = self._investigator, self.view, self.toolbox.fit
        opening = Opening(
            view,
            expected=self._labels.expected_answer or "",
            findings=[
                Lead(one.step, f"{title_of(one.kind)}. {one.summary}") for one in investigator.findings
            ],
            changes=investigator.work.in_words() if investigator.work else (),
            verdict=view.mask(verdict(self._labels)),
        )
        parts = [fit(lambda width: opening.render(width, whole=False), _OPENING_TOKENS)]
        parts.append(fit(self._about_the_log, _REQUESTS_TOKENS))
        room = RESULT_TOKENS - sum(map(measure, parts))
        return "\n\n".join([*parts, self.folded(view.run.scope.start, room)])

    def folded(self, start: int, tokens: int = RESULT_TOKENS) -> str:
        scope = self.view.run.scope
        steps = range(self.view.require(start), scope.stop if start < scope.stop else self.view.last + 1)
        piece = next(pieces_of(self.view, steps, tokens - _FIXED_WORDS, measure, scale=1.0))
        self.toolbox.memory.record_read([], list(piece.steps))
        return log_prompt("mcp/folded", piece=piece, last=steps[-1])

    def save(self, answer: Conclusion, as_json: Path | None, as_html: Path | None) -> None:
        run, mask = self.view.run, self.view.mask
        result = self._result(answer)
        outcome = Outcome(self._info, result, warnings=tuple(map(mask, run.warnings)))
        if as_json:
            write_new(as_json, encode(outcome.to_json()) + b"\n")
        if as_html:
            with closing(HtmlReport("investigate", mask)) as page:
                data = page_data(run, result, None, mask, self._labels.grader_log)
                page.add(replace(outcome, attachment=data))
                page.write(as_html)

    def _about_the_log(self, width: int) -> str:
        most = max(width // _REQUEST_WIDTH, 1)
        requests = self._requests if len(self._requests) > 1 else []
        return log_prompt(
            "mcp/about_log",
            view=self.view,
            name=self._info.name,
            requests=requests[-most:],
            width=_REQUEST_WIDTH - 30,
        )

    def _result(self, answer: Conclusion) -> Investigation:
        """No evaluator has scored it, so it has a status of its own, and no fault is `verified`."""
        self.toolbox.mark_delivered()
        run, memory, turns = self.view.run, self.toolbox.memory, self.view.turns()
        read, shown = memory.read | memory.partly_read, len(turns) - len(memory.unseen(turns))
        quotes: tuple[Evidence | GraderEvidence, ...] = (*answer.evidence, *answer.grader_evidence)
        proof = quotes if answer.clears_the_agent else ()
        return replace(
            self._investigator.offline(),
            status="unscored",
            engine="mcp",
            reason=None,
            coverage=Coverage(
                len(run.steps), len(read), ranges(read), len(memory.searches), len(turns), shown
            ),
            faults=answer.faults,
            ruled_out=(),
            evidence=() if proof else answer.evidence,
            party=answer.party,
            party_evidence=proof,
            answer=answer.words or None,
            memory=memory,
            settled=Settled.of(run) if run.format in CODING_CLIENTS else None,
        )
