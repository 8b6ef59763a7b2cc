"""The offline ranker: clues from the run's signals, weighed by a small model and told with evidence."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain

from safari import masking
from safari.ranking.detectors import answer, claims, ending, errors, loops, writes
from safari.ranking.detectors.coding import coding_clues
from safari.ranking.detectors.restatements import restatement_clues
from safari.ranking.detectors.values import value_clues
from safari.ranking.faults import Category, Fault, Ranking, RuledOut
from safari.ranking.model import Features, Model, shipped
from safari.ranking.position_features import position_features
from safari.ranking.run_index import Clue, Mark, RunIndex
from safari.ranking.wording import WORDING
from safari.signals.actions import Effect
from safari.signals.voices import Voice
from safari.text.excerpts import line_at, whole_words
from safari.toolbox.evidence import Evidence
from safari.trajectory import Run

_SUREST = 0.9  # the labelled runs give no ground for more
_SUREST_WITHOUT_A_SIGN = 0.5  # being a short run's only turn is no ground either
_MOST_RULED_OUT = 5
_SAMPLED = 150
_TELLING = 0.25  # the least that a clue must add to a score to be given as a reason
_PLAN = re.compile(r"\bplan\b[^\n]{0,80}\n\s{0,9}(?:1\.|- )", re.IGNORECASE)
_TIED_TO_THE_END = (
    "carried",
    "broke_tests",
    "edit_left_failing",
    "changed_source",
    "in_final_change",
    "parted",
)
_GENERAL = ("write", "first_write", "concluded")
_ABOUT_A_VALUE = ("miscopied", "misquoted", "wrong_field", "unsourced", "invented")
_FINDERS = (
    value_clues,
    restatement_clues,
    coding_clues,
    errors.error_clues,
    claims.claim_clues,
    claims.silence_clues,
    loops.loop_clues,
    writes.write_clues,
    writes.argument_clues,
    claims.wording_clues,
    claims.result_clues,
    answer.answer_clues,
    answer.blind_answer_clues,
    ending.ending_clues,
    writes.request_clues,
)

MaskedText = Callable[[int], str]


@dataclass(frozen=True)
class Examination:
    """The steps worth ranking, each with its features and the clues behind them."""

    log: RunIndex
    features: dict[int, Features]
    clues: dict[int, dict[str, Clue]]


def examine(run: Run, parted_at: int | None = None) -> Examination:
    log = RunIndex(run)
    features = position_features(log)
    clues: dict[int, dict[str, Clue]] = defaultdict(dict)
    for clue in chain(*(find(log) for find in _FINDERS), _parting(log, parted_at)):
        own = clues[log.author_of.get(clue.step, clue.step)]
        known = own.get(clue.name)
        if known is None or (clue.strength, bool(clue.led_to)) > (known.strength, bool(known.led_to)):
            own[clue.name] = clue
    aside = {step: found for step, found in clues.items() if step not in features and _is_aside(log, found)}
    frequency = Counter(name for found in aside.values() for name in found)
    for step, found in clues.items():
        features.setdefault(step, {}).update({name: clue.strength for name, clue in found.items()})
        if step in aside:  # and the more such clues there are, the less each says
            features[step]["off_the_task"] = 1 + math.log(max(frequency[name] for name in found)) / 2
    for step, closeness in log.relevance.items():
        if closeness < 0.9 and _is_aside(log, clues.get(step, {})):
            features[step]["off_the_task"] = -math.log(closeness + 0.1) / 2
    # A sample of the other turns keeps a long run's confidences from resting on the few that were examined.
    for turn in log.turns[:: 1 + len(log.turns) // _SAMPLED]:
        features.setdefault(turn.index, {"off_the_task": 1.0})
    if not any(log.text(step).strip() for step in features):
        features = {signals.index: {} for signals in log.steps[-100:]}
    return Examination(log, {s: f for s, f in features.items() if log.text(s).strip()}, clues)


def _is_aside(log: RunIndex, found: dict[str, Clue]) -> bool:
    """Whether nothing ties a step of a long run to how the run ended."""
    if len(log.relevant_turns) == len(log.turns) or not found.keys().isdisjoint(_TIED_TO_THE_END):
        return False
    return all((clue.last_step or clue.step) < len(log.steps) - 20 for clue in found.values())


def _parting(log: RunIndex, step: int | None) -> Iterator[Clue]:
    if step is not None and 0 <= step < len(log.steps):
        yield Clue("parted", step, (log.call_span(step),))


def rank(
    run: Run, *, top: int = 3, mask: masking.Mask = masking.mask, parted_at: int | None = None
) -> Ranking:
    """The likeliest decisive steps of a run that is taken to have failed.

    `parted_at` is the step where it departs from a passing run of the same task.
    """
    examination, model = examine(run, parted_at), shipped()
    masked = cache(lambda step: mask(run.steps[step].text))
    best = list(model.chances(examination.features).items())[:top]
    suspects = tuple(_fault(examination, model, step, chance, masked, mask) for step, chance in best)
    return Ranking(suspects, _ruled_out(examination.log, {step for step, _ in best}, masked))


def _fault(
    examination: Examination, model: Model, step: int, chance: float, masked: MaskedText, mask: masking.Mask
) -> Fault:
    log, found = examination.log, examination.clues.get(step, {})
    weighed = sorted(found.values(), key=lambda clue: -model.score({clue.name: clue.strength}))
    telling = [
        clue
        for clue in weighed
        if clue.name in WORDING
        and (clue.name == "code_failed" or model.score({clue.name: clue.strength}) >= _TELLING)
    ]
    reasons = _distinct(telling)[:2] or [_plain(log, step)]
    first, source = reasons[0], log.run.steps[step]
    led_to = next((clue.led_to for clue in reasons if clue.led_to), ())
    sentences = [_reason(clue, masked, mask) for clue in reasons]
    if "carried" in found and first.name in _ABOUT_A_VALUE and first.led_to:
        sentences.insert(1, _consequence(log, led_to))
    marks = [mark for clue in reasons for mark in clue.marks]
    if not any(at == step for at, _ in marks):
        marks.append(log.call_span(step))
    tool = next((clue.tool for clue in reasons if clue.tool), None)
    category = WORDING[first.name].category
    if category is Category.BAD_TOOL_CALL and not source.tool_calls:
        category = Category.BAD_CODE
    return Fault(
        step=step,
        source_id=source.source_id and mask(source.source_id),
        agent=mask(source.agent),
        category=category,
        confidence=round(min(chance, _SUREST if telling else _SUREST_WITHOUT_A_SIGN), 3),
        summary=" ".join(sentences),
        fix=WORDING[first.name].fix,
        evidence=_evidence(marks, masked) or _opening(step, masked),
        led_to=led_to,
        tool=tool and mask(tool),
        last_step=first.last_step,
        basis="guess",
    )


def _consequence(log: RunIndex, led_to: tuple[int, ...]) -> str:
    last = led_to[-1]
    if last != log.answer:
        return f"It feeds the write at step {last}."
    write = next((step for step in led_to if log.took_effect(log.steps[step], Effect.WRITE)), last)
    also = f"the write at step {write} and " if write != last else ""
    return f"It feeds {also}the final answer at step {last}."


def _distinct(clues: list[Clue]) -> list[Clue]:
    """Specific reasons before general ones, and none that repeats another."""
    kept: list[Clue] = []
    for clue in [clue for clue in clues if clue.name not in _GENERAL] or clues[:1]:
        is_told = any(
            clue.marks[0] in other.marks or _overlap(clue.marks[0], other.marks[0]) for other in kept
        )
        if not is_told or clue.name == "untested_edit":
            kept.append(clue)
    return kept


def _overlap(one: Mark, other: Mark) -> bool:
    return one[0] == other[0] and one[1][0] < other[1][1] and other[1][0] < one[1][1]


def _plain(log: RunIndex, step: int) -> Clue:
    signals, name = log.steps[step], "plain"
    if signals.voice is Voice.PERSON:
        name = "plain_request"
    elif signals.actions:
        name = "plain_action"
    elif log.relays_a_page(signals):
        name = "plain_page"
    elif signals.voice is Voice.AGENT and _PLAN.search(log.own_text(step)):
        name = "plain_plan"
    return Clue(name, step, (log.call_span(step),))


def _quote(mark: Mark, masked: MaskedText, width: int = 90) -> str:
    step, (start, end) = mark
    line = " ".join(masked(step)[start:end].strip("=\n ").split())
    return line if len(line) <= width else line[: whole_words(line, 0, width - 1)[1]].rstrip() + "…"


def _reason(clue: Clue, masked: MaskedText, mask: masking.Mask) -> str:
    tool = mask(clue.tool) if clue.tool else None
    return WORDING[clue.name].reason.format(
        *(_quote(mark, masked) for mark in clue.marks),
        **{f"at{number}": step for number, (step, _) in enumerate(clue.marks)},
        tool=tool or "a tool",
        action=f"call to {tool}" if tool else "code",
        count=clue.count,
        detail=mask(clue.detail),
    )


def _evidence(marks: list[Mark], masked: MaskedText) -> tuple[Evidence, ...]:
    """Each mark with enough of its line to be understood, in the order of the run."""
    found: list[Evidence] = []
    for step, (start, end) in sorted(marks):
        text = masked(step)
        if found and found[-1].step == step and end <= found[-1].end:
            continue
        if end - start < 60:
            low, high = line_at(text, start, 60)[0], line_at(text, end, 60)[1]
            # Where the line goes on, cut at a space.
            start = text.find(" ", low, start) + 1 or low if start - low == 60 else low
            end = max(end, text.rfind(" ", end, high)) if high - end == 60 else high
        start, end = whole_words(text, start, min(end, len(text)))
        quote = text[start:end].strip()
        if quote:
            start = text.index(quote, start)
            found.append(Evidence(step, quote, start, start + len(quote)))
    return tuple(found)


def _opening(step: int, masked: MaskedText) -> tuple[Evidence, ...]:
    start = len(masked(step)) - len(masked(step).lstrip())
    return _evidence([(step, (start, start + 160))], masked)


def _ruled_out(log: RunIndex, suspects: set[int], masked: MaskedText) -> tuple[RuledOut, ...]:
    repaired = {
        error.step: error
        for error in log.errors
        if error.repaired_at is not None
        and not {error.step, log.author_of.get(error.call_step or 0, error.call_step)} & suspects
    }
    # Outages first: they are what a reader of the log is likeliest to blame.
    shown = sorted(repaired.values(), key=lambda error: not error.transient)[:_MOST_RULED_OUT]
    return tuple(
        RuledOut(
            error.step, f"“{_quote((error.step, error.span), masked, 70)}”, recovered at {error.repaired_at}"
        )
        for error in sorted(shown, key=lambda error: error.step)
    )
