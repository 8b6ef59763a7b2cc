"""One try's fresh values: learning what stands for each logged one, and putting it into served replies."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from safari.replaying import values
from safari.replaying.freshness import (
    ID_WORDS,
    Kind,
    Surroundings,
    is_amount,
    is_id,
    is_short_number,
    kind_of,
)
from safari.replaying.values import DATE, Difference

_SAID = frozenset({"content", "text", "delta", "arguments", "partial_json", "input"})  # texts of a reply
_ARGUMENTS = frozenset({"input", "args", "action", "operation"})  # a call's arguments, as an object
_SHORT_HASH = re.compile(r"\b[0-9a-f]{7,39}\b")


@dataclass(frozen=True)
class Pair:
    logged: str
    sent: str
    kind: Kind
    subject: frozenset[str] = frozenset()  # words for what it names, such as "ticket"


class Unsure(Exception):
    """A logged call holds a number that may or may not be an id that has changed."""


class Carried:
    def __init__(self) -> None:
        self._pairs: dict[str, list[Pair]] = {}  # by the logged value, the latest first
        self.used: set[tuple[str, str]] = set()  # the pairs that went into a reply

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def learn(self, pair: Pair) -> None:
        if pair.kind != "noise":
            self._pairs.setdefault(pair.logged, []).insert(0, pair)
        old, new = (DATE.match(each) for each in (pair.logged, pair.sent))
        if pair.kind == "time" and old and new and pair.logged != old[0] != new[0]:
            self.learn(Pair(old[0], new[0], "time"))  # a reply may quote only the day

    def explains(self, difference: Difference, logged_text: str) -> bool:
        old, new = difference.logged.text, difference.sent.text
        if old.isdecimal() and is_amount(values.label_at(logged_text, difference.logged.start)):
            return False
        if any(pair.sent == new for pair in self._pairs.get(old, ())):
            return True
        return not old.isdecimal() and _replaced(old, self._changes(old, ())) == new  # as part of a word

    def new_pair(
        self, difference: Difference, around: Surroundings, earlier: Iterable[tuple[str, str]]
    ) -> Pair | None:
        """None if the difference is no fresh value. `earlier` are the texts before it, as logged and sent."""
        old, new = difference.logged.text, difference.sent.text
        if difference.logged.may_vary and difference.sent.may_vary:
            return Pair(old, new, "name", _subject(difference, around))
        if (kind := kind_of(difference, around)) != "name":
            return kind and Pair(old, new, kind)
        pair = Pair(old, new, kind, _subject(difference, around))
        for logged, sent in earlier:  # a name that the run has met before is not fresh
            if _is_named(old, logged, pair) or _is_named(new, sent, pair):
                return None
        return pair

    def put_into(self, reply: Any, history: list[tuple[str, str]]) -> Any:
        """A reply's JSON with the live values. The ids of calls stay, as does reasoning, which is signed."""

        def said(text: str) -> str:
            changes = list(self._changes(text, history))
            self.used.update((pair.logged, pair.sent) for _, _, pair in changes)
            return _replaced(text, changes)

        def walk(value: Any, key: str) -> Any:
            if isinstance(value, dict) and key in _ARGUMENTS:
                return _with_text_changed(value, said(json.dumps(value, ensure_ascii=False)))
            if isinstance(value, dict) and not _is_reasoning(value):
                return {name: walk(each, name) for name, each in value.items()}
            if isinstance(value, list):
                return [walk(each, key) for each in value]
            return said(value) if isinstance(value, str) and key in _SAID else value

        return walk(reply, "")

    def check_call(self, arguments: str, history: list[tuple[str, str]]) -> None:
        """Raise `Unsure` rather than serve a call that may pass on an id of the log."""
        changed = {pair.logged for _, _, pair in self._changes(arguments, history)}
        for old in filter(is_short_number, self._pairs.keys() - changed):
            for place in values.places_of(old, arguments):
                label = values.label_at(arguments, place)
                if not is_amount(label) and not (set(label) - ID_WORDS and _is_shared(old, label, history)):
                    raise Unsure(old, self._pairs[old][0].sent)

    def _changes(self, text: str, history: Iterable[tuple[str, str]]) -> Iterator[tuple[int, str, Pair]]:
        """The place, the live value and its pair, for each logged value in the text."""
        for old in [old for old in self._pairs if old in text]:
            for place in values.places_of(old, text):
                if pair := self._pair_for(old, values.label_at(text, place), history):
                    yield place, old, pair
        for short in _SHORT_HASH.finditer(text):
            for old, (pair, *_) in self._pairs.items():
                if len(old) >= 40 and old.startswith(short[0]):
                    yield short.start(), short[0], pair

    def _pair_for(self, old: str, label: list[str], history: Iterable[tuple[str, str]]) -> Pair | None:
        pairs = self._pairs[old]
        if old.isdecimal() and is_amount(label):
            return None
        if alike := next((pair for pair in pairs if pair.subject.intersection(label)), None):
            return alike
        if not is_short_number(old):
            return pairs[0]
        return pairs[0] if is_id(label) and len(pairs) == 1 and not _is_shared(old, label, history) else None


def _subject(difference: Difference, around: Surroundings) -> frozenset[str]:
    """By its own label, or where that is only "id", by the word before it and the tool that gave it."""
    start = difference.logged.start
    own = set(values.label_at(around.text, start)) - ID_WORDS
    near = values.words_of(values.lead_up(around.text, start))[-2:] + values.words_of(around.tool or "")
    return frozenset(own or set(near) - ID_WORDS)


def _is_named(value: str, text: str, pair: Pair) -> bool:
    labels = (values.label_at(text, place) for place in values.places_of(value, text))
    if is_short_number(value):
        return any(pair.subject.intersection(label) for label in labels)
    return any(not is_amount(label) for label in labels)


def _is_shared(number: str, label: list[str], history: Iterable[tuple[str, str]]) -> bool:
    """Whether the run knows this number for something else too, which has not changed."""
    for logged, sent in history:
        if any(True for _ in values.places_of(number, logged)):
            labels = (values.label_at(sent, place) for place in values.places_of(number, sent))
            if any(is_id(other) or set(other).intersection(label) for other in labels):
                return True
    return False


def _replaced(text: str, changes: Iterable[tuple[int, str, Pair]]) -> str:
    """All at once, as one's live value may be another's logged one. Of two that overlap, the longer wins."""
    pieces, done = [], 0
    for place, old, pair in sorted(changes, key=lambda change: (change[0], -len(change[1]))):
        if place >= done:
            pieces += [text[done:place], pair.sent if old == pair.logged else pair.sent[: len(old)]]
            done = place + len(old)
    return "".join([*pieces, text[done:]])


def _with_text_changed(arguments: Any, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:  # a number has given way to a word
        raise Unsure(json.dumps(arguments), text) from error


def _is_reasoning(part: dict[str, Any]) -> bool:
    return part.get("thought") is True or "reasoning" in str(part.get("type"))
