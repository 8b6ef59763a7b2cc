"""The log formats: installed packages' and then safari's own, each imported when it is first tried."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from safari.errors import UsageError
from safari.readers.bytes.records import Record
from safari.readers.bytes.source import ReadOptions
from safari.readers.format import Format
from safari.readers.installed import installed_formats
from safari.readers.values import Json, dicts

# Each name with its module in `formats/`, which has it as FORMAT. The most specific come first.
_RECOGNISED = {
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
    "pi": "coding.pi",
    "codex": "coding.codex",
    "claude-code": "coding.claude_code",
    "openhands": "coding.openhands",
    "who-and-when": "harnesses.who_and_when",
    "pairs": "pairs",
}
_MODULES = _RECOGNISED | {"chat": "chat", "mapped": "field_map"}
_CHATS = ("openai-chat", "openai-responses", "anthropic", "langchain", "autogen", "pydantic-ai",
          "hermes", "sharegpt", "cline", "cursor", "vercel-ui")  # fmt: skip
_ALIASES = dict.fromkeys(_CHATS, "chat") | dict.fromkeys(("openinference", "trail"), "otel-genai")
_ALIASES |= {"adk": "google-adk", "copilot": "copilot-cli"}
_CONTAINERS = ("parquet",)  # known by its first bytes; its rows may be in any format
_TEXT = "text"  # a transcript, which has no records


def names() -> list[str]:
    """What --format takes."""
    return sorted({*installed_formats(), *_MODULES, *_ALIASES, *_CONTAINERS, _TEXT} - {"mapped"})


def named(name: str) -> Format:
    return installed_formats().get(name) or _own(name)


@cache
def _own(name: str) -> Format:
    found: Format = import_module(f"safari.readers.formats.{_MODULES[name]}").FORMAT
    return found


def _in_order() -> Iterator[Format]:
    yield from installed_formats().values()
    yield from map(_own, _RECOGNISED)


def recognise(head: list[Record]) -> str:
    """The format of a file's first records. What no format recognises is tried as a list of messages."""
    objects = [value for _, value in head if isinstance(value, dict)]
    formats = _in_order()
    if 2 * sum("role" in value and "type" not in value for value in objects) > len(objects):
        formats = iter(installed_formats().values())  # a few messages with odd fields leave a chat a chat
    elif not objects:
        objects = [item for _, value in head for item in dicts(value)[:3]]
        formats = (each for each in formats if each.reads_lists)
    return next((each.name for each in formats if any(map(each.recognises, objects))), "chat")


def first_to_recognise(record: Json) -> str | None:
    return next((each.name for each in _in_order() if each.recognises(record)), None)


def chosen_by(options: ReadOptions) -> str | None:
    """The format that `--format` or `--map` asks for."""
    if options.field_map is not None:
        return "mapped"
    if options.format is None or options.format in installed_formats():
        return options.format
    name = options.format.strip().lower().replace("_", "-")
    if name not in names():
        raise UsageError(f"unknown format {options.format!r}. The formats are: {', '.join(names())}")
    return None if name in _CONTAINERS else _ALIASES.get(name, name)
