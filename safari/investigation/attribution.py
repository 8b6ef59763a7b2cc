"""The investigator's assignment, and the checks that its answer must pass."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from safari.answers.evidence import Evidence
from safari.answers.faults import Category, Fault, Rule
from safari.investigation.citations import Citations
from safari.investigation.evaluator import ClaimEvidence, ScoredClaim, evaluate
from safari.investigation.rivals import Comparison
from safari.investigation.weighing import MOST_RIVALS, compare_rivals
from safari.llm.fence import log_prompt
from safari.llm.messages import BudgetSpent
from safari.loop.loop import Loop, Rejection, Unfinished, progress
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.memory import Memory
from safari.toolbox.opening import Opening
from safari.toolbox.toolbox import tool_spec

ACCEPTED_CONFIDENCE = 70
MOST_CLAIMS = 3
_UNCHECKED_CONFIDENCE = 0.3  # the most that a fault of an inconclusive result can have
_UNSTATED_CONFIDENCE = 0.5  # for a fault that is submitted without one


@dataclass(frozen=True)
class Conclusion:
    """An answer whose quotes were found: faults, or else evidence of success."""

    faults: tuple[Fault, ...]
    evidence: tuple[Evidence, ...]
    rules: tuple[Rule, ...] = ()  # all that it quotes of the standing instructions
    claims: tuple[ScoredClaim, ...] = ()
    comparison: Comparison | None = None
    warnings: tuple[str, ...] = ()


class AttributionAssignment:
    def __init__(self, opening: Opening, top: int, examples: str = "") -> None:
        self.system = prompt("investigate/system", examples=examples)
        self.closing_tool = tool_spec("submit")
        self.opening = opening.render
        self._opening, self._view, self._top, self._examples = opening, opening.view, top, examples
        self._lead: Fault | None = None
        self._lead_score = -1.0

    def close(self, arguments: dict[str, Any], loop: Loop[Any]) -> Conclusion | Rejection | Unfinished:
        loop.toolbox.remember(0, ruled_out=arguments.get("ruled_out", []))
        answer, problems = self.check_quotes(arguments)
        if problems:
            self._keep_lead(answer.faults, 0)
            return self._reject(loop.memory, answer.faults, problems)
        self._keep_lead(answer.faults, 1)
        claims = self._score_claims(arguments.get("claims", []), answer, loop)
        if isinstance(claims, Unfinished):
            return claims
        mean = fmean(claim.score for claim in claims)
        if mean >= ACCEPTED_CONFIDENCE:
            answer = self._compared(replace(answer, claims=claims), loop)
            return replace(answer, faults=_ranked(answer.faults)[: self._top])
        self._keep_lead(answer.faults, mean)
        reason = log_prompt("investigate/weak_claims", mean=mean, needed=ACCEPTED_CONFIDENCE, claims=claims)
        return self._reject(loop.memory, answer.faults, reason)

    def check_quotes(self, submitted: dict[str, Any]) -> tuple[Conclusion, str]:
        """The answer with the quotes that were found, and what is wrong with it, if anything."""
        cited = Citations(self._view)
        faults = self._faults(submitted["faults"], cited)
        evidence, _ = cited.cite(submitted.get("evidence", []))
        answer = Conclusion(faults, evidence, tuple(cited.rules))
        is_empty = not submitted["faults"] and not evidence and not cited.problems
        if not cited.problems and not is_empty:
            return answer, ""
        return answer, prompt("investigate/bad_quotes", problems=cited.problems, is_empty=is_empty)

    def best_lead(self, memory: Memory) -> tuple[Fault, ...]:
        """The best-scored rejected answer, or else the first hypothesis that names a step."""
        leads = [self._lead] if self._lead else []
        notes = (note for note in memory.hypotheses if note.step is not None and self._view.has(note.step))
        leads += [self._fault({"step": note.step, "summary": note.text}, ()) for note in notes]
        withdrawn = {note.step for note in memory.ruled_out}
        best = [lead for lead in leads if lead.step not in withdrawn][:1]
        return tuple(replace(lead, confidence=min(lead.confidence, _UNCHECKED_CONFIDENCE)) for lead in best)

    def _compared(self, answer: Conclusion, loop: Loop[Any]) -> Conclusion:
        """A rival that the comparison puts first takes that place only if its own evidence passes."""
        if len(answer.faults) < 2:
            return answer
        progress.info("comparing the top steps")
        comparison = compare_rivals(loop, self._opening, answer.faults[:MOST_RIVALS], self._examples)
        if isinstance(comparison, Unfinished):
            return replace(answer, warnings=(f"the top steps were not compared: {comparison.reason}",))
        faults, first = comparison.reranked(answer.faults), answer.faults[0].step
        answer = replace(answer, faults=tuple(faults), comparison=comparison)
        if faults[0].step == first:
            return answer
        try:
            claims = self._score_claims([], answer, loop)
        except BudgetSpent as spent:
            claims = Unfinished(str(spent))
        if not isinstance(claims, Unfinished) and claims[0].score >= ACCEPTED_CONFIDENCE:
            return replace(answer, claims=claims)
        why = claims.reason if isinstance(claims, Unfinished) else "its evidence did not pass"
        return replace(
            answer,
            faults=tuple(sorted(faults, key=lambda fault: fault.step != first)),
            warnings=(f"the comparison preferred step {faults[0].step}, but {why}",),
        )

    def _score_claims(
        self, given: list[str], answer: Conclusion, loop: Loop[Any]
    ) -> tuple[ScoredClaim, ...] | Unfinished:
        faults = answer.faults
        claims = [self._view.mask(claim) for claim in dict.fromkeys(given) if claim.strip()][:MOST_CLAIMS]
        if faults:
            claims = claims or [faults[0].summary]
        else:  # a true but irrelevant claim, such as "it called a tool", must not clear a run
            claims = [prompt("investigate/no_fault_claim", grounds=claims)]
        quotes = dict.fromkeys([*(faults[0].evidence if faults else ()), *answer.evidence])
        quotes |= dict.fromkeys(quote for fault in faults[1:] for quote in fault.evidence)
        searches = [self._view.mask(str(lookup)) for lookup in loop.memory.searches]
        accused = faults[0] if faults else None
        shown = ClaimEvidence(
            self._view, self._opening.requirements, list(quotes), accused, searches, answer.rules
        )
        scored = []
        for number, claim in enumerate(claims, 1):
            progress.info("checking claim %d of %d", number, len(claims))
            result = evaluate(loop, shown, claim)
            if isinstance(result, Unfinished):
                return result
            scored.append(result)
        return tuple(scored)

    def _faults(self, submitted: list[dict[str, Any]], cited: Citations) -> tuple[Fault, ...]:
        faults: dict[int, Fault] = {}
        for item in submitted[: max(self._top, MOST_RIVALS)]:
            step, known = item["step"], len(cited.problems)
            if not self._view.has(step):
                cited.problems.append(self._view.no_such_step(step))
                continue
            evidence, rule = cited.cite(item["evidence"], item.get("rule", ""))
            if not item["summary"].strip() or (not evidence and len(cited.problems) == known):
                cited.problems.append(f"The fault at step {step} needs a summary and a quote from a step.")
            faults.setdefault(step, replace(self._fault(item, evidence), rule=rule))
        return tuple(faults.values())

    def _fault(self, item: dict[str, Any], evidence: tuple[Evidence, ...]) -> Fault:
        view, step = self._view, self._view.run.steps[item["step"]]
        category = item.get("category", "").lower().replace(" ", "_")
        confidence = item.get("confidence", _UNSTATED_CONFIDENCE)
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

    def _keep_lead(self, faults: tuple[Fault, ...], score: float) -> None:
        if faults and score >= self._lead_score:
            self._lead, self._lead_score = faults[0], score

    @staticmethod
    def _reject(memory: Memory, faults: tuple[Fault, ...], reason: str) -> Rejection:
        answer = f"step {faults[0].step} ({one_line(faults[0].summary, 120)})" if faults else "no fault"
        memory.rejections.append(f"{answer}: {one_line(reason, 400)}")
        return Rejection(reason)


def _ranked(faults: tuple[Fault, ...]) -> tuple[Fault, ...]:
    """Only the first has its claims checked. The others stay at 0.5 or below, and under those before."""
    ranked: list[Fault] = []
    for fault in faults:
        ceiling = min(ranked[-1].confidence, 0.5) if ranked else 1.0
        confidence = round(min(fault.confidence, ceiling), 3)
        ranked.append(replace(fault, confidence=confidence, verified=not ranked))
    return tuple(ranked)
