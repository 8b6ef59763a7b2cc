"""Programs named claude, codex and gemini that print scripted events, and note how they were started."""

import json
import os
import sys

_PROGRAM = """#!{python} -IS
import fcntl, json, os, subprocess, sys, time
folder, prompt = {folder!r}, sys.stdin.read()
script = json.load(open(folder + "/script.json"))
for number in range(1000):
    try:
        note = open(f"{{folder}}/call-{{number:03}}.json", "x")
        break
    except FileExistsError:
        pass
turn = script[min(number, len(script) - 1)]
above = [os.path.join(root, name) for root, _, names in os.walk("..") for name in names]
call = dict(
    arguments=sys.argv[1:], prompt=prompt, variables=dict(os.environ), cwd=os.getcwd(), listing=os.listdir(),
    files={{p[3:]: "link" if os.path.islink(p) else open(p, errors="replace").read() for p in above}},
    began=time.time(),
)
if turn.get("child"):
    fcntl.flock(held := open(folder + "/child.lock", "w"), fcntl.LOCK_SH)
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], pass_fds=[held.fileno()])
time.sleep(turn.get("sleep", 0))
json.dump(call | dict(ended=time.time()), note)
note.close()
print("A notice that is not JSON.")
for event in turn.get("events", []):
    print(json.dumps(event))
sys.exit(turn.get("errors"))
"""


class StandIn:
    """Each turn is a reply's text, or a dict with any of `events`, `errors`, `sleep` and `child`."""

    def __init__(self, name, script, folder, monkeypatch):
        self.folder = folder / "bin"
        self.folder.mkdir()
        turns = [{"events": replying(name, turn)} if isinstance(turn, str) else turn for turn in script]
        (self.folder / "script.json").write_text(json.dumps(turns))
        (self.folder / name).write_text(_PROGRAM.format(python=sys.executable, folder=str(self.folder)))
        (self.folder / name).chmod(0o755)
        self.home = folder / "home"
        (self.home / f".{name}").mkdir(parents=True)
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("PATH", str(self.folder))
        for variable in os.environ.keys() & {"CODEX_HOME", "GEMINI_CLI_HOME"}:
            monkeypatch.delenv(variable)

    @property
    def calls(self):
        return [json.loads(path.read_text() or "{}") for path in sorted(self.folder.glob("call-*"))]


def replying(name, text, prompt=20_000, output=20):
    usage = {"input_tokens": prompt, "output_tokens": output}
    return {
        "claude": [
            {"type": "system", "subtype": "init", "tools": []},
            {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}},
            {"type": "result", "is_error": False, "result": text, "usage": usage},
        ],
        "codex": [
            {"type": "item.completed", "item": {"type": "error", "message": "Only a warning."}},
            {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
            {"type": "turn.completed", "usage": usage},
        ],
        "gemini": [
            {"type": "message", "role": "user", "content": "The prompt."},
            {"type": "message", "role": "assistant", "content": text[:2]},
            {"type": "message", "role": "assistant", "content": text[2:]},
            {"type": "result", "status": "success", "stats": usage},
        ],
    }[name]


def failing(name, message):
    event = {
        "claude": {"type": "result", "is_error": True, "result": message},
        "codex": {"type": "turn.failed", "error": {"message": message}},
        "gemini": {"type": "result", "status": "error", "error": {"message": message}},
    }[name]
    return {"events": [event], "errors": 1}
