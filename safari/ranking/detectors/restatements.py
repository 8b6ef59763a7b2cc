"""Dates and small counts that changed between a result and the next turn. Both are too common to index."""

import re
from collections.abc import Iterator

from safari.ranking.run_index import Clue, RunIndex
from safari.signals.actions import Effect
from safari.text.excerpts import Span

_SHORT = 1500  # characters; in a longer result, some value is alike by chance
_VALUE = re.compile(r"(?<![\w./-])(?<!\d[:,])(?:\d{4}-\d\d-\d\d|[1-9]\d(?![\w%/-]|[.,:]\d))", re.ASCII)
_WORD = re.compile(r"[a-z]{4,}")
_MOST_RIVALS = 6
_MOST = 20


def restatement_clues(log: RunIndex) -> Iterator[Clue]:
    """Only two digits that changed places count, in a value that a write or the answer then uses."""
    used = {} if log.is_conversation else _used_at_the_end(log)  # people give dates and counts in words
    found = 0
    for turn in log.turns if used else ():
        step, source = turn.index, turn.index - 1
        if log.steps[source].answers is None or len(log.text(source)) > _SHORT or step == 0:
            continue
        text = log.own_text(step, _SHORT)
        for stated in _VALUE.finditer(text):
            meant = stated[0] in used and _meant(stated, text, log.text(source))
            if meant and stated[0] not in log.run.task and used[stated[0]][-1] >= step:
                marks = ((step, stated.span()), (source, meant))
                led_to = tuple(later for later in used[stated[0]] if later > step)
                results = log.run.steps[source].results
                yield Clue(
                    "miscopied", step, marks, led_to, results[0].name if results else None, strength=0.8
                )
                yield Clue("carried", step, marks, led_to)
                found += 1
        if found >= _MOST:
            return


def _used_at_the_end(log: RunIndex) -> dict[str, list[int]]:
    writes = [turn.index for turn in log.turns if turn.actions and log.took_effect(turn, Effect.WRITE)]
    used: dict[str, list[int]] = {}
    for step in sorted({*writes[-3:], *([] if log.answer is None else [log.answer])}):
        for value in set(_VALUE.findall(log.own_text(step))):
            used.setdefault(value, []).append(step)
    return used


def _meant(stated: re.Match[str], text: str, source: str) -> Span | None:
    if stated[0] in source or len(_VALUE.findall(source)) > _MOST_RIVALS:
        return None
    for given in _VALUE.finditer(source):
        is_shuffled = sorted(given[0]) == sorted(stated[0]) and given[0] not in text
        # Two digits are shuffled by chance too often, unless the same word goes with both.
        if is_shuffled and (len(given[0]) > 2 or _words_beside(given) & _words_beside(stated)):
            return given.span()
    return None


def _words_beside(value: re.Match[str]) -> set[str]:
    return set(_WORD.findall(value.string[max(0, value.start() - 20) : value.end() + 20].lower()))
