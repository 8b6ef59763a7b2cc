"""Finding the files that are pages of one export, so that a run which spans several is read whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from safari.errors import InputError
from safari.readers import registry
from safari.readers.bytes import unpacking
from safari.readers.bytes.source import ReadOptions
from safari.readers.containers import records_in
from safari.readers.pages import Page, page_of
from safari.readers.scalars import as_name
from safari.readers.values import Json, as_dict, dicts, dig, first

_LISTS = ("data", "items", "runs", "traces", "messages")
_TRACERS = ("langfuse", "langsmith")  # their exports list spans, so a trace may be cut anywhere
_LARGEST = 256 * 2**20  # a page is parsed twice, and held in memory with the others


@dataclass
class _Part:
    path: str
    kind: tuple[str, str | None]  # its format, and the key under which a page lists its items
    page: Page | None
    traces: set[str | None]
    spans: set[str | None]
    parents: set[str | None]

    @property
    def has_more(self) -> bool:
        page = self.page
        return bool(page and (page.more or (page.number or 0) < (page.total or 0)))


def find_exports(paths: Sequence[str]) -> list[list[str]]:
    """Each set of these files that is one export, in the order of its pages."""
    kinds: dict[object, list[_Part]] = {}
    for path in sorted(paths, key=_natural_order):
        if part := _describe(path):
            kinds.setdefault(part.kind, []).append(part)
    exports = [
        export
        for parts in kinds.values()
        for export in (_by_trace(parts) if parts[0].kind[0] in _TRACERS else _by_cursor(parts))
    ]
    return [[part.path for part in sorted(export, key=_place)] for export in exports if len(export) > 1]


def joined_pages(paths: Sequence[str], options: ReadOptions) -> bytes:
    """The pages as the content of one file."""
    pages = [_records(path, options) for path in paths]
    records = [record for page in pages for record in page]
    key = _list_key(records[0]) if records else None
    if key and registry.recognise([(None, each) for each in records]) not in _TRACERS:
        records = [{key: [item for record in records for item in dicts(dig(record, key))]}]
    return b"".join(orjson.dumps(record) + b"\n" for record in records)


def _natural_order(path: str) -> list[tuple[int, str]]:
    """`page2` comes before `page10`."""
    return [(len(piece) if piece.isdecimal() else 0, piece) for piece in re.split(r"(\d+)", path)]


def _place(part: _Part) -> tuple[int, bool]:
    return (part.page and part.page.number) or 0, not part.has_more


def _records(path: str, options: ReadOptions) -> list[Any]:
    with unpacking.open_source(path, options) as source:
        unpacking.unpack(source)
        if unpacking.size(source.stream) > _LARGEST:
            raise source.error("it is too large to be a page")
        return [value for _, value in records_in(source, None) or ()]


def _list_key(record: Any) -> str | None:
    return next((key for key in _LISTS if isinstance(as_dict(record).get(key), list)), None)


def _describe(path: str) -> _Part | None:
    try:
        records = _records(path, ReadOptions(strict=True))
        orjson.dumps(records)
    except (InputError, RecursionError, TypeError):  # it is read by itself, which reports what is wrong
        return None
    if not records:
        return None
    key, name = _list_key(records[-1]), registry.recognise([(None, each) for each in records[:8]])
    items = [item for record in records for item in dicts(dig(record, key) if key else record)]
    if key and not items:  # an empty last page shows its format only by its key
        name = {"items": "langsmith", "runs": "langsmith"}.get(
            key, "langfuse" if "meta" in records[-1] else name
        )
    if name not in _TRACERS and not (key and len(records) == 1):
        return None
    return _Part(
        path,
        (name, None if name in _TRACERS else key),
        page_of(records[-1]) or (Page(None) if key else None),
        {as_name(first(item, "traceId", "trace_id", "traceid")) for item in items} - {None},
        {as_name(item.get("id")) for item in items} - {None},
        set(map(_parent, items)) - {None},
    )


def _parent(span: Json) -> str | None:
    keys = ("parentObservationId", "parent_observation_id", "parentobservationid", "parent_run_id")
    return as_name(first(span, *keys) or dig(span, "parent_run_ids", -1))


def _by_cursor(parts: list[_Part]) -> list[list[_Part]]:
    """Only a cursor or a number ties pages of messages together, so there must be no other candidate."""
    numbers = [part.page.number for part in parts if part.page and part.page.number is not None]
    if numbers:
        total = max(part.page.total or 0 for part in parts if part.page)
        return [parts] if len(set(numbers)) == len(parts) == total else []
    return [parts] if sum(not part.has_more for part in parts) == 1 else []


def _by_trace(parts: list[_Part]) -> list[list[_Part]]:
    """Files that share a trace go together, unless one only repeats the spans of the others."""
    groups = _sharing_traces(parts)
    # A page may also end where a trace does. Then the pages share nothing but their cursors or numbers.
    paged = [group for group in groups if all(part.page for part in group)]
    endings = [group for group in paged if not _is_open(group)]
    if len(endings) != 1:
        return groups
    (ending,) = endings
    is_empty = not any(part.spans for part in ending)
    earlier = [group for group in paged if group is not ending and (is_empty or not _is_cut(group))]
    export = [part for group in reversed(earlier) for part in group] + ending
    joined = {id(group) for group in (*earlier, ending)}
    return [export, *(group for group in groups if id(group) not in joined)]


def _sharing_traces(parts: list[_Part]) -> list[list[_Part]]:
    groups: dict[int, list[_Part]] = {}  # by the number of the latest part in each
    group_of_trace: dict[str | None, int] = {}
    for number, part in enumerate(parts):
        group = [part]
        related = {group_of_trace[trace] for trace in part.traces if trace in group_of_trace}
        for other in sorted(related & groups.keys(), reverse=True):
            spans = {span for each in groups[other] for span in each.spans}
            is_a_repeat = part.spans <= spans or spans <= part.spans
            if not is_a_repeat:
                group = groups.pop(other) + group
        groups[number] = group
        group_of_trace |= {trace: number for each in group for trace in each.traces}
    return list(groups.values())


def _is_open(group: list[_Part]) -> bool:
    return all(part.has_more for part in group)


def _is_cut(group: list[_Part]) -> bool:
    """Whether some span's parent is on none of these pages."""
    parents = {each for part in group for each in part.parents}
    spans = {each for part in group for each in part.spans}
    return not parents <= spans
