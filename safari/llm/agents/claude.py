"""Claude Code, in its print mode."""

import json

from safari.llm.agents.agent import Agent, Call, Failed, Launch, UsedTool, of_type
from safari.llm.agents.transcript import standing_instructions
from safari.llm.messages import Reply
from safari.llm.providers.anthropic_messages import tokens_in
from safari.llm.providers.wire import Json, string

_ARGUMENTS = [
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--tools", ""),
    *("--permission-mode", "dontAsk"),
    "--safe-mode",  # no hooks, plugins, skills or CLAUDE.md. --bare would turn the login off as well
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    *("--setting-sources", "user"),  # for the user's model and gateway
    *("--max-turns", "1"),
]
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or a log's "@path" would send that file, with no tool
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "1",  # it renews a login on its second attempt; further ones are ours
    "DISABLE_COMPACT": "1",  # a summary in place of the prompt would lose the log's text unnoticed
}
# Set where Claude Code itself runs safari. They would tie the call to that session or its editor.
_OF_A_PARENT = ("CLAUDECODE", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_FORCE_SESSION_PERSISTENCE")


def _prepare(call: Call) -> Launch:
    # Variables in the user's settings would override those of the process, but not these.
    settings, system = call.folder / "settings.json", call.folder / "system.txt"
    settings.write_text(json.dumps({"disableAllHooks": True, "env": _VARIABLES}), encoding="utf-8")
    system.write_text(standing_instructions(), encoding="utf-8")
    arguments = [*_ARGUMENTS, "--settings", str(settings), "--system-prompt-file", str(system)]
    if call.model:
        arguments += ["--model", call.model]
    blocks: list[Json] = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}}
        for png in call.transcript.pictures
    ]
    blocks.append({"type": "text", "text": call.transcript.text})
    message = {"type": "user", "message": {"role": "user", "content": blocks}}
    return Launch(arguments, _VARIABLES | dict.fromkeys(_OF_A_PARENT), json.dumps(message) + "\n")


def _read(events: list[Json]) -> Reply:
    for event in of_type("system", events):
        if event.get("subtype") == "init" and (tools := event.get("tools")):
            raise UsedTool(tools[0])
    if not (results := of_type("result", events)):
        raise Failed
    result = results[-1]
    tokens = tokens_in(result.get("usage"))
    if result.get("stop_reason") == "refusal":
        return Reply(stop="refusal", tokens=tokens)
    called_missing_tool = result.get("subtype") == "error_max_turns"
    if result.get("is_error") and not called_missing_tool:
        raise Failed(result.get("result") or " ".join(result.get("errors") or ()))
    # It resumes a reply that its cap cut, and `result` then holds only the last piece.
    blocks = [block for event in of_type("assistant", events) for block in event["message"]["content"]]
    text = "".join(block["text"] for block in of_type("text", blocks))
    return Reply(text or string(result.get("result") or ""), tokens=tokens)


CLAUDE = Agent("Claude Code", "@anthropic-ai/claude-code", "run `claude auth login`", _prepare, _read)
