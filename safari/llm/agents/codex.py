"""Codex, through `codex exec`."""

import base64
import json
import os
import tomllib
from pathlib import Path
from typing import Any

from safari.llm.agents.agent import Agent, Call, Failed, Launch, UsedTool, of_type
from safari.llm.agents.mentions import Mention
from safari.llm.agents.transcript import standing_instructions
from safari.llm.messages import NoAccess, Reply, Tokens
from safari.llm.providers.wire import Json, number, string

_ARGUMENTS = [
    *("exec", "--json", "--skip-git-repo-check"),
    "--ephemeral",
    "--ignore-user-config",  # with its MCP servers, hooks and notifier. The login stays
    "--ignore-rules",
    *("--sandbox", "read-only"),
]
# With no place to run in, it has no tool for commands or files. No feature turns off `apply_patch`.
_VARIABLES = {"CODEX_EXEC_SERVER_URL": "none"}
_SKILL = Mention("$", r"[\w:-]")  # "$name" would add the user's skill of that name to the prompt
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "code_mode_host", "sleep_tool"),
    *("hooks", "plugins", "apps", "tool_suggest", "skill_mcp_dependency_install", "memories", "goals"),
    *("browser_use", "computer_use", "image_generation", "multi_agent", "multi_agent_v2"),
    "unbounded_connection_retries",
)
_SETTINGS = {
    "features": dict.fromkeys(_FEATURES_OFF, False),
    "agents": {"enabled": False},
    "web_search": "disabled",
    "approval_policy": "never",
    "project_doc_max_bytes": 0,
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "history": {"persistence": "none"},
    "analytics": {"enabled": False},
    "include_environment_context": False,
    "include_permissions_instructions": False,
}
# What is kept of the user's settings. Without it, a log would go to OpenAI from one who chose another server.
_CONNECTION = (
    *("model", "model_reasoning_effort", "model_provider", "openai_base_url", "chatgpt_base_url"),
    *("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"),
)
_MAY_HOLD_A_KEY = ("experimental_bearer_token", "http_headers")
_TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call")


def _prepare(call: Call) -> Launch:
    system = call.folder / "system.txt"
    system.write_text(standing_instructions(), encoding="utf-8")
    settings = _connection() | _SETTINGS | {"model_instructions_file": str(system)}
    if call.model:
        settings["model"] = call.model
    arguments = list(_ARGUMENTS)
    for position, png in enumerate(call.transcript.pictures):
        picture = call.folder / f"{position}.png"
        picture.write_bytes(base64.b64decode(png))
        arguments += ["--image", str(picture)]
    for key, value in settings.items():
        arguments += ["-c", f"{key}={_toml(value)}"]
    return Launch([*arguments, "-"], _VARIABLES, _SKILL.defused(call.transcript.text))


def _connection() -> Json:
    """The user's choice of model and server. The login is in another file, which is not opened."""
    path = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "config.toml"
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise NoAccess(f"cli/codex: {path} may name your server, and cannot be read: {error}") from None
    config |= config.get("profiles", {}).get(config.get("profile"), {})
    kept = {key: config[key] for key in _CONNECTION if key in config}
    name = config.get("model_provider")
    if provider := config.get("model_providers", {}).get(name):
        if field := next((one for one in _MAY_HOLD_A_KEY if one in provider), None):
            raise NoAccess(
                f"cli/codex: the provider '{name}' in {path} has {field}, and safari passes on nothing "
                "that may be a key. Use env_key or env_http_headers there"
            )
        kept["model_providers"] = {name: provider}
    return kept


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _read(events: list[Json]) -> Reply:
    items = [event["item"] for event in events if isinstance(event.get("item"), dict)]
    if used := next((item["type"] for item in items if item.get("type") in _TOOL_ITEMS), None):
        raise UsedTool(used)
    if not (turns := of_type("turn.completed", events)):
        errors = [*of_type("error", events), *(event["error"] for event in of_type("turn.failed", events))]
        raise Failed(errors[-1]["message"] if errors else "")
    usage = turns[-1].get("usage")
    tokens = Tokens(
        input=number(usage, "input_tokens"),
        output=number(usage, "output_tokens"),
        cache_read=number(usage, "cached_input_tokens"),
    )
    finished = [event["item"] for event in of_type("item.completed", events)]
    text = "\n".join(string(item["text"]) for item in of_type("agent_message", finished))
    return Reply(_SKILL.restored(text), tokens=tokens)


CODEX = Agent("Codex", "@openai/codex", "run `codex login`", _prepare, _read)
