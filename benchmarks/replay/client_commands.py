"""How each coding agent is started under `safari record --task TEXT`, as lines for `sh -c`."""

import json

_OPENCODE = {
    "provider": {
        "safari": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": "{env:OPENAI_API_KEY}"},
            "models": {"scripted": {}},
        }
    }
}
KEY = "made-up-key-0451"
COMMANDS = {
    "codex": "codex exec --skip-git-repo-check --sandbox workspace-write -m scripted"
    ' -c openai_base_url="$OPENAI_BASE_URL" "$SAFARI_TASK"',
    "claude": 'claude -p "$SAFARI_TASK" --allowedTools Bash',
    "gemini": 'gemini --yolo --skip-trust -m gemini-2.5-flash -p "$SAFARI_TASK"',
    "opencode": 'opencode run -m safari/scripted "$SAFARI_TASK"',
}
# Made-up keys, and no updates, downloads or telemetry.
ENVIRONMENT = {
    "OPENAI_API_KEY": KEY,
    "CODEX_API_KEY": KEY,
    "ANTHROPIC_API_KEY": KEY,
    "GEMINI_API_KEY": KEY,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_CONFIG_CONTENT": json.dumps(_OPENCODE),
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
}
# Files under HOME.
SETTINGS = {
    ".gemini/settings.json": json.dumps(
        {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
    )
}
