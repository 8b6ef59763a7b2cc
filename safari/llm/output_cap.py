"""How long a reply may be. A reasoning model can spend its whole cap on thinking, and write nothing."""

from typing import NamedTuple

from safari.llm.catalog import ModelFacts
from safari.llm.messages import CutReply, Reply
from safari.llm.settings import ModelSettings

_SMALLEST_RAISED, _LARGEST_RAISED = 8192, 65_536
_GROWTH = 4
WORTHWHILE = 1.25  # a cap that is barely larger would be paid for and spent again


class Ceiling(NamedTuple):
    tokens: int
    reason: str  # ends the sentence "…, and "


def raised(cap: int) -> int:
    return max(cap * _GROWTH, _SMALLEST_RAISED)


def ceiling(settings: ModelSettings, facts: ModelFacts, room: int, affordable: int | None) -> Ceiling:
    """The lowest of the limits on a reply. `room` is what the prompt leaves of the window."""
    limits = [Ceiling(room, "the window has no room for a longer reply (--context-window)")]
    if settings.max_output_tokens:
        limits.append(Ceiling(settings.max_output_tokens, "--max-output-tokens allows no more"))
    else:
        limits.append(Ceiling(_LARGEST_RAISED, "a longer reply needs --max-output-tokens"))
    if facts.max_output:
        limits.append(Ceiling(facts.max_output, "it cannot write a longer reply"))
    if affordable is not None:
        caps = {"--max-tokens": settings.max_tokens, "--max-cost": settings.max_cost}
        flags = " or ".join(flag for flag, cap in caps.items() if cap is not None)
        limits.append(Ceiling(affordable, f"what is left of {flags} does not cover a longer reply"))
    return min(limits)


def cut_reply(reply: Reply, cap: int, reason: str) -> CutReply:
    when = "in the middle of its answer" if reply.calls or reply.text.strip() else "before it began to answer"
    said = f"the model used up its output cap of {cap:,} tokens {when}, and {reason}"
    return CutReply(reply.text, reply.calls, reply.stop, reply.tokens, reply.native, said)
