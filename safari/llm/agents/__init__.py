"""The user's own signed-in coding agent as the model: `--model cli/claude`, `cli/codex` or `cli/gemini`."""

import shutil

PROVIDER = "cli"
NAMES = ("claude", "codex", "gemini")  # each is also the name of its program
# Which model a client uses is its own choice. All of theirs take this much, with no compaction.
WINDOW = 128_000
HIDDEN_PROMPT = 4000  # tokens that a client adds to each request; Codex adds the most


def installed() -> str | None:
    """The `--model` for the first client on the PATH. It runs nothing."""
    return next((f"{PROVIDER}/{name}" for name in NAMES if shutil.which(name)), None)
