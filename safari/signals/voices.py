"""Who is really speaking. Roles mislead: agents and tool output often carry the role `user`."""

import re
from enum import StrEnum

from safari.trajectory import Step

Span = tuple[int, int]


class Voice(StrEnum):
    SYSTEM = "system"
    PERSON = "person"
    AGENT = "agent"
    TOOL = "tool"


_NAMES_OF_PEOPLE = frozenset({"", "user", "human", "customer"})
_OUTPUT_OPENING = re.compile(
    r"\s{0,9}(?:exit[ _]?code\b|<returncode>|<tool_(?:response|result)|observations?:"
    r"|execution logs:|call id:|the script ran\b|there is no code\b|no code block)",
    re.IGNORECASE,
)


def is_observation(step: Step) -> bool:
    """Whether it opens as frameworks open the output that they send back to a model."""
    return _OUTPUT_OPENING.match(step.text) is not None


def voice_of(step: Step) -> Voice:
    if step.role == "tool":
        return Voice.TOOL
    if step.role == "system":
        return Voice.SYSTEM
    if not step.tool_calls and _OUTPUT_OPENING.match(step.text):
        return Voice.TOOL
    if step.role != "assistant" and step.agent.lower() in _NAMES_OF_PEOPLE:
        return Voice.PERSON
    return Voice.AGENT


def own_end(step: Step) -> int:
    """Where the speaker's own words and calls end, and results begin."""
    return step.results[0].start if step.results else len(step.text)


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
