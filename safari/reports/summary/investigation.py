"""An investigation in words."""

from safari.investigation.comparison import Divergence
from safari.investigation.result import Investigation
from safari.ranking.faults import Fault
from safari.reports.summary.model import GroupKey, Item, RunSummary, Sections, Tone
from safari.reports.wording import count, dotted, spending

SUCCESS, AGAINST = "Evidence of success", "Against"
UNVERIFIED = {
    "suspects": "Suspects from a first pass with no model, assuming that the run failed",
    "inconclusive": "Best lead, unverified",
}
_MOST_RANGES = 12


def summarise(result: Investigation) -> RunSummary:
    is_verified, is_new = result.status == "attributed", bool(result.is_new)
    faults = [_fault(rank, one, is_verified and one.verified) for rank, one in enumerate(result.faults, 1)]
    status, tone, headline, caveat = _conclusion(result, faults)
    unverified = UNVERIFIED.get(result.status, "Other candidates, unverified")
    cause = str(result.cause or "")
    table = "Causes" if is_verified else "Suspected causes, unverified"
    return RunSummary(
        status,
        tone,
        headline,
        caveat=caveat,
        weight=faults[0].confidence + is_new if cause else 0.0,
        sections={
            "Verified fault": [item for item in faults if item.tone == "bad"],
            unverified: [item for item in faults if item.tone == "doubt"],
            SUCCESS: [Item("", tone="good", quotes=result.evidence)] if result.evidence else [],
            "Ruled out": [Item(one.reason, step=one.step) for one in result.ruled_out],
            AGAINST: _divergence(result.against) if result.against else [],
        },
        background=_background(result),
        facts={
            "Cause" if is_verified else "Suspected cause": cause,
            "Baseline": {True: "lacks this cause", False: "has this cause", None: ""}[result.is_new],
            "Model": result.model or "",
            **(_coverage(result) if result.engine == "llm" else {}),
            "Spent": spending(result.usage),
        },
        group_keys=[GroupKey(table, cause, tone, faults[0], is_new)] if cause else [],
        usage=result.usage,
        steps_read=result.coverage.ranges if result.engine == "llm" else None,
    )


def _conclusion(result: Investigation, faults: list[Item]) -> tuple[str, Tone, str, str]:
    if result.status == "no_fault":
        return "No fault", "good", "No fault found", ""
    if result.status == "inconclusive":
        reason = result.reason or "no answer was verified"
        return "Inconclusive", "open", reason, "This is neither a fault nor a pass."
    headline = f"{faults[0].place}: {faults[0].text}"
    if result.status == "attributed":
        return "New fault" if result.is_new else "Fault", "bad", headline, ""
    return "Suspect", "doubt", headline, "Not findings: nothing here has been verified."


def _fault(rank: int, fault: Fault, is_verified: bool) -> Item:
    return Item(
        fault.summary,
        label=str(rank) if is_verified else f"{rank}?",
        tone="bad" if is_verified else "doubt",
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
        "Claims checked": [
            Item(one.reason, title=one.claim, remark=f"{one.score:.0f} of 100") for one in result.claims
        ],
        "Searches": [Item(lookup.found, title=lookup.call) for lookup in memory.searches],
        "The investigator's notes, unverified": [
            *(Item(str(note), title="hypothesis") for note in memory.hypotheses),
            *(Item(question, title="open question") for question in memory.open_questions),
            *map(Item, memory.notes),
        ],
    }


def _coverage(result: Investigation) -> dict[str, str]:
    coverage = result.coverage
    read = f"{coverage.steps_read:,} of {count(coverage.steps, 'step')}"
    spans = [str(a) if a == b else f"{a}–{b}" for a, b in coverage.ranges[:_MOST_RANGES]]
    more = ", …" if len(coverage.ranges) > _MOST_RANGES else ""
    return {
        "Read": dotted(read, count(coverage.searches, "search", "searches")),
        "Steps read": ", ".join(spans) + more if coverage.steps_read < coverage.steps else "",
        "Turns": f"{coverage.turns:,}",
    }
