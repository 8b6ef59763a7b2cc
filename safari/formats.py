"""What a package needs to add a log format. docs/formats.md has an example."""

from collections.abc import Iterable
from typing import Any

from safari.readers.bytes.records import DAMAGED
from safari.readers.bytes.source import Source
from safari.readers.format import DocumentFormat, EventFormat, Format
from safari.readers.messages.building import RunBuilder
from safari.readers.messages.dialects import read_steps
from safari.trajectory import LabelledRun, Labels

__all__ = ["DAMAGED", "DocumentFormat", "EventFormat", "Format", "LabelledRun", "Source", "run_of"]


def run_of(messages: Iterable[Any], run_id: str | None = None, *, passed: bool | None = None) -> LabelledRun:
    """A run from its messages, in any form that safari reads, such as that of Chat Completions."""
    builder = RunBuilder(message for each in messages for message in read_steps(each))
    return builder.finish(run_id, labels=Labels(passed=passed))
