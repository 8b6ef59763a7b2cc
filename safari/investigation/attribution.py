"""The investigator's assignment, and the two checks that its answer must pass."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from safari.investigation.evaluator import ClaimEvidence, ScoredClaim, evaluate
from safari.llm.fence import log_prompt
from safari.loop.loop import Loop, Rejection, Unfinished, progress
from safari.ranking.faults import Category, Fault
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.evidence import Evidence, Miss, locate
from safari.toolbox.memory import Memory
from safari.toolbox.opening import Opening
from safari.toolbox.toolbox import tool_spec

ACCEPTED_CONFIDENCE = 70
MOST_CLAIMS = 3
_UNVERIFIED_CONFIDENCE = 0.3  # the most that a fault of an inconclusive result can have


@dataclass(frozen=True)
class Conclusion:
    """An accepted answer: faults, or else evidence of success."""

    faults: tuple[Fault, ...]
    evidence: tuple[Evidence, ...]
    claims: tuple[ScoredClaim, ...]


class AttributionAssignment:
    def __init__(self, opening: Opening, top: int) -> None:
        self.system = prompt("investigate/system")
        self.closing_tool = tool_spec("submit")
        self.opening = opening.render
        self._view, self._requirements, self._top = opening.view, opening.requirements, top
        self._lead: Fault | None = None
        self._lead_score = -1.0

    def close(self, arguments: dict[str, Any], loop: Loop[Any]) -> Conclusion | Rejection | Unfinished:
        loop.toolbox.remember(0, ruled_out=arguments.get("ruled_out", []))
        faults, evidence, problems = self.check_quotes(arguments)
        if problems:
            self._keep_lead(faults, 0)
            return self._reject(loop.memory, faults, problems)
        self._keep_lead(faults, 1)
        claims = self._score_claims(arguments.get("claims", []), faults, evidence, loop)
        if isinstance(claims, Unfinished):
            return claims
        mean = fmean(claim.score for claim in claims)
        if mean >= ACCEPTED_CONFIDENCE:
            return Conclusion(_ranked(faults, mean / 100)[: self._top], evidence, claims)
        self._keep_lead(faults, mean)
        reason = log_prompt("investigate/weak_claims", mean=mean, needed=ACCEPTED_CONFIDENCE, claims=claims)
        return self._reject(loop.memory, faults, reason)

    def check_quotes(self, answer: dict[str, Any]) -> tuple[list[Fault], tuple[Evidence, ...], str]:
        """The answer with the quotes that were found, and what is wrong with it, if anything."""
        problems: list[str] = []
        evidence = self._evidence(answer.get("evidence", []), problems)
        faults = self._faults(answer["faults"], problems)
        is_empty = not answer["faults"] and not answer.get("evidence")
        if not problems and not is_empty:
            return faults, evidence, ""
        return faults, evidence, prompt("investigate/bad_quotes", problems=problems, is_empty=is_empty)

    def best_lead(self, memory: Memory) -> tuple[Fault, ...]:
        """The best-scored rejected answer, or else the first hypothesis that names a step."""
        leads = [self._lead] if self._lead else []
        notes = (note for note in memory.hypotheses if note.step is not None and self._view.has(note.step))
        leads += [self._fault({"step": note.step, "summary": note.text}, ()) for note in notes]
        withdrawn = {note.step for note in memory.ruled_out}
        best = [lead for lead in leads if lead.step not in withdrawn][:1]
        return tuple(replace(lead, confidence=min(lead.confidence, _UNVERIFIED_CONFIDENCE)) for lead in best)

    def _score_claims(
        self, given: list[str], faults: list[Fault], evidence: tuple[Evidence, ...], loop: Loop[Any]
    ) -> tuple[ScoredClaim, ...] | Unfinished:
        claims = [self._view.mask(claim) for claim in dict.fromkeys(given) if claim.strip()][:MOST_CLAIMS]
        if faults:
            claims = claims or [faults[0].summary]
        else:  # a true but irrelevant claim, such as "it called a tool", must not clear a run
            claims = [prompt("investigate/no_fault_claim", grounds=claims)]
        quotes = dict.fromkeys([*(faults[0].evidence if faults else ()), *evidence])
        quotes |= dict.fromkeys(quote for fault in faults[1:] for quote in fault.evidence)
        searches = [self._view.mask(str(lookup)) for lookup in loop.memory.searches]
        accused = faults[0] if faults else None
        shown = ClaimEvidence(self._view, self._requirements, list(quotes), accused, searches)
        scored = []
        for number, claim in enumerate(claims, 1):
            progress.info("checking claim %d of %d", number, len(claims))
            result = evaluate(loop, shown, claim)
            if isinstance(result, Unfinished):
                return result
            scored.append(result)
        return tuple(scored)

    def _evidence(self, quotes: list[dict[str, Any]], problems: list[str]) -> tuple[Evidence, ...]:
        located = [locate(self._view, quote["step"], quote["quote"]) for quote in quotes]
        problems += [miss.reason for miss in located if isinstance(miss, Miss)]
        return tuple(dict.fromkeys(found for found in located if isinstance(found, Evidence)))

    def _faults(self, submitted: list[dict[str, Any]], problems: list[str]) -> list[Fault]:
        faults: dict[int, Fault] = {}
        for item in submitted[: max(self._top, MOST_CLAIMS)]:
            step = item["step"]
            if not self._view.has(step):
                problems.append(self._view.no_such_step(step))
                continue
            if not item["evidence"] or not item["summary"].strip():
                problems.append(f"The fault at step {step} needs a summary and at least one quote.")
            faults.setdefault(step, self._fault(item, self._evidence(item["evidence"], problems)))
        return list(faults.values())

    def _fault(self, item: dict[str, Any], evidence: tuple[Evidence, ...]) -> Fault:
        view, step = self._view, self._view.run.steps[item["step"]]
        category = item.get("category", "").lower().replace(" ", "_")
        confidence = item.get("confidence", 1.0)
        tools = [call.name for call in step.tool_calls] or [result.name for result in step.results]
        last_step = min(item.get("last_step", step.index), view.last)
        return Fault(
            step=step.index,
            source_id=step.source_id,
            agent=view.agent(step.index),
            category=Category(category) if category in tuple(Category) else Category.OTHER,
            confidence=min(max(confidence / 100 if confidence > 1 else confidence, 0.0), 1.0),
            summary=view.mask(item["summary"]),
            fix=view.mask(item.get("fix", "")),
            evidence=evidence,
            led_to=tuple(sorted({s for s in item.get("led_to", []) if step.index < s <= view.last})),
            tool=view.mask(tools[0]) if tools and tools[0] else None,
            last_step=last_step if last_step > step.index else None,
        )

    def _keep_lead(self, faults: list[Fault], score: float) -> None:
        if faults and score >= self._lead_score:
            self._lead, self._lead_score = faults[0], score

    @staticmethod
    def _reject(memory: Memory, faults: list[Fault], reason: str) -> Rejection:
        answer = f"step {faults[0].step} ({one_line(faults[0].summary, 120)})" if faults else "no fault"
        memory.rejections.append(f"{answer}: {one_line(reason, 400)}")
        return Rejection(reason)


def _ranked(faults: list[Fault], evaluated: float) -> tuple[Fault, ...]:
    """The evaluator's mean caps the first fault's confidence. The others, unscored, stay at 0.5 or below."""
    ranked: list[Fault] = []
    for fault in faults:
        ceiling = min(ranked[-1].confidence, 0.5) if ranked else evaluated
        confidence = round(min(fault.confidence, ceiling), 3)
        ranked.append(replace(fault, confidence=confidence, verified=not ranked))
    return tuple(ranked)
