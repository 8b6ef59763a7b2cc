"""Log text as a page shows it, and where a quote of the report then lies in it."""

import re
from typing import TypedDict

from safari.answers.evidence import Evidence, GraderEvidence
from safari.reports.wording import inert
from safari.toolbox.view import COLOUR_CODE, without_colours


class Mark(TypedDict):
    step: int | None
    at: int  # the report's offset, in code points
    start: int  # the page's offsets, in UTF-16 units
    end: int


def as_shown(text: str) -> str:
    """Colour codes would bury a test's output and split its words, so they are left out."""
    return inert(without_colours(text))


def mark_of(quote: Evidence | GraderEvidence, text: str) -> Mark:
    """`text` is the masked text that the quote was taken from."""
    start, end = _shown_offset(text, quote.start), _shown_offset(text, quote.end)
    return {"step": quote.step, "at": quote.start, "start": start, "end": end}


def _shown_offset(text: str, offset: int) -> int:
    codes = re.finditer(COLOUR_CODE, text)
    offset = next((code.start() for code in codes if code.start() < offset < code.end()), offset)
    return len(as_shown(text[:offset]).encode("utf-16-le")) // 2
