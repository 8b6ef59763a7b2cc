"""A model's `submit` call as an answer, with its quotes found in the log."""

import re
from dataclasses import dataclass, replace
from typing import Any

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.faults import Category, Fault, Rule
from safari.answers.party import Party
from safari.investigation.citations import Citations, Cited
from safari.investigation.result import ScoredClaim
from safari.investigation.suspects import Comparison
from safari.resources import prompt
from safari.signals.voices import Voice, voice_of
from safari.text.excerpts import one_line
from safari.toolbox.evidence import find_passage
from safari.toolbox.view import RunView

_UNSTATED_CONFIDENCE = 0.5  # for a fault that is submitted without one
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')
_SHORTEST_QUOTED = 25  # characters; a shorter passage in quotation marks is a name or a term


@dataclass(frozen=True)
class Conclusion:
    """An answer whose quotes were found: faults, another party's fault, or else evidence of success."""

    faults: tuple[Fault, ...]
    evidence: tuple[Evidence, ...]
    grader_evidence: tuple[GraderEvidence, ...] = ()
    party: Party | None = None
    words: str = ""  # the reply to the user's question, or what broke
    rules: tuple[Rule, ...] = ()  # all that it quotes of the standing instructions
    claims: tuple[ScoredClaim, ...] = ()
    comparison: Comparison | None = None
    warnings: tuple[str, ...] = ()

    @property
    def clears_the_agent(self) -> bool:
        return self.party not in (None, Party.AGENT)


def read_answer(
    view: RunView, submitted: dict[str, Any], most_faults: int, ask: str = ""
) -> tuple[Conclusion, str]:
    """The answer with the quotes that were found, and what is wrong with it, if anything."""
    citations = Citations(view)
    faults = _faults(view, submitted["faults"][:most_faults], citations)
    cited = citations.cite(submitted.get("evidence", []))
    words = view.mask(submitted.get("answer", "").strip())
    answer = Conclusion(
        faults, cited.evidence, cited.grader_evidence, words=words, rules=tuple(citations.rules)
    )
    answer = _with_party(view, answer, submitted.get("party", "").strip().lower())
    problems = citations.problems or _missing_evidence(answer) or _unfound_quotes(view, answer, ask)
    return answer, prompt("investigate/bad_quotes", problems=problems) if problems else ""


def fault_at(view: RunView, item: dict[str, Any], cited: Cited | None = None) -> Fault:
    step, cited = view.run.steps[item["step"]], cited or Cited()
    category = item.get("category", "").lower().replace(" ", "_")
    tools = [call.name for call in step.tool_calls] or [result.name for result in step.results]
    last_step = min(item.get("last_step", step.index), view.last)
    led_to = tuple(sorted({later for later in item.get("led_to", []) if step.index < later <= view.last}))
    showed_at = item.get("showed_at", -1)
    return Fault(
        step=step.index,
        source_id=step.source_id,
        agent=view.agent(step.index),
        category=Category(category) if category in tuple(Category) else Category.OTHER,
        confidence=as_share(item.get("confidence", _UNSTATED_CONFIDENCE)),
        summary=view.mask(item["summary"]),
        fix=view.mask(item.get("fix", "")),
        evidence=cited.evidence,
        grader_evidence=cited.grader_evidence,
        rule=cited.rule,
        led_to=led_to,
        tool=view.mask(tools[0]) if tools and tools[0] else None,
        last_step=last_step if last_step > step.index else None,
        showed_at=showed_at if step.index <= showed_at <= view.last else None,
    )


def as_share(confidence: float) -> float:
    """Some models give a percentage."""
    return min(max(confidence / 100 if confidence > 1 else confidence, 0.0), 1.0)


def _faults(view: RunView, submitted: list[dict[str, Any]], citations: Citations) -> tuple[Fault, ...]:
    faults: dict[int, Fault] = {}
    for item in submitted:
        step = item["step"]
        if not view.has(step):
            citations.problems.append(view.no_such_step(step))
        elif step >= view.run.scope.stop:
            citations.problems.append(f"Step {step} comes after the request that is in question.")
        elif not item["summary"].strip():
            citations.problems.append(f"The fault at step {step} needs a summary.")
        else:
            cited = citations.cite(item.get("evidence", []), item.get("rule", ""))
            faults.setdefault(step, fault_at(view, item, cited))
    return tuple(faults.values())


def _with_party(view: RunView, answer: Conclusion, named: str) -> Conclusion:
    """Where the fault is another's, none of the agent's steps is blamed. Their quotes stay, as evidence."""
    party = Party(named) if named in tuple(Party) else None
    if party in (None, Party.AGENT):
        faults = tuple(replace(fault, party=_party_of_step(view, fault.step)) for fault in answer.faults)
        return replace(answer, faults=faults, party=party or (Party.AGENT if faults else None))
    first = answer.faults[:1]
    evidence = [*answer.evidence, *(quote for fault in first for quote in fault.evidence)]
    grader_evidence = [
        *answer.grader_evidence,
        *(quote for fault in first for quote in fault.grader_evidence),
    ]
    others = (fault for fault in answer.faults if _party_of_step(view, fault.step) is None)
    return replace(
        answer,
        party=party,
        faults=tuple(replace(fault, party=party) for fault in others),
        evidence=tuple(dict.fromkeys(evidence)),
        grader_evidence=tuple(dict.fromkeys(grader_evidence)),
        words=answer.words or "".join(fault.summary for fault in first),
    )


def _party_of_step(view: RunView, step: int) -> Party | None:
    return Party.AGENT if voice_of(view.run.steps[step]) is Voice.AGENT else None


def _missing_evidence(answer: Conclusion) -> list[str]:
    if answer.clears_the_agent:
        has_proof = answer.evidence or answer.grader_evidence
        return [] if has_proof else [f"`evidence` must quote what shows that the {answer.party} is at fault."]
    if answer.faults:
        first = answer.faults[0]
        return [] if first.evidence else [f"The fault at step {first.step} needs a quote from a step."]
    if answer.party is Party.AGENT:
        return ["If the agent is at fault, name the step. If the run succeeded, leave `party` out."]
    return (
        []
        if answer.evidence
        else ["With no faults, `evidence` must quote what shows that the run succeeded."]
    )


def _unfound_quotes(view: RunView, answer: Conclusion, ask: str) -> list[str]:
    """What the reply to the user puts in quotation marks must stand in a step that it cites."""
    quotes = [*answer.evidence, *(quote for fault in answer.faults for quote in fault.evidence)]
    steps = {quote.step for quote in quotes} | {fault.step for fault in answer.faults}
    sources = [*map(view.text, steps), *(rule.quote for rule in answer.rules), view.grader_output]
    sources += [view.mask(ask), view.mask(view.run.task)]
    passages = (passage.strip(" .,;…") for passage in _QUOTED.findall(answer.words))
    return [
        f"`answer` quotes “{one_line(passage, 50)}”, which is in no step that you cite. Cite it, or reword."
        for passage in passages
        if len(passage) >= _SHORTEST_QUOTED and not any(find_passage(text, passage) for text in sources)
    ]
