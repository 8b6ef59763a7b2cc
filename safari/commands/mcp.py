"""`safari mcp`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from safari.commands.declaring import Flag
from safari.commands.options import MaskOptions
from safari.errors import UsageError
from safari.resources import skill


@dataclass(frozen=True, kw_only=True)
class McpOptions(MaskOptions):
    folders: Annotated[
        Sequence[Path],
        Flag(
            "All that it may read. Default: here, and this project's sessions.",
            "[FOLDER]...",
            typed_as=list[Path],
            is_argument=True,
        ),
    ] = ()
    install_skill: Annotated[
        bool,
        Flag("Only install the skill: for your coding agents, or in FOLDER.", only_typed=True),
    ] = False


def checked_folders(options: McpOptions) -> Sequence[Path]:
    for folder in options.folders:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
    return options.folders


def install_skill(options: McpOptions) -> list[str]:
    """A line for each place. If one holds another skill of this name, nothing is written anywhere."""
    from safari.storage import write_new

    text = skill().encode()
    files = [folder / "safari" / "SKILL.md" for folder in options.folders or _folders_of_skills()]
    for file in files:
        if os.path.lexists(file) and not (file.is_file() and file.read_bytes() == text):
            raise UsageError(
                f"{file} exists and differs, and was left as it is: to replace it, remove it first"
            )
    lines = []
    for file in files:
        lines.append(f"Already there: {file}" if file.exists() else f"Installed {file}")
        if not file.exists():
            write_new(file, text)
    return lines


def _folders_of_skills() -> list[Path]:
    """Claude Code's, and the one that Codex, Gemini CLI, OpenCode, pi and Copilot CLI share."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return [claude / "skills", Path.home() / ".agents" / "skills"]
