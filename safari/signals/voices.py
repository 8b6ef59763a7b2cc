"""Who is really speaking. Roles mislead: agents and tool output often carry the role `user`."""

import re
from enum import StrEnum

from safari.trajectory import Step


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
