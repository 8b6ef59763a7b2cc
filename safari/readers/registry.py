"""The formats, and how each is recognised. A format's module is imported only when a file needs it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from safari.errors import UsageError
from safari.readers.records import DAMAGED, Record
from safari.readers.source import Source
from safari.readers.values import Json, as_text, dig
from safari.trajectory import LabelledRun


@dataclass(frozen=True)
class Format:
    """A module with `read(records, source)`, or with `read_document(record)` if each record is whole runs."""

    name: str
    module: str
    recognises: Callable[[Json], Any]

    def read(self, records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
        module = import_module(f"safari.readers.{self.module}")
        if hasattr(module, "read"):
            yield from module.read(records, source)
            return
        for position, (line, value) in enumerate(records):
            if isinstance(value, dict) and (self.recognises(value) or source.options.format):
                yield from module.read_document(value)
            elif value is not DAMAGED:
                source.damage(f"skipped record {position}, which is not a {self.name} run", line)


def _has(*keys: str) -> Callable[[Json], bool]:
    wanted = frozenset(keys)
    return lambda record: wanted <= record.keys()


def _is_who_and_when(record: Json) -> bool:
    return "question" in record and dig(record, "history", 0, "content") is not None


def _is_pair(record: Json) -> bool:
    row = {key.strip().lower(): cell for key, cell in record.items()}
    is_exchange = (
        isinstance(dig(row, "output", 0), dict) or "role" in row or "type" in row or "messages" in row
    )
    return "input" in row and "output" in row and not is_exchange


# The most specific come first. Lists of messages, which come last, are in chat.py.
FORMATS = (
    Format("mini-swe-agent", "mini_swe_agent", lambda r: "mini-swe" in as_text(r.get("trajectory_format"))),
    Format("tau2-bench", "tau2_bench", lambda r: "simulations" in r or _has("messages", "reward_info")(r)),
    Format("tau-bench", "tau_bench", _has("traj", "task_id")),
    Format("who-and-when", "who_and_when", _is_who_and_when),
    Format("pairs", "pairs", _is_pair),
)
CHAT = Format("chat", "chat", lambda _: False)
CHAT_DIALECTS = ("openai-chat", "openai-responses", "anthropic", "langchain", "autogen", "pydantic-ai")
NAMES = (*CHAT_DIALECTS, *(each.name for each in FORMATS), "text")


def recognise(head: list[Record]) -> Format:
    objects = [value for _, value in head if isinstance(value, dict)]
    return next((each for each in FORMATS if any(map(each.recognises, objects))), CHAT)


def named(name: str) -> Format:
    """The format that `--format NAME` asks for."""
    wanted = name.strip().lower().replace("_", "-")
    if wanted in (*CHAT_DIALECTS, "chat", "text"):
        return CHAT
    for each in FORMATS:
        if each.name == wanted:
            return each
    raise UsageError(f"unknown format {name!r}. The formats are: {', '.join(sorted(NAMES))}")
