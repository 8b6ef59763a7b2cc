"""One question about a text that is longer than the window, answered through the toolbox."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from safari.answers.evidence import Evidence
from safari.judging.asking import read_answer, verdict_in
from safari.judging.rubric import Question, Rubric
from safari.judging.subject import PAIRS
from safari.judging.verdicts import Answer, unknown
from safari.llm.fence import fence
from safari.llm.json_reply import json_object
from safari.llm.messages import BudgetSpent, Reply, Request, ToolRequest, ToolSpec
from safari.loop.loop import Loop, Rejection, Unfinished
from safari.resources import prompt
from safari.text.excerpts import head_and_tail
from safari.toolbox.evidence import Miss, locate
from safari.toolbox.opening import Opening
from safari.toolbox.toolbox import tool_spec
from safari.toolbox.view import RunView


@dataclass(frozen=True)
class QuestionAssignment:
    """What the tool loop is told, and the checks that its `verdict` call must pass."""

    view: RunView
    rubric: Rubric
    question: Question

    @property
    def system(self) -> str:
        asked = prompt("judge/question", text="", question=self.question)
        return prompt("judge/system", rubric=self.rubric, long_question=asked)

    @property
    def closing_tool(self) -> ToolSpec:
        return tool_spec("verdict")

    def opening(self, width: int, whole: bool) -> str:
        view, run = self.view, self.view.run
        if run.format != PAIRS:
            return Opening(view).render(width, whole)
        output = fence(head_and_tail(view.text(view.last), width))
        return prompt("judge/long_pair", steps=run.steps, output=output)

    def close(self, arguments: dict[str, Any], loop: Loop[Any]) -> Answer | Rejection:
        verdict, explanation = verdict_in(arguments), self.view.mask(arguments["explanation"].strip())
        if verdict is None:
            return Rejection(prompt("judge/rejected", problem="verdict"))
        if verdict == "unknown":
            return unknown(self.question, "undecidable", explanation)
        found = [locate(self.view, item["step"], item["quote"]) for item in arguments.get("evidence", [])]
        if misses := [item.reason for item in found if isinstance(item, Miss)]:
            return Rejection(prompt("judge/rejected", problem="quotes", misses=misses))
        if not found:
            return Rejection(prompt("judge/rejected", problem="no_evidence"))
        memory = loop.memory
        if not (memory.read or memory.partly_read or memory.searches):
            return Rejection(prompt("judge/rejected", problem="unread"))
        evidence = dict.fromkeys(item for item in found if isinstance(item, Evidence))
        return Answer(self.question, verdict, explanation, tuple(evidence))


class QuestionLoop(Loop[Answer]):
    """Also takes a verdict that is written as JSON in the reply's text, under the same checks."""

    assignment: QuestionAssignment
    ran_out_of_budget = False

    def answer(self) -> Answer:
        ending = self.run()
        if not isinstance(ending, Unfinished):
            return ending
        explanation = f"{ending.reason[:1].upper()}{ending.reason[1:]}."
        return unknown(
            self.assignment.question, "budget" if self.ran_out_of_budget else "unfinished", explanation
        )

    def ask(self, purpose: str, request: Request, keep: Callable[[Reply], bool]) -> Reply:
        try:
            reply = super().ask(purpose, request, lambda reply: keep(self._with_call(reply)))
        except BudgetSpent:
            self.ran_out_of_budget = True
            raise
        return self._with_call(reply)

    def _with_call(self, reply: Reply) -> Reply:
        record = json_object(reply.text) if reply.stop == "end" and not reply.calls else None
        written = record and read_answer(self.view, self.assignment.question, record)
        if not isinstance(written, Answer):
            return reply
        evidence = [{"step": item.step, "quote": item.quote} for item in written.evidence]
        arguments = {"verdict": written.verdict, "explanation": written.explanation, "evidence": evidence}
        # A rejected call would go back to the provider, which must never see a call that it did not make.
        if isinstance(self.assignment.close(arguments, self), Rejection):
            return reply
        return replace(
            reply, calls=(ToolRequest("", self.assignment.closing_tool.name, json.dumps(arguments)),)
        )
