"""Showing untrusted text to a model as data."""

import re
from functools import partial

from safari.resources import prompt
from safari.text.excerpts import head_and_tail, one_line

_UNSEEN = r"\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_FENCE_TAG = re.compile(
    rf"<(?=[\s/{_UNSEEN}]*+" + f"[{_UNSEEN}]*+".join([*"log", r"[-_\s\u2010-\u2015]", *"data"]) + ")",
    re.IGNORECASE,
)


def defuse(text: str) -> str:
    """Give anything like a fence's tag a look-alike bracket."""
    return _FENCE_TAG.sub("‹", text)


def fence(text: str) -> str:
    """Wrap text in <log-data> tags that it cannot close."""
    return f"<log-data>\n{defuse(text)}\n</log-data>"


# `prompt`, for templates that shorten and fence log text themselves.
log_prompt = partial(prompt, fence=fence, defuse=defuse, one_line=one_line, head_and_tail=head_and_tail)
