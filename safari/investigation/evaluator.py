"""Scoring one claim against checked evidence, in a call that cannot see the run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Any

from safari.llm.fence import fence
from safari.llm.json_reply import json_object
from safari.llm.messages import ContextOverflow, Reply, Request, UserTurn
from safari.loop.loop import Loop, Unfinished
from safari.ranking.faults import Fault
from safari.resources import prompt
from safari.text.excerpts import head_and_tail, one_line
from safari.toolbox.evidence import Evidence
from safari.toolbox.view import RunView, widest_fit

_ATTEMPTS = 2
_LARGEST_DOSSIER = 5000  # tokens
_MOST_QUOTES = 12


@dataclass(frozen=True)
class ScoredClaim:
    claim: str
    score: float  # 0 to 100, as the model is asked for it
    reason: str

    def to_json(self) -> dict[str, Any]:
        return {"claim": self.claim, "confidence": self.score / 100, "reason": self.reason}


@dataclass(frozen=True)
class ClaimEvidence:
    """All that an evaluator sees. Code adds each quote's surroundings, so that none is cut to mislead."""

    view: RunView
    requirements: Callable[[int], str]  # in so many characters
    evidence: Sequence[Evidence]
    accused: Fault | None
    searches: Sequence[str]

    def render(self, claim: str, width: int) -> str:
        quotes = sorted(self.evidence[:_MOST_QUOTES], key=lambda quote: (quote.step, quote.start))
        share = width * 2 // 5 // (len(quotes) + 1)
        items = [
            self._passages(step, list(group), share) for step, group in groupby(quotes, lambda q: q.step)
        ]
        conclusion = "no fault"
        if fault := self.accused:
            conclusion = f"step {fault.step} is the decisive fault. {one_line(fault.summary, 300)}"
            if all(quote.step != fault.step for quote in quotes):
                text = head_and_tail(self.view.text(fault.step), min(share, 1200))
                items.append(f"[{self.view.label(fault.step)}]\n{text}")
        if self.searches:
            items.append(head_and_tail("Search tallies:\n" + "\n".join(self.searches[-10:]), width // 8))
        return prompt(
            "evaluate_claim",
            last=self.view.last,
            task=fence(self.requirements(width // 3)),
            evidence=fence("\n\n".join(items)),
            claim=fence(f"Conclusion: {conclusion}\nClaim: {head_and_tail(claim, max(width // 10, 300))}"),
        )

    def _passages(self, step: int, quotes: list[Evidence], width: int) -> str:
        """One step's quotes, each in about `width` characters, with no text shown twice."""
        text, pieces, done = self.view.text(step), [], 0
        for quote, following in zip_longest(quotes, quotes[1:]):
            shown = head_and_tail(quote.quote, width)
            margin = min(max((width - len(shown)) // 2, 0), 300)
            left = max(quote.start - margin, done)
            right = max(min(quote.end + margin, following.start if following else len(text)), quote.end)
            gap = " … " if left > done else ""
            pieces.append(f"{gap}{text[left : quote.start]}«{shown}»{text[quote.end : right]}")
            done = right
        return f"[{self.view.label(step)}]\n{''.join(pieces)}{' …' if done < len(text) else ''}"


def evaluate(loop: Loop[Any], dossier: ClaimEvidence, claim: str) -> ScoredClaim | Unfinished:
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
            return ScoredClaim(claim, score[0], one_line(dossier.view.mask(score[1]), 600))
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
