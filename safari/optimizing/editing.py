"""What `optimize` and `fix` share in editing a prompt: how long it may grow, and its diff."""

import difflib
import re

_LEAST_ROOM_TO_GROW = 500  # characters


def length_cap(original: str) -> int:
    """A prompt that takes in every lesson gets worse, so it may at most double."""
    return len(original) + max(len(original), _LEAST_ROOM_TO_GROW)


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    """As git writes one: only a line feed ends a line."""
    old_lines, new_lines = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = difflib.unified_diff(old_lines, new_lines, old_name, new_name)
    return "".join(x if x.endswith("\n") else f"{x}\n\\ No newline at end of file\n" for x in lines)
