"""Showing untrusted text to a model as data."""

import re

_FENCE_TAG = re.compile(r"<(?=[\s/]{0,20}log[-_]data)", re.IGNORECASE)


def fence(text: str) -> str:
    """Wrap text in <log-data> tags. One inside it gets a look-alike bracket, so it cannot close them."""
    return f"<log-data>\n{_FENCE_TAG.sub('‹', text)}\n</log-data>"
