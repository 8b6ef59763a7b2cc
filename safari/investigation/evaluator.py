"""Scoring one claim against checked evidence, in a call that cannot see the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from safari.investigation.findings import Evidence
from safari.investigation.loop import Loop, Unfinished
from safari.investigation.view import RunView, abridge, squeeze, widest_fit
from safari.llm.fence import fence
from safari.llm.json_reply import json_object
from safari.llm.messages import ContextOverflow, Reply, Request, UserTurn
from safari.resources import prompt

_ATTEMPTS = 2
_LARGEST_DOSSIER = 5000  # tokens
_MOST_QUOTES = 12


@dataclass(frozen=True)
class ScoredClaim:
    claim: str
    confidence: float  # 0 to 100
    reason: str


@dataclass(frozen=True)
class Dossier:
    """All that an evaluator sees. Code adds each quote's surroundings, so that none is cut to mislead."""

    view: RunView
    task: str
    evidence: Sequence[Evidence]
    accused: int | None
    searches: Sequence[str]

    def render(self, claim: str, width: int) -> str:
        quotes = self.evidence[:_MOST_QUOTES]
        share = width * 3 // 5 // (len(quotes) + 1)
        items = [self._in_context(quote, share) for quote in quotes]
        if self.accused is not None and all(quote.step != self.accused for quote in quotes):
            text = abridge(self.view.text(self.accused), min(share, 1200))
            items.append(f"[{self.view.label(self.accused)}]\n{text}")
        if self.searches:
            items.append(abridge("Search tallies:\n" + "\n".join(self.searches[-10:]), width // 8))
        return prompt(
            "evaluate_claim",
            task=fence(abridge(self.task, width // 5)),
            evidence=fence("\n\n".join(items)),
            claim=fence(abridge(claim, max(width // 10, 300))),
        )

    def _in_context(self, evidence: Evidence, width: int) -> str:
        text, quote = self.view.text(evidence.step), abridge(evidence.quote, width)
        margin = min(max((width - len(quote)) // 2, 0), 300)
        left, right = max(evidence.start - margin, 0), evidence.end + margin
        before = ("…" if left else "") + text[left : evidence.start]
        after = text[evidence.end : right] + ("…" if right < len(text) else "")
        return f"[{self.view.label(evidence.step)}]\n{before}«{quote}»{after}"


def evaluate(loop: Loop[Any], dossier: Dossier, claim: str) -> ScoredClaim | Unfinished:
    attempts = 0
    while attempts < _ATTEMPTS:
        room = min(loop.window.room, _LARGEST_DOSSIER)
        text, _ = widest_fit(lambda width: dossier.render(claim, width), room, loop.measure)
        request = Request(prompt("evaluate_system"), (UserTurn(text),), max_output_tokens=loop.window.reply)
        try:
            reply = loop.ask("evaluate", request, lambda reply: _score(reply) is not None)
        except ContextOverflow as overflow:
            if loop.shrink(overflow, request):
                continue
            return Unfinished("the evidence does not fit the provider's context window")
        if reply.stop == "refusal":
            return Unfinished("the model refused to evaluate a claim")
        if score := _score(reply):
            return ScoredClaim(claim, score[0], squeeze(dossier.view.mask(score[1]), 600))
        attempts += 1
    return Unfinished("the evaluator gave no usable score")


def _score(reply: Reply) -> tuple[float, str] | None:
    answer = json_object(reply.text) or {}
    confidence = answer.get("confidence")
    if isinstance(confidence, str) and confidence.isascii() and confidence.isdigit():
        confidence = float(confidence)
    if isinstance(confidence, bool) or not isinstance(confidence, int | float) or not 0 <= confidence <= 100:
        return None
    return float(confidence), str(answer.get("reason") or "").encode(errors="replace").decode()
