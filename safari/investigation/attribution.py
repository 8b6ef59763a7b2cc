"""The investigator's assignment, and the checks that its answer must pass."""

from dataclasses import replace
from statistics import fmean
from typing import Any

from safari.answers.faults import Fault
from safari.answers.party import Party
from safari.investigation.answer import Conclusion, fault_at, read_answer
from safari.investigation.evaluator import ClaimEvidence, ScoredClaim, evaluate
from safari.investigation.suspect_check import MOST_SUSPECTS, check_suspects
from safari.llm.fence import log_prompt
from safari.loop.loop import Loop, Rejection, Unfinished, progress
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.memory import Memory, spell_ranges
from safari.toolbox.opening import Opening
from safari.toolbox.toolbox import tool_spec

ACCEPTED_CONFIDENCE = 70
MOST_CLAIMS = 3
_UNCHECKED_CONFIDENCE = 0.3  # the most that a fault of an inconclusive result can have
_FINDINGS_WIDTH = 900  # characters
_MOST_UNSEEN_TO_READ = 40  # turns; for more, the loop is not sent back to read them


class AttributionAssignment:
    def __init__(self, opening: Opening, top: int, examples: str = "") -> None:
        self.system = prompt("investigate/system", examples=examples, has_question=bool(opening.ask))
        self.closing_tool = tool_spec("submit")
        self.opening = opening.render
        self._opening, self._view, self._top = opening, opening.view, top
        self._lead: Fault | None = None
        self._lead_score = -1.0
        self._sent_to_read = False
        self._doubted: Conclusion | None = None  # the answer that the check of suspects sent back

    def close(self, arguments: dict[str, Any], loop: Loop[Any]) -> Conclusion | Rejection | Unfinished:
        loop.toolbox.remember(0, ruled_out=arguments.get("ruled_out", []))
        answer, problems = read_answer(
            self._view, arguments, max(self._top, MOST_SUSPECTS), self._opening.ask
        )
        if problems:
            self._keep_lead(answer.faults, 0)
            return _reject(loop.memory, answer, problems)
        if not (answer.faults or answer.party) and (unseen := loop.memory.unseen(self._view.turns())):
            return self._refuse_to_clear(loop.memory, answer, unseen)
        self._keep_lead(answer.faults, 1)
        claims = self._score_claims(arguments.get("claims", []), answer, loop)
        if isinstance(claims, Unfinished):
            return claims
        mean = fmean(claim.score for claim in claims)
        self._keep_lead(answer.faults, mean)
        if mean < ACCEPTED_CONFIDENCE:
            reason = log_prompt(
                "investigate/weak_claims", mean=mean, needed=ACCEPTED_CONFIDENCE, claims=claims
            )
            return _reject(loop.memory, answer, reason)
        answer = replace(answer, claims=claims)
        if answer.party is not Party.AGENT:
            return self._finished(answer)
        checked = self._with_suspects_checked(answer, loop)
        return checked if isinstance(checked, Rejection) else self._finished(checked)

    def last_resort(self) -> Conclusion | None:
        """An answer whose claims had passed, for a loop that ended while it looked for a better one."""
        return self._doubted and self._finished(self._doubted)

    def best_lead(self, memory: Memory) -> tuple[Fault, ...]:
        """The best-scored rejected answer, or else the first hypothesis that names a step."""
        leads = [self._lead] if self._lead else []
        withdrawn = {note.step for note in memory.ruled_out}
        best = [lead for lead in [*leads, *self.hypotheses(memory)] if lead.step not in withdrawn][:1]
        return tuple(replace(lead, confidence=min(lead.confidence, _UNCHECKED_CONFIDENCE)) for lead in best)

    def hypotheses(self, memory: Memory) -> list[Fault]:
        notes = (note for note in memory.hypotheses if note.step in self._view.run.scope)
        return [fault_at(self._view, {"step": note.step, "summary": note.text}) for note in notes]

    def _finished(self, answer: Conclusion) -> Conclusion:
        """Only the first fault has its claims checked. The others stay at 0.5 or below, and in order."""
        ranked: list[Fault] = []
        for fault in answer.faults[: self._top]:
            ceiling = min(ranked[-1].confidence, 0.5) if ranked else 1.0
            confidence = round(min(fault.confidence, ceiling), 3)
            is_checked = not ranked and not answer.clears_the_agent
            ranked.append(replace(fault, confidence=confidence, verified=is_checked))
        return replace(answer, faults=tuple(ranked))

    def _refuse_to_clear(
        self, memory: Memory, answer: Conclusion, unseen: list[int]
    ) -> Rejection | Unfinished:
        if self._sent_to_read or len(unseen) > _MOST_UNSEEN_TO_READ:
            total = len(self._view.turns())
            return Unfinished(
                f"the model saw no fault, but {len(unseen):,} of {total:,} turns were not shown"
            )
        self._sent_to_read = True
        return _reject(memory, answer, log_prompt("investigate/unseen_turns", steps=spell_ranges(unseen)))

    def _with_suspects_checked(self, answer: Conclusion, loop: Loop[Any]) -> Conclusion | Rejection:
        """An objection to the first step sends the answer back once, as the loop has tools to settle it."""
        first = answer.faults[0].step
        if self._doubted and self._doubted.faults[0].step == first:  # it has looked again, and insists
            return replace(answer, comparison=self._doubted.comparison)
        progress.info("checking the suspects")
        comparison = check_suspects(loop, self._opening, answer.faults[:MOST_SUSPECTS])
        if isinstance(comparison, Unfinished):
            warning = f"the suspects were not checked against each other: {comparison.reason}"
            return replace(answer, warnings=(warning,)) if len(answer.faults) > 1 else answer
        faults = comparison.reranked(answer.faults)
        faults.sort(key=lambda fault: fault.step != first)  # only its claims have been checked
        answer = replace(answer, faults=tuple(faults), comparison=comparison)
        if not (objection := comparison.objection(first)):
            return answer
        doubted = replace(answer, warnings=(f"a separate check doubts step {first}, as {objection}",))
        if self._doubted:
            return doubted
        self._doubted = doubted
        reason = log_prompt(
            "investigate/not_decisive", step=first, objection=objection, reason=comparison.reason
        )
        return _reject(loop.memory, answer, reason)

    def _score_claims(
        self, given: list[str], answer: Conclusion, loop: Loop[Any]
    ) -> tuple[ScoredClaim, ...] | Unfinished:
        claims = [self._view.mask(claim) for claim in dict.fromkeys(given) if claim.strip()][:MOST_CLAIMS]
        # A true but irrelevant claim, such as "it called a tool", must not clear an agent.
        if answer.clears_the_agent:
            claims = [prompt("investigate/party_claim", party=answer.party, grounds=claims or [answer.words])]
        elif answer.faults:
            claims = claims or [answer.faults[0].summary]
        else:
            claims = [prompt("investigate/no_fault_claim", grounds=claims)]
        searches = [self._view.mask(str(lookup)) for lookup in loop.memory.searches]
        findings = self._opening.found(_FINDINGS_WIDTH) if answer.clears_the_agent else ""
        shown = ClaimEvidence(self._view, self._opening.requirements, answer, searches, findings)
        scored = []
        for number, claim in enumerate(claims, 1):
            progress.info("checking claim %d of %d", number, len(claims))
            result = evaluate(loop, shown, claim)
            if isinstance(result, Unfinished):
                return result
            scored.append(result)
        return tuple(scored)

    def _keep_lead(self, faults: tuple[Fault, ...], score: float) -> None:
        if faults and score >= self._lead_score:
            self._lead, self._lead_score = faults[0], score


def _reject(memory: Memory, answer: Conclusion, reason: str) -> Rejection:
    named = f"the {answer.party}'s fault" if answer.party else "no fault"
    if answer.faults:
        fault = answer.faults[0]  # its quotes are kept, or a new conversation must seek them again
        quotes = "".join(f"; {one.step}: “{one.quote[:80]}”" for one in fault.evidence[:3])
        named = f"step {fault.step} ({one_line(fault.summary, 120)}{quotes})"
    memory.rejections.append(f"{named}: {one_line(reason, 400)}")
    return Rejection(reason)
