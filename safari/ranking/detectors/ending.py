"""Clues from a run that stops early: an unanswered user, a crash, or no answer."""

import re
from collections.abc import Iterator

from safari.ranking.run_index import Clue, RunIndex
from safari.signals.ending import announced_answer
from safari.signals.errors import find_error
from safari.signals.voices import Voice

_FAREWELL = re.compile(r"thank|bye|###|that.s all|that is all", re.IGNORECASE)
_SIGN_OFF = re.compile(r"bye|all set|that.s all|that is all", re.IGNORECASE)


def ending_clues(log: RunIndex) -> Iterator[Clue]:
    if not log.turns or log.turns[-1].index != len(log.steps) - 1:
        return
    last = log.turns[-1]
    text = log.text(last.index)
    if last.voice is Voice.PERSON:
        _, asks, rest = text[:2000].rpartition("?")
        if len(log.turns) > 1 and not (_SIGN_OFF if asks else _FAREWELL).search(rest):
            yield Clue("left_unanswered", last.index, (log.call_span(last.index),))
    elif (crash := text.find("Traceback (most recent call last)")) >= 0:
        found = find_error(text, crash, len(text), flagged=True, exit_code=None, shows_file=False)
        has_answer = announced_answer(log.run.steps[last.index]) is not None
        detail = "a crash, and an answer given in spite of it" if has_answer else "a crash"
        yield Clue(
            "stopped_here", last.index, ((last.index, found[0] if found else (crash, crash)),), detail=detail
        )
    elif log.relays_a_page(last) and announced_answer(log.run.steps[last.index]) is None:
        yield Clue("stopped_here", last.index, (log.call_span(last.index),), detail="no answer")
