"""Shortening text, and finding the passage around a position."""


def one_line(text: str, width: int) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text[: width * 20].split())
    return line if len(line) <= width and len(text) <= width * 20 else line[: max(width - 1, 0)] + "…"


def head_and_tail(text: str, width: int) -> str:
    """The head and the tail of a text that is longer than `width`."""
    if len(text) <= width + 40:
        return text
    head, tail = width * 2 // 3, width // 3
    return f"{text[:head]} [… {len(text) - head - tail:,} characters left out …] {text[len(text) - tail :]}"


def shared_start(one: str, other: str) -> int:
    """How many characters two texts have in common before they first differ."""
    differences = (at for at, (own, theirs) in enumerate(zip(one, other, strict=False)) if own != theirs)
    return next(differences, min(len(one), len(other)))


def with_context(text: str, start: int, end: int, margin: int) -> str:
    """A passage with a little of what stands around it, on one line."""
    left, right = max(start - margin, 0), min(end + margin, len(text))
    return ("…" if left else "") + " ".join(text[left:right].split()) + ("…" if right < len(text) else "")


Span = tuple[int, int]


def whole_words(text: str, start: int, end: int, reach: int = 30) -> Span:
    """A passage without the parts of words at its ends, where a break is near."""
    if start > 0 and text[start - 1].isalnum():
        start = next(
            (at + 1 for at in range(start, min(end - 1, start + reach)) if not text[at].isalnum()), start
        )
    if 0 < end < len(text) and text[end].isalnum() and not text[end - 1].isspace():
        places = range(end - 1, max(start, end - reach), -1)
        breaks = [at for at in places if text[at].isspace()] or [
            at for at in places if not text[at].isalnum()
        ]
        end = breaks[0] if breaks else end
    return start, end


def line_at(text: str, position: int, reach: int = 160) -> Span:
    """The line around a position, cut at `reach` characters to either side."""
    low, high = max(0, position - reach), min(len(text), position + reach)
    end = text.find("\n", position, high)
    return max(low, text.rfind("\n", low, position) + 1), high if end < 0 else end
