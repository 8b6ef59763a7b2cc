"""Cutting a folded run into pieces that each fit one call, and choosing which to read first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from safari.signals.voices import Voice, voice_of
from safari.toolbox.fold import Fold
from safari.toolbox.view import Measure, RunView, widest_fit

_FULL_ENOUGH = 0.85  # such a piece ends before the next turn, and not between a call and its result
_USUAL_STEP = 4000  # the characters of a large step at the fold's usual scale


@dataclass(frozen=True)
class Piece:
    steps: tuple[int, ...]
    text: str
    tokens: int


def pieces_of(
    view: RunView, steps: Sequence[int], room: int, measure: Measure, scale: float
) -> Iterator[Piece]:
    """Each is folded by itself, so that it never refers to a line of another."""
    fold, numbers, texts, used = Fold(view, scale), list[int](), list[str](), 0
    for step in steps:
        text = fold.step(step)
        size = measure(text) + 1
        is_a_break = used >= _FULL_ENOUGH * room and voice_of(view.run.steps[step]) is not Voice.TOOL
        if numbers and (is_a_break or used + size > room):
            yield Piece(tuple(numbers), "\n".join(texts), used)
            fold, numbers, texts, used = Fold(view, scale), [], [], 0
            text = fold.step(step)
            size = measure(text) + 1
        if size > room:
            text = _narrowed(view, step, room, measure)
            size = measure(text) + 1
        numbers.append(step)
        texts.append(text)
        used += size
    if numbers:
        yield Piece(tuple(numbers), "\n".join(texts), used)


def likeliest_first(view: RunView, pieces: Sequence[Piece], chances: Mapping[int, float]) -> list[Piece]:
    """The end and the start; then by the offline ranker's chances; then by errors and the user's turns."""

    def promise(piece: Piece) -> tuple[bool, float, int, int]:
        steps = [view.run.steps[number] for number in piece.steps]
        events = sum(step.is_error or voice_of(step) is Voice.PERSON for step in steps)
        is_at_an_end = piece is pieces[0] or piece is pieces[-1]
        return is_at_an_end, sum(chances.get(number, 0.0) for number in piece.steps), events, piece.steps[0]

    return sorted(pieces, key=promise, reverse=True)


def _narrowed(view: RunView, step: int, room: int, measure: Measure) -> str:
    """A step that is too large by itself, such as one with fifty calls."""

    def render(width: int) -> str:
        return Fold(view, min(width / _USUAL_STEP, 1.0)).step(step)[: max(width, 60)]

    return widest_fit(render, room - 1, measure)[0]
