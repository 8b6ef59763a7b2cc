"""Finding values that are already known to be secret, where nothing beside them says so."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, unquote

import re2

from safari.masking.values import Span

_SHORTEST = 6  # a shorter value, such as 1234, turns up by chance
_SHORTEST_INSIDE_WORDS = 12
# A default password that is also the name of a program or a role would blank out the log.
_EVERYDAY = re.compile(
    r"(?:[a-z_ -]*(?:password|passwd|secret|token|key)[a-z_ -]*|postgres(?:ql)?|mariadb|mongodb"
    r"|rabbitmq|elastic|grafana|airflow|jenkins|docker|ubuntu|oracle|django|wordpress|administrator|default"
    r"|example|testing|invalid|correct|localhost|database|development|production)",
    re.IGNORECASE,
)
_LONGEST_EVERYDAY = 16
_SENTENCE_END = re.compile(r"[.,]$|[\u3000-\ud7af]{1,20}$")  # Chinese and Japanese put no space after a value
# What a sentence, Markdown or a shell puts around a value. Each might as well be a part of it.
_SURROUNDINGS = re.compile(r"^[*_]{1,3}|(?:[.,:;!?*_)\]}>]{1,6}|(?:&&|[|;>]).{0,200}|&)$")
_COOKIE_VALUE = re.compile(r"(?:^|; )[\w.-]{1,80}=([^;]{16,})")
_ESCAPE_BEFORE = re.compile(r"(?:\\[nrt]|%[0-9A-F]{2}|\[[\d;]*m|\s-[a-zA-Z])$")  # also a colour code, or -p


class KnownSecrets:
    """One pass of RE2 finds the first characters of any of the values, however many there are."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = {form for value in values for form in _spellings(value) if _is_distinctive(form)}
        self._lengths: dict[bytes, set[int]] = defaultdict(set)
        for value in self._values:
            self._lengths[value[:_SHORTEST].encode("ascii", "replace")].add(len(value))
        options = re2.Options()
        options.max_mem = 2**30
        self._beginnings = re2.compile(b"|".join(map(re2.escape, sorted(self._lengths))), options)

    def spans(self, text: str) -> Iterator[Span]:
        if not self._values:
            return
        narrow, position = text.encode("ascii", "replace"), 0
        while match := self._beginnings.search(narrow, position):
            start = match.start()
            position = start + 1
            for length in self._lengths[match[0]]:
                if text[start : start + length] in self._values and _stands_apart(
                    text, start, start + length
                ):
                    yield start, min(start + length, len(text))
                    position = max(position, start + length - _SHORTEST)


def _spellings(value: str) -> set[str]:
    """The value as it is, in a JSON string and in a URL. It may have been found in any of the three."""
    plain = {
        value,
        value.removeprefix("+"),
        _SENTENCE_END.sub("", value),
        unquote(value),
        *_COOKIE_VALUE.findall(value),
    }
    inner = _SURROUNDINGS.sub("", value)
    if not inner.isalpha() or "**" in value:  # the password `Welcome!` must not blank out the word
        plain.add(inner)
    if "\\" in value:
        with suppress(ValueError):
            plain.add(json.loads(f'"{value}"'))
    in_json = {json.dumps(one, ensure_ascii=escaped)[1:-1] for one in plain for escaped in (True, False)}
    return plain | in_json | {quote(one, safe="", errors="replace") for one in plain if _is_distinctive(one)}


def _is_distinctive(value: str) -> bool:
    if len(value) < _SHORTEST or len(set(value)) < 3:
        return False
    return len(value) > _LONGEST_EVERYDAY or not _EVERYDAY.fullmatch(value)


def _stands_apart(text: str, start: int, end: int) -> bool:
    """The password 123456 is not in the order number 91234567."""
    value = text[start:end]
    if len(value) >= _SHORTEST_INSIDE_WORDS or not (value.isalpha() or value.isdigit()):
        return True
    before, after = text[max(start - 16, 0) : start], text[end : end + 1]
    is_joined_before = _is_word_character(before[-1:]) and not _ESCAPE_BEFORE.search(before)
    return not is_joined_before and not _is_word_character(after)


def _is_word_character(character: str) -> bool:
    return character.isascii() and character.isalnum()
