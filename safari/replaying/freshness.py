"""Whether a value that differs from the log is fresh in every run, or a fact that has changed.

A name (an id of any shape) and a reading of the clock are fresh. A word, an amount or another date is a fact.
"""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from dateutil import parser

from safari.replaying import values
from safari.replaying.values import CLOCK, DATE, DURATION, MOMENT, NUMBER, Difference, words_of

# A name and a time are put into later replies. Noise, such as a duration, is only passed over.
Kind = Literal["name", "time", "noise"]

# A bare number says nothing of itself, so the word before it tells an id from an amount.
ID_WORDS = frozenset(
    words_of("# id ids uuid number no ref key serial pk token nonce hash sha pid pgid port seed")
)
_AMOUNT_WORDS = frozenset(
    words_of("$ € £ ¥ amount total price cost balance fee credit due sum count quantity qty stock size rate")
    + words_of("score limit offset page line index priority status version")
)
_TIMING_WORDS = frozenset(words_of("elapsed duration latency took uptime ms"))
_MAKING = re.compile(r"(?i)creat|open|new|add|insert|start|make|submit|book|place|regist|post")
_MACHINES_CHOICE = re.compile(r"(?i)(?:/tmp/|/T/|localhost:|127\.0\.0\.1:|\b(?:pid|port|seed)\W{1,4})\Z")
_WITH_UNIT = re.compile(r"\d+(?:\.\d+)?([A-Za-z]{1,3})")
_SLACK_SECONDS, _DAY_SECONDS = 120, 86_400


@dataclass(frozen=True)
class Surroundings:
    """What is known of the logged text in which a difference lies."""

    text: str
    tool: str | None  # the one that was last called; None before the model's first reply
    asked_at: float | None  # when the log's request was made
    run_seconds: float  # how long the logged run had lasted by then
    later_replies: Callable[[], Iterable[str]]


def kind_of(difference: Difference, around: Surroundings) -> Kind | None:
    """None for a fact."""
    old, new = difference.logged.text, difference.sent.text
    label = values.label_at(around.text, difference.logged.start)
    if MOMENT.fullmatch(old) and MOMENT.fullmatch(new):
        return _kind_of_moment(old, new, around)
    if DURATION.fullmatch(old) and DURATION.fullmatch(new):
        return "noise"
    are_numbers = NUMBER.fullmatch(old) and NUMBER.fullmatch(new)
    if are_numbers and _TIMING_WORDS.intersection(label):
        return "noise"
    if is_amount(label):
        return None
    if are_numbers and _is_epoch(old, around.asked_at or float(new)) and _is_epoch(new, time.time()):
        return "time"
    lead_up = values.lead_up(around.text, difference.logged.start)
    if _MACHINES_CHOICE.search(lead_up) and re.fullmatch(r"[\w-]+ [\w-]+", f"{old} {new}"):
        return "name"
    if around.tool is None and sum(a != b for a, b in zip(old, new, strict=False)) < 4:
        return None  # in the task, order A-17 for A-16 is another task
    if are_numbers:
        is_whole = old.isdecimal() and new.isdecimal()
        return "name" if is_whole and (is_id(label) or _is_used_as_id(old, label, lead_up, around)) else None
    return "name" if _are_codes(old, new) else None


def is_id(label: list[str]) -> bool:
    return bool(label) and label[-1] in ID_WORDS


def is_amount(label: list[str]) -> bool:
    return not is_id(label) and bool(_AMOUNT_WORDS.intersection(label))


def is_short_number(value: str) -> bool:
    """Such a value may stand for several things in one run."""
    return value.isdecimal() and len(value) < 4


def _are_codes(old: str, new: str) -> bool:
    """Whether both are made alike, of letters and digits, and are no measure such as 12kg."""
    if not re.fullmatch(r"[\w-]+ [\w-]+", f"{old} {new}", re.ASCII):
        return False
    units = [found and found[1] for found in map(_WITH_UNIT.fullmatch, (old, new))]
    digits = [re.search(r"\d", each) for each in (old, new)]
    if (units[0] and units[0] == units[1]) or not any(digits):
        return False
    if len(old) == len(new):
        return all(digits) or len(old) >= 6  # a random one may lack digits by chance
    prefixes = [found and found.string[: found.start()] for found in digits]
    return bool(prefixes[0] and prefixes[0] == prefixes[1]) or (all(digits) and min(len(old), len(new)) >= 12)


def _is_used_as_id(number: str, label: list[str], lead_up: str, around: Surroundings) -> bool:
    """Whether a later reply passes it on as an id, or by the name of a thing that has just been made."""
    named = {*label, *words_of(around.tool or "")}
    was_made = _MAKING.search(f"{around.tool} {lead_up}")
    for reply in around.later_replies():
        for place in values.places_of(number, reply):
            used_as = values.label_at(reply, place)
            is_related = named.intersection(used_as)
            if is_id(used_as) and (is_related or not is_short_number(number)):
                return True
            if was_made and is_related and not is_amount(used_as):
                return True
    return False


def _is_epoch(number: str, now: float) -> bool:
    """In seconds, or a finer unit."""
    scales = (1, 1e3, 1e6, 1e9)
    seconds = next((now / scale for scale in scales if 1e9 < now / scale < 1e10), 0)
    return bool(seconds) and any(
        abs(float(number) / scale - seconds) < 400 * _DAY_SECONDS for scale in scales
    )


def _kind_of_moment(old: str, new: str, around: Surroundings) -> Kind | None:
    """One that moved with the clock is a time. Another time of day is noise, if past and never quoted."""
    now = datetime.now()
    then = datetime.fromtimestamp(around.asked_at) if around.asked_at else None
    clocks = [CLOCK.search(each) for each in (old, new)]
    is_past = False
    for day_first in (False, True):
        with suppress(ValueError, OverflowError):
            logged, sent = _parsed(old, then or now, day_first), _parsed(new, now, day_first)
            if _moved_alike(sent - logged, then or logged, now, around, is_date=bool(DATE.fullmatch(old))):
                return "time"
            is_past |= logged < (then or now) + timedelta(days=1)
    if not (is_past and clocks[0] and clocks[1]) or clocks[0][0] == clocks[1][0]:
        return None
    pieces = [clocks[0][1], *(date for date in DATE.findall(old) if date not in new)]
    return None if any(piece in reply for reply in around.later_replies() for piece in pieces) else "noise"


def _parsed(moment: str, today: datetime, day_first: bool) -> datetime:
    midnight = today.replace(hour=0, minute=0, second=0, microsecond=0)
    text = re.sub(r"(?<=^\d{8})[_-]", "T", moment)
    is_ambiguous = day_first and not moment[:4].isdecimal()
    parsed: datetime = parser.parse(text, default=midnight, dayfirst=is_ambiguous, ignoretz=True)
    return parsed


def _moved_alike(
    moved: timedelta, then: datetime, now: datetime, around: Surroundings, is_date: bool
) -> bool:
    if is_date:
        return moved in (now.date() - then.date(), now.astimezone(UTC).date() - then.astimezone(UTC).date())
    return abs((moved - (now - then)).total_seconds()) < around.run_seconds + _SLACK_SECONDS
