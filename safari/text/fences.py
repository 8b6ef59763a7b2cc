"""Markdown's code fences, inside which a speaker's name or a tag is only quoted."""

import re

_FENCE = re.compile(r"(?:^[ \t]*|(?<=[:：] )|(?<=[:：]))(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


def fenced_spans(text: str, start: int = 0) -> list[tuple[int, int]]:
    """Where each fenced block starts and ends. A fence that is never closed encloses nothing."""
    if "```" not in text and "~~~" not in text:
        return []
    spans, opening = [], None
    for fence in _FENCE.finditer(text, start):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]):
            if not fence[2].strip():
                spans.append((opening.start(), fence.end()))
            # A fence that names a language closes nothing: the block before it was cut short.
            opening = fence if fence[2].strip() else None
    return spans
