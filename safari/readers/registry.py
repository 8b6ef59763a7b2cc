"""The list of log formats. Each is a module in `formats/`, imported when a file is first tried against it.

A module has `recognises(record)`, and either `read(records, source)` or, if each record holds whole runs,
`read_document(record, source)`. `READS_LISTS` says that a line may be a list of records, which is one run.
A format that is kept in SQLite has `TABLES`, by which it is known, and `read_database(connection)`.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

from safari.errors import UsageError
from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import ReadOptions, Source
from safari.readers.values import Json, dicts
from safari.trajectory import LabelledRun

# Each name with its module, the most specific first. Anything else is tried as a list of messages.
FORMATS = {
    "safari-recording": "recording",
    "atif": "harnesses.atif",
    "mini-swe-agent": "coding.mini_swe_agent",
    "inspect": "harnesses.inspect_ai",
    "tau2-bench": "harnesses.tau2_bench",
    "tau-bench": "harnesses.tau_bench",
    "swe-agent": "coding.swe_agent",
    "google-adk": "frameworks.google_adk",
    "smolagents": "frameworks.smolagents",
    "mlflow": "tracers.mlflow",
    "langfuse": "tracers.langfuse",
    "openai-agents": "tracers.openai_agents",
    "otel-genai": "tracers.otel",
    "langsmith": "tracers.langsmith",
    "gemini-cli": "coding.gemini_cli",
    "gemini-stream": "coding.gemini_stream",
    "copilot-cli": "coding.copilot_cli",
    "opencode": "coding.opencode",
    "codex": "coding.codex",
    "claude-code": "coding.claude_code",
    "openhands": "coding.openhands",
    "who-and-when": "harnesses.who_and_when",
    "pairs": "pairs",
}
_MODULES = FORMATS | {"chat": "chat", "text": "plain_text", "mapped": "field_map"}
_CHATS = ("openai-chat", "openai-responses", "anthropic", "langchain", "autogen", "pydantic-ai",
          "hermes", "sharegpt", "cline", "cursor", "vercel-ui")  # fmt: skip
_ALIASES = dict.fromkeys(_CHATS, "chat") | dict.fromkeys(("openinference", "trail"), "otel-genai")
_ALIASES |= {"adk": "google-adk", "copilot": "copilot-cli"}
_CONTAINERS = ("parquet",)  # known by its first bytes; its rows may be in any format
NAMES = tuple(sorted({*_MODULES, *_ALIASES, *_CONTAINERS} - {"mapped"}))


@cache
def _module(name: str) -> ModuleType:
    return import_module(f"safari.readers.formats.{_MODULES[name]}")


def read_as(name: str, records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    module = _module(name)
    if not reads_documents(name):
        yield from module.read(records, source)
        return
    for position, (line, value) in enumerate(records):
        if isinstance(value, dict) and module.recognises(value):
            yield from module.read_document(value, source)
        else:
            source.skip(position, line, None if value is DAMAGED else f"is not a run of {name}", value)


def recognise(head: list[Record]) -> str:
    objects = [value for _, value in head if isinstance(value, dict)]
    # A few messages with odd fields do not make a chat something else.
    if 2 * sum("role" in value and "type" not in value for value in objects) > len(objects):
        return "chat"
    names: Iterable[str] = FORMATS
    if not objects:
        objects = [item for _, value in head for item in dicts(value)[:3]]
        names = (name for name in FORMATS if hasattr(_module(name), "READS_LISTS"))
    return first_to_recognise(objects, names) or "chat"


def first_to_recognise(records: list[Json], names: Iterable[str] = FORMATS) -> str | None:
    return next((name for name in names if any(map(_module(name).recognises, records))), None)


def recognises(name: str, record: Json) -> bool:
    return bool(_module(name).recognises(record))


def may_be_own(name: str, record: Json) -> bool:
    """Whether a record that would pass for a plain chat or span is one that this format's reader knows."""
    module = _module(name)
    return hasattr(module, "may_be_own") and bool(module.may_be_own(record))


def reads_documents(name: str) -> bool:
    """Whether each record of this format holds whole runs."""
    return not hasattr(_module(name), "read")


def database_formats() -> Iterator[ModuleType]:
    return (module for module in map(_module, FORMATS) if hasattr(module, "TABLES"))


def chosen_by(options: ReadOptions) -> str | None:
    """The format that `--format` or `--map` asks for."""
    if options.field_map is not None:
        return "mapped"
    if options.format is None:
        return None
    name = options.format.strip().lower().replace("_", "-")
    if name not in NAMES:
        raise UsageError(f"unknown format {options.format!r}. The formats are: {', '.join(NAMES)}")
    return None if name in _CONTAINERS else _ALIASES.get(name, name)
