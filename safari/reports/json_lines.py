"""One JSON object per line on standard output."""

import json
import re
import sys
from typing import Any

import orjson

from safari.results import Outcome, Skip

_CI_COMMAND = re.compile(rb"##(?=(?:vso|teamcity)?\[)")  # CI services obey ##[error] anywhere in a line


def encode(record: Any) -> bytes:
    try:
        return orjson.dumps(record)
    except orjson.JSONEncodeError:  # huge integers, deep nesting or lone surrogates
        return json.dumps(record, separators=(",", ":")).encode()


def print_json(record: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(_CI_COMMAND.sub(rb"#\\u0023", encode(record)) + b"\n")
    sys.stdout.buffer.flush()


class JsonLines:
    """A batch's lines. Programs count on a line being a result, so skips are listed on a neighbour's line.

    The last line takes the last skips, so a line is held until another is sure to follow.
    """

    def __init__(self) -> None:
        self._held: dict[str, Any] | None = None
        self._skips: list[Skip] = []

    def add(self, event: Outcome[Any] | Skip) -> None:
        if isinstance(event, Skip):
            self._skips.append(event)
        else:
            self.flush()
            self._held = event.to_json()

    @property
    def is_holding(self) -> bool:
        return self._held is not None

    def flush(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            skips, self._skips = [skip.to_json() for skip in self._skips], []
            print_json(held | {"skipped": skips} if skips else held)

    def close(self) -> None:
        """Skips with no line to be listed on, as when every run passed, get lines of their own."""
        self.flush()
        skips, self._skips = self._skips, []
        for skip in skips:
            print_json(skip.to_json_line())
