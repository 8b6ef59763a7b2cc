"""Figures as phrases, and untrusted text made safe to show, for the terminal and the report files alike."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from safari.llm.usage import Usage

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def inert(text: str) -> str:
    """Show control characters instead of obeying them: the escape character becomes ␛."""
    return _CONTROL.sub(_visible, text.replace("\r\n", "\n"))


def _visible(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def dotted(*parts: object) -> str:
    """`a · b`. Empty, zero and false parts are left out, so a part may be `condition and text`."""
    return " · ".join(str(part) for part in parts if part)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def whose(party: str | None) -> str:
    """`the grader's fault`. Nothing where that is not known, or is the agent's, which goes without saying."""
    return "" if party in (None, "agent") else f"the {party}'s fault"


def about_tokens(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"about {tokens / 1e6:.1f}M tokens"
    return f"about {round(tokens / 1000)}k tokens" if tokens >= 1000 else count(tokens, "token")


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


def usage_line(usage: "Usage", max_cost: float | None = None) -> str:
    """`3 calls and 1 cached · 5,200 tokens · $0.02 of $1.00`."""
    cost = "cost unknown" if usage.cost is None else dollars(usage.cost)
    return dotted(
        count(usage.calls, "call") + (f" and {usage.cached_calls:,} cached" if usage.cached_calls else ""),
        ("about " if usage.estimated else "") + count(usage.input_tokens + usage.output_tokens, "token"),
        cost if max_cost is None else f"{cost} of {dollars(max_cost)}",
    )


def spending(usage: "Usage") -> str:
    """The usage line, or nothing where no model was asked."""
    return usage_line(usage) if usage.calls + usage.cached_calls else ""
