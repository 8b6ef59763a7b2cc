"""Putting each engine's result into words."""

from collections.abc import Iterable

from safari.investigation.comparison import Divergence
from safari.investigation.result import Investigation
from safari.judging.verdicts import Answer, Judgement
from safari.ranking.faults import Fault
from safari.reports.summary.model import (
    Item,
    RunSummary,
    Section,
    Theme,
    Tone,
    dotted,
    filled,
    in_order,
    stated,
)
from safari.reports.terminal.console import count
from safari.reports.terminal.investigate import about, dollars, place
from safari.reports.terminal.judge import spending
from safari.reports.terminal.score import LABELS, drivers_of
from safari.results import Result
from safari.scoring.result import RiskResult

_VERDICT_TONES: dict[str, Tone] = {"no": "bad", "unknown": "open", "yes": "good"}
_MOST_RANGES = 12


def summarise(result: Result) -> RunSummary:
    if isinstance(result, Investigation):
        return _investigation(result)
    if isinstance(result, RiskResult):
        return _risk(result)
    if isinstance(result, Judgement):
        return _dry_run(result) if result.estimate else _judgement(result)
    raise TypeError(f"a {type(result).__name__} cannot go in a report")


def _investigation(result: Investigation) -> RunSummary:
    status, tone, headline, caveat = _conclusion(result)
    is_verified = result.status == "attributed"
    faults = [_fault(rank, one, is_verified and one.verified) for rank, one in enumerate(result.faults, 1)]
    doubts = {"suspects": "Suspects", "inconclusive": "Best lead, unverified"}
    success = [Item("", tone="good", quotes=in_order(result.evidence))] if result.evidence else []
    sections = filled(
        Section("Verified fault", tuple(item for item in faults if item.tone == "bad")),
        Section(
            doubts.get(result.status, "Other candidates, unverified"),
            tuple(item for item in faults if item.tone == "doubt"),
        ),
        Section("Evidence of success", tuple(success)),
        Section("Against the passing run", _parting(result.against) if result.against else ()),
        Section("Ruled out", tuple(Item(one.reason, step=one.step) for one in result.ruled_out)),
        *_working(result),
    )
    themes, weight = [], 0.0
    if cause := result.cause:
        first, kind = result.faults[0], "Causes" if is_verified else "Suspected causes, unverified"
        themes = [Theme(kind, str(cause), tone, first.summary, first.step, bool(result.is_new))]
        weight = first.confidence + bool(result.is_new)
    facts = {
        "Cause" if is_verified else "Suspected cause": str(cause) if cause else None,
        "Baseline": {True: "lacks this cause", False: "has this cause", None: None}[result.is_new],
        "Model": result.model,
        "Read": _reading(result) if result.engine == "llm" else None,
        "Spent": spending(result.usage),
    }
    return RunSummary(status, tone, headline, "", caveat, weight, sections, stated(facts), tuple(themes))


def _conclusion(result: Investigation) -> tuple[str, Tone, str, str]:
    if result.status == "no_fault":
        return "No fault", "good", "No fault found.", ""
    if result.status == "inconclusive":
        reason = result.reason or "no answer was verified"
        return "Inconclusive", "open", reason, "This is neither a fault nor a pass."
    headline = f"{place(result.faults[0])}: {result.faults[0].summary}"
    if result.status == "attributed":
        return "New fault" if result.is_new else "Fault", "bad", headline, ""
    caveat = "Not findings: a first pass with no model, assuming that the run failed."
    return "Suspect", "doubt", headline, caveat


def _fault(rank: int, fault: Fault, is_verified: bool) -> Item:
    return Item(
        fault.summary,
        label=str(rank) if is_verified else f"{rank}?",
        tone="bad" if is_verified else "doubt",
        step=fault.step,
        last_step=fault.last_step,
        title=dotted(fault.agent, fault.category.replace("_", " ")),
        remark=f"confidence {fault.confidence:.2f}",
        quotes=in_order(fault.evidence),
        led_to=fault.led_to,
        fix=fault.fix,
    )


def _parting(parting: Divergence) -> tuple[Item, ...]:
    name = parting.path if parting.id in parting.path else f"{parting.path}, run {parting.id}"
    if parting.step is None:
        return (Item("The runs never part.", title=name),)
    there = None if parting.passing_step is None else f"its step {parting.passing_step}"
    return (
        Item(parting.failed_did, step=parting.step, title="the runs part here"),
        Item(parting.passing_did, title=dotted(name, there)),
    )


def _working(result: Investigation) -> Iterable[Section]:
    memory = result.memory
    lists = {
        "Claims checked": [
            Item(claim.reason, title=claim.claim, remark=f"{claim.score:.0f} of 100")
            for claim in result.claims
        ],
        "Searches": [Item(lookup.found, title=lookup.call) for lookup in memory.searches],
        "The investigator's notes, unverified": [
            *(Item(str(note), title="hypothesis") for note in memory.hypotheses),
            *(Item(question, title="open question") for question in memory.open_questions),
            *map(Item, memory.notes),
        ],
    }
    return (Section(title, tuple(items), is_aside=True) for title, items in lists.items())


def _reading(result: Investigation) -> str:
    coverage = result.coverage
    read = f"{coverage.steps_read:,} of {count(coverage.steps, 'step')}"
    if 0 < coverage.steps_read < coverage.steps:
        spans = [str(a) if a == b else f"{a}–{b}" for a, b in coverage.ranges[:_MOST_RANGES]]
        read += f" ({', '.join(spans)}{', …' if len(coverage.ranges) > _MOST_RANGES else ''})"
    return dotted(read, count(coverage.searches, "search", "searches"), count(coverage.turns, "turn"))


def _risk(result: RiskResult) -> RunSummary:
    alarm, threshold, drivers = result.first_alarm_step, result.alarm.threshold, drivers_of(result)
    episodes = tuple(
        Item(one.excerpt, str(rank), "doubt", one.step, one.last_step, LABELS[one.signal])
        for rank, one in enumerate(result.episodes, 1)
    )
    turns = tuple(
        Item(turn.excerpt, step=turn.step, title=LABELS[turn.signal], remark=f"{turn.value:.2f}")
        for turn in result.critical_turns
    )
    level = f"{threshold or 0:.2f}, set for {result.alarm.false_alarms * 100:g}% false alarms"
    missing = ", ".join(LABELS[name] for name, is_there in result.signals.items() if not is_there)
    facts = {
        "Alarm level": "not set" if threshold is None else level,
        "TRACER": dotted(
            "unavailable" if result.tracer is None else f"{result.tracer:.2f}",
            f"{result.embedder} vectors",
            missing and f"unavailable: {missing}",
        ),
        "Profile": result.profile,
    }
    why = f"raised by {', '.join(drivers)}" if drivers else "no signal stands out"
    figure = f"risk {result.risk:.2f}"
    caveat = "The profile was fitted on shorter runs, so this risk is an extrapolation."
    return RunSummary(
        status="Alarm" if alarm is not None else "Scored" if threshold is None else "No alarm",
        tone="plain" if alarm is None else "doubt",
        headline=why if alarm is None else f"alarm at step {alarm}; {why}",
        figure=figure,
        caveat=caveat if result.extrapolated else "",
        weight=result.risk,
        sections=filled(Section("Critical episodes", episodes), Section("TRACER's worst turns", turns)),
        facts=stated(facts),
        themes=tuple(
            Theme("Main reasons for alarms", driver, "doubt", figure, alarm)
            for driver in drivers[:1]
            if alarm is not None
        ),
    )


def _judgement(result: Judgement) -> RunSummary:
    yes, no, score = result.count("yes"), result.count("no"), result.score
    answers = sorted(result.answers, key=lambda answer: list(_VERDICT_TONES).index(answer.verdict))
    noes = result.failed_required or answers[:no]
    failed = f"no to {'the required ' * bool(result.failed_required)}“{noes[0].asked.question}”" if no else ""
    dimensions = [f"{name} {'unknown' if x is None else f'{x:.2f}'}" for name, x in result.dimensions.items()]
    facts = {
        "Score": None if score is None else f"{score:.2f}, the {result.score_method.replace('_', ' ')}",
        "Dimensions": dotted(*dimensions) if len(dimensions) > 1 else None,
        "Agreement": None if result.agreement is None else f"{result.agreement:.0%}",
        "Model": result.model,
        "Rubric": result.rubric,
        "Spent": spending(result.usage) if result.usage else None,
    }
    unknown = f"{result.count('unknown')} unknown" if result.count("unknown") else ""
    tone: Tone = "open" if result.reason else "bad" if no else "plain" if unknown else "good"
    return RunSummary(
        status={"open": "Inconclusive", "bad": "Has a no", "plain": "Partly answered"}.get(tone, "All yes"),
        tone=tone,
        headline=dotted(result.reason or dotted(f"{yes} of {yes + no} yes", unknown), failed),
        figure="" if score is None else f"score {score:.2f}",
        weight=1 - (score or 0),
        sections=filled(Section("Verdicts", tuple(map(_answer, answers)))),
        facts=stated(facts),
        themes=tuple(
            Theme("Questions answered no", answer.asked.question, "bad", answer.explanation)
            for answer in answers[:no]
        ),
    )


def _answer(answer: Answer) -> Item:
    remark = dotted(
        "required" if answer.asked.required else None,
        None if answer.probability is None else f"P(yes) {answer.probability:.2f}",
        f"{answer.votes.count(answer.verdict)} of {len(answer.votes)} votes" if answer.votes else None,
    )
    return Item(
        answer.explanation,
        label=answer.verdict,
        tone=_VERDICT_TONES[answer.verdict],
        title=answer.asked.question,
        remark=remark,
        quotes=in_order(answer.evidence),
    )


def _dry_run(result: Judgement) -> RunSummary:
    assert result.estimate
    expected = dotted(
        count(result.estimate.calls, "call"),
        about(result.estimate.input_tokens + result.estimate.output_tokens),
        "cost unknown" if result.estimate.cost is None else f"about {dollars(result.estimate.cost)}",
    )
    return RunSummary("Dry run", "plain", expected, caveat=f"Nothing was sent to {result.model}.")
