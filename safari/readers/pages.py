"""Exports that an API gives a page at a time: noticing that some pages are not there."""

import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.scalars import as_int
from safari.readers.values import as_dict, first

_HOLDERS = ("meta", "pagination", "paging", "page_info", "pageInfo", "cursors", "links")
_CURSORS = ("next_cursor", "nextCursor", "next_page_token", "nextPageToken", "next_page_id", "next_page",
            "nextToken", "NextToken", "next_token")  # fmt: skip
_FLAGS = ("has_more", "hasMore", "has_next_page", "hasNextPage")
_OPENS_A_PAGE = rb'\W*"(?:data|items|runs|traces|meta|cursors|object|has_more|next_\w+)"\s*:'
# Fields of LangSmith's runs and Langfuse's observations. `completion_cost` comes first where keys are sorted.
_SPAN_FIELDS = (b"run_type", b"dotted_order", b"parent_run_id", b"completion_cost", b"parentObservationId",
                b"parent_observation_id")  # fmt: skip


class Page(NamedTuple):
    more: str | None  # the key that says that another page follows
    number: int | None = None
    total: int | None = None


def page_of(record: Any) -> Page | None:
    """What a record says of its place among an export's pages, if anything."""
    if not _has_items(record) or "role" in record:  # a tool's result may be a page of something else
        return None
    page = None
    for prefix, holder in (("", record), *((f"{key}.", as_dict(record.get(key))) for key in _HOLDERS)):
        total = as_int(first(holder, "totalPages", "total_pages"))
        if total is not None and (number := as_int(first(holder, "page", "current_page"))) is not None:
            return Page(None, number, total)
        # A last page may still have a cursor, beside `has_more: false`.
        for key in (*_FLAGS, *_CURSORS, *(("cursor", "next") if prefix else ())):
            if key in holder:
                page = page or Page(prefix + key if holder[key] else None)
    return page


def may_be_a_page(head: bytes) -> bool:
    """From a file's first bytes: whether it may be a page, or a part of a tracer's export."""
    if head.startswith(b"\x1f\x8b"):
        try:
            head = zlib.decompressobj(31).decompress(head, len(head))
        except zlib.error:
            return False
    return re.match(_OPENS_A_PAGE, head) is not None or any(field in head for field in _SPAN_FIELDS)


def checked_for_pages(head: list[Record], records: Iterator[Record], source: Source) -> Iterator[Record]:
    """`records`, which begin with `head`. After the last, missing pages are reported as damage."""
    return _watched(records, source) if any(page_of(value) for _, value in head) else records


def _watched(records: Iterator[Record], source: Source) -> Iterator[Record]:
    pages: list[Page] = []
    for record in records:
        if _has_items(record[1]):
            pages.append(page_of(record[1]) or Page(None))  # the last page often leaves its cursor out
        yield record
    if seen := _missing(pages):
        source.lose(
            f"pages of this export are missing ({seen}), so a run may lack its start or its end. "
            "Fetch every page, and give them together",
            of_every_run=True,
        )


def _has_items(record: Any) -> bool:
    return any(isinstance(value, list) for value in as_dict(record).values())


def _missing(pages: list[Page]) -> str | None:
    if numbers := {page.number for page in pages if page.number is not None}:
        total = max(page.total or 0 for page in pages)
        return f"it has {len(numbers):,} of {total:,}" if len(numbers) < total else None
    return f"`{pages[-1].more}` points to another" if pages and all(page.more for page in pages) else None
