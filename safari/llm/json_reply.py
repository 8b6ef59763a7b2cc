"""Finding the JSON in a reply that may wrap it in prose or a code fence."""

import json
import re
from typing import Any

from safari.text.decoding import without_surrogates

_OPENING = re.compile(r'\{\s*["}]')
_BRACE_OR_STRING = re.compile(r'[{}]|"(?:[^"\\]|\\.)*+"?', re.DOTALL)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse)  # models put raw line breaks in strings


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for match in _BRACE_OR_STRING.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 0:
            return match.end()
    return None


def after_thinking(text: str) -> str:
    """A reply without the <think> block that some models open it with."""
    return text.partition("</think>")[2] if text.lstrip().startswith("<think>") else text


def json_object(text: str) -> dict[str, Any] | None:
    """The last whole object at the top level, as drafts and quotations come before an answer.

    None if the reply ends in a broken one: an object nested in that, or an earlier draft, is not the answer.
    """
    text = after_thinking(text)
    last, end = None, 0
    while opening := _OPENING.search(text, end):
        closing = _closing(text, opening.start())
        if closing is None:
            return None
        candidate, end = text[opening.start() : closing], closing
        if last is None or '"' in candidate:  # a stray {} in closing prose answers nothing
            last = candidate
    try:
        found: dict[str, Any] | None = _DECODER.decode(last) if last else None
        if last and "\\ud" in last.lower():  # half of an escaped emoji, which no output can encode
            found = json.loads(without_surrogates(json.dumps(found, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None
    return found
