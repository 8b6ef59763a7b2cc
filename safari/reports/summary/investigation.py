"""An investigation in words."""

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.faults import Fault
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.detectors.registry import title_of
from safari.investigation.comparison import Divergence
from safari.investigation.result import Investigation
from safari.investigation.suspects import Comparison
from safari.reports.summary.model import GroupKey, Item, RunSummary, Sections, Tone
from safari.reports.wording import count, dotted, spending
from safari.text.excerpts import one_line

FINDINGS, GUESSES, CAUSES = "Findings", "Places to look", "Causes"
CHECKED, RIVALS, LEAD = "Fault, evidence checked", "Other candidates, unchecked", "Best lead, unchecked"
SUCCESS, AGAINST, RULE = "Evidence of success", "Against", "Broken rule"
ANSWER, WORK, PROOF = "Answer", "Work", "Evidence"
NO_FINDING = "No sign of a fault that code can see."
_MOST_RANGES = 12


def summarise(result: Investigation) -> RunSummary:
    is_checked, is_new = result.status == "attributed", bool(result.is_new)
    answers = () if result.status == "suspects" else [one for one in result.faults if one.basis == "model"]
    faults = [_fault(rank, one, is_checked and one.verified) for rank, one in enumerate(answers, 1)]
    findings = [_finding(number, one) for number, one in enumerate(result.findings, 1)]
    guesses = _guesses(result)
    status, tone, headline, caveat = _conclusion(result, faults, findings, guesses)
    cause = (result.known_cause or str(result.cause)) if is_checked else ""
    first_of_kind = {item.title: item for item in reversed(findings)}
    return RunSummary(
        status,
        tone,
        headline,
        caveat=caveat,
        weight=faults[0].confidence + is_new if cause else len(findings) / (len(findings) + 1),
        sections={
            ANSWER: [Item(result.answer)] if result.answer else [],
            PROOF: [_proof(result)] if result.party_evidence else [],
            FINDINGS: findings,
            CHECKED: [item for item in faults if item.tone == "bad"],
            RULE: _rule(answers[0]) if answers else [],
            RIVALS if is_checked else LEAD: [item for item in faults if item.tone == "doubt"],
            GUESSES: guesses,
            SUCCESS: [Item("", tone="good", quotes=result.evidence)] if result.evidence else [],
            WORK: [Item(line) for line in result.work.in_words()] if result.work else [],
            "Ruled out": [Item(one.reason, step=one.step) for one in result.ruled_out],
            AGAINST: _divergence(result.against) if result.against else [],
        },
        background=_background(result),
        facts={
            "Request": _request(result),
            "Whose fault": f"the {result.party}'s" if result.party else "",
            "Cause": cause,
            "Baseline": {True: "lacks this cause", False: "has this cause", None: ""}[result.is_new],
            "Model": result.model or "",
            "Votes": _votes(result),
            "Examples shown": f"{result.examples:,}" if result.examples else "",
            **(_coverage(result) if result.engine != "offline" else {}),
            "Spent": spending(result.usage),
        },
        group_keys=[
            *([GroupKey(CAUSES, cause, tone, faults[0], is_new)] if cause else []),
            *(GroupKey(FINDINGS, title, "bad", item) for title, item in sorted(first_of_kind.items())),
        ],
        usage=result.usage,
        steps_read=result.coverage.ranges if result.engine != "offline" else None,
    )


def either(guesses: list[Item]) -> str:
    """`steps 12, 30 or 4`"""
    *others, last = (str(item.step) for item in guesses)
    return f"steps {', '.join(others)} or {last}" if others else f"step {last}"


def _conclusion(
    result: Investigation, faults: list[Item], findings: list[Item], guesses: list[Item]
) -> tuple[str, Tone, str, str]:
    """The status, its tone, the headline and the caveat."""
    if result.status == "inconclusive":
        reason = result.reason or "no answer passed the checks"
        return "Inconclusive", "open", reason, "This is neither a fault nor a pass."
    if result.status == "unscored":
        caveat = "It is an outside agent's answer. Its quotes were found, but no evaluator scored its claims."
        return "Unscored", "doubt", _outside_answer(result, faults), caveat
    if result.status == "attributed":
        caveat = "The quotes and claims were checked. Only a replay confirms that the step decided the run."
        return (
            "New fault" if result.is_new else "Fault",
            "bad",
            f"{faults[0].place}: {faults[0].text}",
            caveat,
        )
    if result.status == "not_the_agent":
        headline = f"The fault is the {result.party}'s. {result.reason or ''}".strip()
        return (
            "Not the agent",
            "open",
            headline,
            "The quotes and the claim were checked. No step of the agent's is blamed.",
        )
    if findings:
        first, others = findings[0], len(findings) - 1
        title = "" if first.text.lower().startswith(first.title.lower()) else f", {first.title}"
        headline = f"{first.place}{title}: {first.text}" + (f" (and {others:,} more)" if others else "")
        return "Finding", "bad", headline, "The model found no fault." if result.status == "no_fault" else ""
    if result.status == "no_fault":
        return "No fault", "good", "No fault found", ""
    headline = f"If it failed, look first at {either(guesses)}." if guesses else NO_FINDING
    return "No finding", "plain", headline, f"{NO_FINDING} That does not show that the run passed."


def _outside_answer(result: Investigation, faults: list[Item]) -> str:
    if result.party_evidence:
        return f"Said to be the {result.party}'s fault. {result.answer or ''}".strip()
    return f"{faults[0].place}: {faults[0].text}" if faults else "Said to have no fault"


def _rule(fault: Fault) -> list[Item]:
    """Not where the evidence already quotes it."""
    if fault.rule is None or any(fault.rule.quote in one.quote for one in fault.evidence):
        return []
    return [Item(f'"{fault.rule.quote}"')]


def _proof(result: Investigation) -> Item:
    quotes = tuple(one for one in result.party_evidence if isinstance(one, Evidence))
    graded = tuple(one for one in result.party_evidence if isinstance(one, GraderEvidence))
    return Item("", tone="open", quotes=quotes, grader_quotes=graded)


def _request(result: Investigation) -> str:
    if (request := result.request) is None:
        return ""
    return f"{request.number}, steps {request.start}–{request.end}: {one_line(request.text, 200)}"


def _finding(number: int, finding: Finding) -> Item:
    return Item(
        finding.summary,
        label=f"F{number}",
        tone="bad",
        step=finding.step,
        title=title_of(finding.kind),
        quotes=finding.evidence,
        fix=finding.fix,
        grader_quotes=finding.grader_evidence,
        party=finding.party,
    )


def _guesses(result: Investigation) -> list[Item]:
    """A guess is only a place: it has no category, no fix and no words against the step."""
    if result.party not in (None, Party.AGENT):  # no step of the agent's is worth a look
        return []
    found = {finding.step for finding in result.findings}
    return [
        Item("", "?", "doubt", one.step, remark="a guess", agent=one.agent, confidence=one.confidence)
        for one in result.faults
        if one.basis == "guess" and one.step not in found
    ]


def _fault(rank: int, fault: Fault, is_checked: bool) -> Item:
    return Item(
        fault.summary,
        label=str(rank) if is_checked else f"{rank}?",
        tone="bad" if is_checked else "doubt",
        step=fault.step,
        last_step=fault.last_step,
        title=fault.category.replace("_", " "),
        remark=f"confidence {fault.confidence:.2f}",
        agent=fault.agent,
        position=rank,
        confidence=fault.confidence,
        quotes=fault.evidence,
        led_to=fault.led_to,
        fix=fault.fix,
        grader_quotes=fault.grader_evidence,
        party=fault.party,
        showed_at=fault.showed_at,
    )


def _divergence(against: Divergence) -> list[Item]:
    """Where the run leaves the passing one, and then what each of them did there."""
    name = against.path if against.id in against.path else f"{against.path}, run {against.id}"
    if against.step is None:
        return [Item(f"{name}: the runs never part")]
    there = "there" if against.passing_step is None else f"there, step {against.passing_step}"
    return [
        Item(f"{name}: the runs part at step {against.step}"),
        Item(against.failed_did, step=against.step, title="here"),
        Item(against.passing_did, title=there),
    ]


def _background(result: Investigation) -> Sections:
    memory = result.memory
    return {
        "The grader's output, as a model read it": [Item(result.diagnosis)] if result.diagnosis else [],
        "Claims checked": [
            Item(one.reason, title=one.claim, remark=f"{one.score:.0f} of 100") for one in result.claims
        ],
        "Suspects checked": _compared(result.comparison) if result.comparison else [],
        "Searches": [Item(lookup.found, title=lookup.call) for lookup in memory.searches],
        "The investigator's notes, unchecked": [
            *(Item(str(note), title="hypothesis") for note in memory.hypotheses),
            *(Item(question, title="open question") for question in memory.open_questions),
            *map(Item, memory.notes),
        ],
    }


def _compared(comparison: Comparison) -> list[Item]:
    suspects = [
        Item(one.objection or "no objection", step=one.step, remark=f"chance {one.probability:.2f}")
        for one in comparison.steps
    ]
    return [*suspects, Item(comparison.reason)]


def _votes(result: Investigation) -> str:
    """`2 of 3 for step 14, 1 for no step`"""
    return ", ".join(
        f"{vote.samples}{'' if number else f' of {result.samples}'} for "
        + ("no step" if vote.step is None else f"step {vote.step}")
        for number, vote in enumerate(result.votes)
    )


def _coverage(result: Investigation) -> dict[str, str]:
    coverage = result.coverage
    read = f"{coverage.turns_shown:,} of {count(coverage.turns, 'turn')}"
    spans = [str(a) if a == b else f"{a}–{b}" for a, b in coverage.ranges[:_MOST_RANGES]]
    more = ", …" if len(coverage.ranges) > _MOST_RANGES else ""
    return {
        "Read": dotted(read, count(coverage.searches, "search", "searches")),
        "Steps read": ", ".join(spans) + more if coverage.steps_read < coverage.steps else "",
        "The model's turns": f"{coverage.model_turns:,}",
    }
