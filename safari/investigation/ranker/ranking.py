"""The offline ranker: clues from the run's signals, weighed by a small model and told with evidence."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain

from safari import masking
from safari.investigation.findings import Category, Evidence, Fault, Ranking, RuledOut
from safari.investigation.ranker import conduct, context
from safari.investigation.ranker.coding import coding_clues
from safari.investigation.ranker.model import Features, Model, shipped
from safari.investigation.ranker.restatements import restatement_clues
from safari.investigation.ranker.scene import Clue, Mark, Scene
from safari.investigation.ranker.values import value_clues
from safari.investigation.ranker.wording import WORDING
from safari.signals.actions import Effect
from safari.signals.voices import Voice, line_at, whole_words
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
    conduct.error_clues,
    conduct.claim_clues,
    conduct.silence_clues,
    conduct.loop_clues,
    conduct.write_clues,
    conduct.argument_clues,
    context.wording_clues,
    context.result_clues,
    context.answer_clues,
    context.blind_answer_clues,
    context.ending_clues,
    context.request_clues,
)

MaskedText = Callable[[int], str]


@dataclass(frozen=True)
class Examination:
    """The steps worth ranking, each with its features and the clues behind them."""

    scene: Scene
    features: dict[int, Features]
    clues: dict[int, dict[str, Clue]]


def examine(run: Run, parted_at: int | None = None) -> Examination:
    scene = Scene(run)
    features = context.context(scene)
    clues: dict[int, dict[str, Clue]] = defaultdict(dict)
    for clue in chain(*(find(scene) for find in _FINDERS), _parting(scene, parted_at)):
        own = clues[scene.author_of.get(clue.step, clue.step)]
        known = own.get(clue.name)
        if known is None or (clue.strength, bool(clue.led_to)) > (known.strength, bool(known.led_to)):
            own[clue.name] = clue
    aside = {step: found for step, found in clues.items() if step not in features and _is_aside(scene, found)}
    frequency = Counter(name for found in aside.values() for name in found)
    for step, found in clues.items():
        features.setdefault(step, {}).update({name: clue.strength for name, clue in found.items()})
        if step in aside:  # and the more such clues there are, the less each says
            features[step]["off_the_task"] = 1 + math.log(max(frequency[name] for name in found)) / 2
    for step, closeness in scene.on_thread.items():
        if closeness < 0.9 and _is_aside(scene, clues.get(step, {})):
            features[step]["off_the_task"] = -math.log(closeness + 0.1) / 2
    # A sample of the other turns keeps a long run's confidences from resting on the few that were examined.
    for turn in scene.turns[:: 1 + len(scene.turns) // _SAMPLED]:
        features.setdefault(turn.index, {"off_the_task": 1.0})
    if not any(scene.text(step).strip() for step in features):
        features = {signals.index: {} for signals in scene.steps[-100:]}
    return Examination(scene, {s: f for s, f in features.items() if scene.text(s).strip()}, clues)


def _is_aside(scene: Scene, found: dict[str, Clue]) -> bool:
    """Whether nothing ties a step of a long run to how the run ended."""
    if len(scene.thread) == len(scene.turns) or not found.keys().isdisjoint(_TIED_TO_THE_END):
        return False
    return all((clue.last_step or clue.step) < len(scene.steps) - 20 for clue in found.values())


def _parting(scene: Scene, step: int | None) -> Iterator[Clue]:
    if step is not None and 0 <= step < len(scene.steps):
        yield Clue("parted", step, (scene.call(step),))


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
    return Ranking(suspects, _ruled_out(examination.scene, {step for step, _ in best}, masked))


def _fault(
    examination: Examination, model: Model, step: int, chance: float, masked: MaskedText, mask: masking.Mask
) -> Fault:
    scene, found = examination.scene, examination.clues.get(step, {})
    weighed = sorted(found.values(), key=lambda clue: -model.score({clue.name: clue.strength}))
    telling = [
        clue
        for clue in weighed
        if clue.name in WORDING
        and (clue.name == "code_failed" or model.score({clue.name: clue.strength}) >= _TELLING)
    ]
    reasons = _distinct(telling)[:2] or [_plain(scene, step)]
    first, source = reasons[0], scene.run.steps[step]
    led_to = next((clue.led_to for clue in reasons if clue.led_to), ())
    sentences = [_reason(clue, masked, mask) for clue in reasons]
    if "carried" in found and first.name in _ABOUT_A_VALUE and first.led_to:
        sentences.insert(1, _consequence(scene, led_to))
    marks = [mark for clue in reasons for mark in clue.marks]
    if not any(at == step for at, _ in marks):
        marks.append(scene.call(step))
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
    )


def _consequence(scene: Scene, led_to: tuple[int, ...]) -> str:
    last = led_to[-1]
    if last != scene.answer:
        return f"It feeds the write at step {last}."
    write = next((step for step in led_to if scene.took_effect(scene.steps[step], Effect.WRITE)), last)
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


def _plain(scene: Scene, step: int) -> Clue:
    signals, name = scene.steps[step], "plain"
    if signals.voice is Voice.PERSON:
        name = "plain_request"
    elif signals.actions:
        name = "plain_action"
    elif scene.relays_a_page(signals):
        name = "plain_page"
    elif signals.voice is Voice.AGENT and _PLAN.search(scene.own(step)):
        name = "plain_plan"
    return Clue(name, step, (scene.call(step),))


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


def _ruled_out(scene: Scene, suspects: set[int], masked: MaskedText) -> tuple[RuledOut, ...]:
    repaired = {
        error.step: error
        for error in scene.errors
        if error.repaired_at is not None
        and not {error.step, scene.author_of.get(error.call_step or 0, error.call_step)} & suspects
    }
    # Outages first: they are what a reader of the log is likeliest to blame.
    shown = sorted(repaired.values(), key=lambda error: not error.transient)[:_MOST_RULED_OUT]
    return tuple(
        RuledOut(
            error.step, f"“{_quote((error.step, error.span), masked, 70)}”, recovered at {error.repaired_at}"
        )
        for error in sorted(shown, key=lambda error: error.step)
    )
