"""Scoring one claim against checked evidence, in a call that cannot see the run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, zip_longest
from typing import Any

from safari.answers.evidence import Evidence
from safari.answers.faults import Rule
from safari.investigation.answer import Conclusion
from safari.investigation.result import ScoredClaim
from safari.llm.fence import log_prompt
from safari.llm.messages import ContextOverflow, Request, UserTurn
from safari.llm.structured import Unusable, ask_json
from safari.loop.loop import Loop, Unfinished
from safari.resources import prompt
from safari.text.excerpts import head_and_tail, one_line
from safari.toolbox.rules import find_rule
from safari.toolbox.view import EMPTY, RunView, without_colours

__all__ = ["ClaimEvidence", "ScoredClaim", "evaluate"]

_LARGEST_MESSAGE = 4000  # tokens
_MOST_QUOTES, _MOST_RULES = 12, 3


@dataclass(frozen=True)
class ClaimEvidence:
    """All that an evaluator sees. Code adds each quote's surroundings, so that none is cut to mislead."""

    view: RunView
    requirements: Callable[[int, str], str]  # in so many characters, and about a subject
    answer: Conclusion
    searches: Sequence[str]
    findings: str = ""  # for a claim that the fault is not the agent's

    def render(self, claim: str, width: int) -> str:
        view, answer = self.view, self.answer
        fault = answer.faults[0] if answer.faults and not answer.clears_the_agent else None
        quotes = sorted(self._quotes()[:_MOST_QUOTES], key=lambda quote: (quote.step, quote.start))
        graded = [*answer.grader_evidence, *(fault.grader_evidence if fault else ())][:_MOST_RULES]
        rules = answer.rules[:_MOST_RULES]
        share = width * 2 // 5 // (len(quotes) + len(graded) + len(rules) + 1)
        items = [self._passages(n, list(group), share) for n, group in groupby(quotes, lambda q: q.step)]
        if fault and all(quote.step != fault.step for quote in quotes):
            items.append(
                f"[{view.label(fault.step)}]\n{head_and_tail(view.text(fault.step), min(share, 1200))}"
            )
        items += [self._rule(rule, max(share, width // 10)) for rule in rules]
        items += [
            _in_context("the grader's output", view.grader_output, one.start, one.end, share)
            for one in graded
        ]
        if calls := _calls_made(view):
            items.append(head_and_tail(f"Every tool called, with its steps: {calls}", width // 12))
        if self.findings:
            items.append(head_and_tail(f"Facts that code found:\n{self.findings}", width // 8))
        if self.searches:
            items.append(head_and_tail("Search tallies:\n" + "\n".join(self.searches[-10:]), width // 8))
        about = " ".join([fault.summary if fault else claim, *(quote.quote[:200] for quote in quotes)])
        task, claim = self.requirements(width // 3, about), head_and_tail(claim, max(width // 10, 300))
        return log_prompt(
            "investigate/evaluator_claim",
            last=view.last,
            task=task,
            evidence=map(without_colours, items),
            fault=fault,
            party=answer.party,
            claim=claim,
        )

    def _quotes(self) -> list[Evidence]:
        """The first fault's come first, in case not all are shown."""
        first, *others = [fault.evidence for fault in self.answer.faults] or [()]
        return list(dict.fromkeys(chain(first, self.answer.evidence, *others)))

    def _rule(self, rule: Rule, width: int) -> str:
        policy, start, end = find_rule(self.view, rule.quote) or (rule.quote, 0, len(rule.quote))
        return _in_context("standing instructions", policy, start, end, width)

    def _passages(self, step: int, quotes: list[Evidence], width: int) -> str:
        """One step's quotes, each in about `width` characters, with no text shown twice."""
        text, pieces, done = self.view.text(step), [], 0
        for quote, following in zip_longest(quotes, quotes[1:]):
            shown = head_and_tail(quote.quote, width) or EMPTY
            spare = max(width - len(shown), 0)  # most of it goes after, where a quoted name has its value
            left = max(quote.start - min(spare // 3, 300), done)
            right = max(
                min(quote.end + min(spare * 2 // 3, 600), following.start if following else len(text)),
                quote.end,
            )
            gap = " … " if left > done else ""
            pieces.append(f"{gap}{text[left : quote.start]}«{shown}»{text[quote.end : right]}")
            done = right
        return f"[{self.view.label(step)}]\n{''.join(pieces)}{' …' if done < len(text) else ''}"


def _in_context(title: str, text: str, start: int, end: int, width: int) -> str:
    """A passage with the words around it, which may hold an exception."""
    shown = head_and_tail(text[start:end], width)
    margin = min(max((width - len(shown)) // 2, 0), 400)
    return f"[{title}]\n… {text[max(start - margin, 0) : start]}«{shown}»{text[end : end + margin]} …"


def _calls_made(view: RunView) -> str:
    """`get_order (2, 6); refund (8)`: what shows that a call was never made, or was made twice."""
    steps: dict[str, list[str]] = {}
    for step in view.run.steps:
        for call in step.tool_calls:
            steps.setdefault(call.name, []).append(str(step.index))
    listed = (
        f"{name} ({', '.join(at) if len(at) <= 8 else f'{len(at)} calls'})" for name, at in steps.items()
    )
    return view.mask("; ".join(listed))


def evaluate(loop: Loop[Any], shown: ClaimEvidence, claim: str) -> ScoredClaim | Unfinished:
    text = loop.toolbox.fit(partial(shown.render, claim), min(loop.window.room, _LARGEST_MESSAGE))
    request = Request(prompt("investigate/evaluator_system"), (UserTurn(text),), (), loop.window.reply)
    try:
        score = ask_json(partial(loop.ask, "evaluate"), request, _score, retry=lambda *_: request)
    except ContextOverflow as overflow:
        if loop.conversation.shrink(overflow, request):
            return evaluate(loop, shown, claim)
        return Unfinished("the evidence does not fit the provider's context window")
    if not isinstance(score, Unusable):
        return ScoredClaim(claim, score[0], one_line(shown.view.mask(score[1]), 600))
    if score.cause == "refusal":
        return Unfinished("the model refused to evaluate a claim")
    return Unfinished("the evaluator gave no usable score")


def _score(answer: dict[str, Any]) -> tuple[float, str] | Unusable:
    confidence = answer.get("confidence")
    if isinstance(confidence, str) and confidence.isascii() and confidence.isdigit():
        confidence = float(confidence)
    if isinstance(confidence, bool) or not isinstance(confidence, int | float) or not 0 <= confidence <= 100:
        return Unusable("The confidence is not a number from 0 to 100.")
    return float(confidence), str(answer.get("reason") or "")
