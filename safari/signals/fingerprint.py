"""Recognising a run in a renamed or repacked file."""

import hashlib

from safari.trajectory import Run


def fingerprint(run: Run) -> str:
    """A hash of what was said and called. Profiles store it, so it must not change."""
    digest = hashlib.sha256()
    for step in run.steps:
        calls = [(call.name, call.arguments) for call in step.tool_calls]
        digest.update(repr((step.prose, calls)).encode(errors="replace"))
    return digest.hexdigest()[:10]
