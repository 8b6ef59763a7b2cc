"""Gemini CLI, in its headless mode.

It saves every session, and no flag stops that. So it gets a home of its own, which is deleted after the
call, and which holds none of the user's hooks, MCP servers, extensions or instructions.
"""

import json
import os
import re
from pathlib import Path

from safari.llm.agents.agent import Agent, Call, Failed, Launch, UsedTool, of_type
from safari.llm.agents.mentions import Mention
from safari.llm.agents.transcript import standing_instructions
from safari.llm.messages import NoAccess, NoImages, Reply, Tokens
from safari.llm.providers.wire import Json, number, string

_FILE = Mention("@", r"[^ \t\r\n]")  # "@path" would add that file to the prompt
# Linked into the new home, and never opened by safari.
_LOGIN_FILES = (
    *(".gemini/oauth_creds.json", ".gemini/gemini-credentials.json", ".gemini/google_accounts.json"),
    *(".gemini/.env", ".env"),
)
_COMMENT_OR_STRING = re.compile(r'//.*|/\*[\s\S]*?\*/|("(?:[^"\\]|\\.)*")')
# With no tool at all it sends an empty list, which Google's API rejects. This one only sets a heading.
_IDLE_TOOL = "update_topic"
_SETTINGS: Json = {
    "tools": {"core": [_IDLE_TOOL, "UpdateTopicTool"], "useRipgrep": False},  # it needs both names
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    "context": {"includeDirectoryTree": False, "memoryBoundaryMarkers": []},
    "general": {
        "enableAutoUpdate": False,
        "enableAutoUpdateNotification": False,
        "maxAttempts": 1,
    },
    "privacy": {"usageStatisticsEnabled": False},
}
_ARGUMENTS = [
    *("--output-format", "stream-json", "--skip-trust"),
    *("--extensions", "none", "--allowed-mcp-server-names", "none"),
]


def _prepare(call: Call) -> Launch:
    if call.transcript.pictures:
        raise NoImages("cli/gemini takes no images: Gemini CLI would need its tool for reading files")
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()).absolute()
    (call.folder / ".gemini").mkdir()
    for name in _LOGIN_FILES:
        if (home / name).is_file():
            _link(call.folder / name, home / name)
    if not (call.folder / ".env").exists():
        (call.folder / ".env").touch()  # or it would look further up, where others can write
    settings = _SETTINGS | _connection(home / ".gemini/settings.json")
    (call.folder / ".gemini/settings.json").write_text(json.dumps(settings), encoding="utf-8")
    system = call.folder / "system.txt"
    system.write_text(standing_instructions(), encoding="utf-8")
    variables = {
        "GEMINI_CLI_HOME": str(call.folder),
        "GEMINI_SYSTEM_MD": str(system),
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_SANDBOX": "false",
        "NO_BROWSER": "true",  # a lapsed login is then an error, and not a wait
    }
    arguments = [*_ARGUMENTS, "--model", call.model] if call.model else _ARGUMENTS
    return Launch(arguments, variables, _FILE.defused(call.transcript.text))


def _link(link: Path, target: Path) -> None:
    try:
        link.symlink_to(target)
    except OSError:  # Windows keeps symbolic links for administrators
        link.hardlink_to(target)


def _connection(path: Path) -> Json:
    """The user's way to sign in and choice of model, from settings that may hold comments."""
    try:
        theirs = json.loads(_COMMENT_OR_STRING.sub(r"\1", path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        theirs = {}
    except ValueError as error:
        raise NoAccess(f"cli/gemini: {path} says how you sign in, and cannot be read: {error}") from None
    chosen = theirs.get("model")
    model = {"name": chosen["name"]} if isinstance(chosen, dict) and "name" in chosen else {}
    return {
        "security": {"auth": theirs.get("security", {}).get("auth", {})},
        "model": model | {"maxSessionTurns": 1, "disableLoopDetection": True},
    }


def _read(events: list[Json]) -> Reply:
    called = {event["tool_id"]: event["tool_name"] for event in of_type("tool_use", events)}
    for event in of_type("tool_result", events):
        if event["status"] == "success" and (tool := called[event["tool_id"]]) != _IDLE_TOOL:
            raise UsedTool(tool)
    result = (of_type("result", events) or [{}])[-1]
    stats = result.get("stats")
    prompt = number(stats, "input_tokens")
    written = max(number(stats, "output_tokens"), number(stats, "total_tokens") - prompt)  # with its thinking
    tokens = Tokens(prompt, written, number(stats, "cached"))
    if not result or (result["status"] != "success" and not called):  # a call runs into the limit on turns
        errors = [*of_type("error", events), *filter(None, [result.get("error")])]
        raise Failed(errors[-1]["message"] if errors else "")
    said = (string(event["content"]) for event in of_type("message", events) if event["role"] == "assistant")
    return Reply(_FILE.restored("".join(said)), tokens=tokens)


GEMINI = Agent("Gemini CLI", "@google/gemini-cli", "start `gemini` and sign in", _prepare, _read)
