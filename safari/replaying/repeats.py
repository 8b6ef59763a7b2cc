"""Leaving out of a stored request what earlier ones hold. Each request repeats the conversation so far."""

from typing import Any

from msgspec.structs import replace

from safari.readers.formats.recording_lines import Repeat, RequestLine
from safari.readers.values import Json

_SHORT = 80  # characters; naming the earlier place of such a value would save nothing
_RECENT = 32  # requests to look back on, as subagents take turns


class Repeats:
    def __init__(self) -> None:
        self._recent: dict[int, Json] = {}  # whole bodies by their call, the latest last

    def left_out_of(self, line: RequestLine) -> RequestLine:
        body, whole = {}, {}
        repeats: list[Repeat] = []
        for key, value in line.body.items():
            earlier = {call: each[key] for call, each in reversed(self._recent.items()) if key in each}
            same = next((call for call, each in earlier.items() if each == value), None)
            if same is not None and _is_long(value):
                repeats.append(Repeat(key, same))
                whole[key] = earlier[same]
            elif isinstance(value, list):
                lists = {call: each for call, each in earlier.items() if isinstance(each, list)}
                body[key], whole[key] = _new_items(key, value, lists, repeats)
            else:
                body[key] = whole[key] = value
        self._recent[line.call] = whole  # with the earlier copies, so that memory holds each text once
        if len(self._recent) > _RECENT:
            del self._recent[next(iter(self._recent))]
        return replace(line, body=body, repeats=repeats)


def _is_long(value: Any) -> bool:
    return (isinstance(value, list) and len(value) > 2) or len(str(value)) > _SHORT


def _new_items(
    key: str, items: list[Any], earlier: dict[int, list[Any]], repeats: list[Repeat]
) -> tuple[list[Any], list[Any]]:
    """The items that no earlier list holds, and all items. The others are added to `repeats`."""
    new: list[Any] = []
    whole: list[Any] = []
    while (at := len(whole)) < len(items):
        call, start, count = _longest_run(items, at, earlier)
        if count and _is_long(items[at : at + count]):
            repeats.append(Repeat(key, call, count, start, at))
            whole += earlier[call][start : start + count]
        else:
            new.append(items[at])
            whole.append(items[at])
    return new, whole


def _longest_run(items: list[Any], at: int, earlier: dict[int, list[Any]]) -> tuple[int, int, int]:
    """The call, start and length of the longest earlier run of items that is like those from `at` on."""
    best = (0, 0, 0)
    for call, others in earlier.items():
        if len(others) <= best[2] or items[at] not in others:
            continue
        start = at if others[at : at + 1] == [items[at]] else others.index(items[at])
        pairs = zip(items[at:], others[start:], strict=False)
        most = min(len(items) - at, len(others) - start)
        count = next((n for n, (this, that) in enumerate(pairs) if this != that), most)
        if count > best[2]:
            best = (call, start, count)
    return best
