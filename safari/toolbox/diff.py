"""The `diff` tool: the difference between two steps."""

import difflib
import re

from safari.llm.fence import fence
from safari.toolbox.read_segment import FRAME
from safari.toolbox.view import RunView

_LONGEST_DIFFED = 2000  # lines; difflib is quadratic at worst


def diff(view: RunView, width: int, a: int, b: int, offset: int = 0) -> str:
    before, after = (_lines(view.text(view.require(step))) for step in (a, b))
    if view.text(a) == view.text(b):
        return f"Steps {a} and {b} have the same text."
    same = next((i for i, (x, y) in enumerate(zip(before, after, strict=False)) if x != y), None)
    skip = max((min(len(before), len(after)) if same is None else same) - 1, 0)
    compared = slice(skip, skip + _LONGEST_DIFFED)
    changes = list(difflib.unified_diff(before[compared], after[compared], lineterm="", n=1))[2:]
    text = "\n".join("…" if line.startswith("@@") else line for line in changes) or "(only white space)"
    offset = max(offset, 0)
    stop = offset + max(width - FRAME, 80)
    page = f"- is step {a}, + is step {b}\n{fence(text[offset:stop])}"
    if stop < len(text):
        return f"{page}\nMore: diff(a={a}, b={b}, offset={stop})."
    if max(len(before), len(after)) > compared.stop:
        return f"{page}\nOnly {_LONGEST_DIFFED} lines from the first change on were compared."
    return page


def _lines(text: str) -> list[str]:
    """Lines, with long ones (JSON, paragraphs) broken after commas and full stops."""
    lines: list[str] = []
    for line in text.split("\n"):
        lines += re.split(r"(?<=[,.]) |\\n", line) if len(line) > 160 else [line]
    return lines
