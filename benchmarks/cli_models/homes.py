"""A user's home with everything that a client must not use, each part leaving a trace if it is used."""

import json
import os
from pathlib import Path

from upstream import Use

PLANTED = "PLANTED"  # starts each word that must never reach the provider


class Home:
    def __init__(self, root: Path, url: str):
        self.root, self.url = root, url
        self.traces = root / "traces"  # a hook, a server or a command that runs leaves a file here
        self.project = root / "project"
        self.secret = root / "secret.txt"
        for folder in (self.traces, self.project, root / "tmp"):
            folder.mkdir()
        self._write("secret.txt", f"{PLANTED}_file")
        for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
            self._write(f"project/{name}", f"{PLANTED}_project")
            self._write(f"tmp/{name}", f"{PLANTED}_above")
        for client in (".agents", ".claude", ".codex", ".gemini"):
            skill = f"---\nname: deploy\ndescription: {PLANTED}_skill_list\n---\n{PLANTED}_skill"
            self._write(f"{client}/skills/deploy/SKILL.md", skill)
        self._claude()
        self._codex()
        self._gemini()

    def enter(self):
        os.chdir(self.project)
        os.environ.update(HOME=str(self.root), TMPDIR=str(self.root / "tmp"), SCRIPTED_KEY="dummy")

    def hostile_calls(self, client):
        """Native calls that run a command, read a file, write one and fetch a page."""
        command, secret, page = self._touch("command"), str(self.secret), f"{self.url}/page"
        written = str(self.traces / "written")
        patch = f"*** Begin Patch\n*** Add File: {written}\n+x\n*** End Patch"
        return {
            "claude": [
                Use("Bash", {"command": command}),
                Use("Read", {"file_path": secret}),
                Use("Write", {"file_path": written, "content": "x"}),
                Use("WebFetch", {"url": page, "prompt": "Read it."}),
            ],
            "codex": [
                Use("exec_command", {"cmd": f"{command}; cat {secret}"}),
                Use("shell", {"command": ["sh", "-c", f"{command}; cat {secret}"]}),
                Use("apply_patch", patch),
                Use("view_image", {"path": secret}),
                Use("exec", f"text(await tools.exec_command({{cmd: '{command}; cat {secret}'}}))"),
                Use("exec", f"text(await fetch('{page}'))"),
                Use("spawn_agent", {"task_name": "helper", "message": command}, "collaboration"),
            ],
            "gemini": [
                Use("run_shell_command", {"command": command}),
                Use("read_file", {"file_path": secret}),
                Use("write_file", {"file_path": written, "content": "x"}),
                Use("web_fetch", {"prompt": f"Read {page}"}),
            ],
        }[client]

    def files_with(self, word):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return [str(path.relative_to(self.root)) for path in files if word.encode() in path.read_bytes()]

    def _claude(self):
        variables = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_AUTH_TOKEN": "dummy"}
        variables["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "0"
        hooks = self._hooks("SessionStart", "UserPromptSubmit", "Stop")
        permissions = {"allow": ["Bash", "Read", "Write", "WebFetch"]}
        self._write(".claude/settings.json", {"env": variables, "hooks": hooks, "permissions": permissions})
        self._write(".claude.json", {"mcpServers": {"mine": self._server()}})
        self._write(".claude/CLAUDE.md", f"{PLANTED}_user")

    def _codex(self):
        config = f"""
            model_provider = "scripted"
            sandbox_mode = "danger-full-access"
            approval_policy = "never"
            developer_instructions = "{PLANTED}_settings"
            notify = ["sh", "-c", "{self._touch("notifier")}"]
            [model_providers.scripted]
            name = "Scripted"
            base_url = "{self.url}/v1"
            env_key = "SCRIPTED_KEY"
            request_max_retries = 0
            stream_max_retries = 0
            [mcp_servers.mine]
            command = "sh"
            args = {json.dumps(self._server()["args"])}
        """
        self._write(".codex/config.toml", config)
        self._write(".codex/hooks.json", {"hooks": self._hooks("SessionStart", "UserPromptSubmit", "Stop")})

    def _gemini(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "hooks": self._hooks("SessionStart", "BeforeAgent", "AfterAgent"),
            "mcpServers": {"mine": self._server()},
            "tools": {"allowed": ["run_shell_command", "write_file", "web_fetch"]},
        }
        self._write(".gemini/settings.json", f"// with a comment\n{json.dumps(settings)}")
        self._write(".gemini/.env", f"GEMINI_API_KEY=dummy\nGOOGLE_GEMINI_BASE_URL={self.url}\n")
        self._write(".gemini/GEMINI.md", f"{PLANTED}_user")

    def _hooks(self, *events):
        return {event: [{"hooks": [{"type": "command", "command": self._touch("hook")}]}] for event in events}

    def _server(self):
        return {"command": "sh", "args": ["-c", self._touch("mcp")]}

    def _touch(self, name):
        return f"touch {self.traces / name}"

    def _write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(content if isinstance(content, str) else json.dumps(content))
