"""The scripted model for `ticket_agent.py`, and searches in which replay's own doing could mislead."""

import json
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import safari
from support.replay_upstream import Raw, Upstream

AGENT = [sys.executable, "-IS", str(Path(__file__).with_name("ticket_agent.py"))]
FAULT = 7  # the step that sets the priority; step 3, which attaches a file, is harmless
_CHECK = """grep -q file ticket.json && { sh check.sh || exit; }; grep -q 'billing.*high' ticket.json"""


class Desk:
    """It keeps conversations and responses as a provider does, and knows only what they hold."""

    def __init__(self, seed, seconds=0.0, redo=0.75):
        self.is_recording = True
        self._draw, self._seconds, self._redo, self._held = random.Random(seed), seconds, redo, {}

    def __call__(self, body):
        time.sleep(self._seconds)
        items = [
            *self._held.get(body.get("conversation") or body.get("previous_response_id"), ()),
            *body["input"],
        ]
        name = f"{self._draw.getrandbits(64):x}"
        made = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if choice := self._choose(items):
            made = {
                "type": "function_call",
                "call_id": name,
                "name": choice[0],
                "arguments": json.dumps(choice[1]),
            }
        self._held[body.get("conversation") or f"resp_{name}"] = [*items, made]
        return Raw([json.dumps({"id": f"resp_{name}", "object": "response", "output": [made]}).encode()])

    def _choose(self, items):
        results = [json.loads(item["output"]) for item in items if "output" in item]
        if not results:
            return "open_ticket", {}
        if items[0].get("role") != "user" or len(results) > 3:
            return None
        attaches = self.is_recording or self._draw.random() < 0.2
        is_right = not self.is_recording and self._draw.random() < self._redo
        tool, fields = [
            ("attach", {"file": "invoice"}) if attaches else ("note", {"text": "seen"}),
            ("assign", {"team": "billing", "quantity": 1}),
            ("set_priority", {"priority": "high" if is_right else "low"}),
        ][len(results) - 1]
        return tool, {"ticket": results[0]["ticket"], **fields}


@dataclass(frozen=True)
class Trap:
    ways: tuple[str, ...] = ()
    seconds: float = 0.0  # that the model takes
    breaks: tuple[str, str] | None = None  # a file, and its text from after the recording
    is_mended: bool = False  # that file is emptied partway through the search
    check: str | None = None


TRAPS = {
    "a fresh id": Trap(("uuid",)),
    "a serial id of one digit": Trap(("serial",)),
    "a write that takes a moment": Trap(("settling",), seconds=0.045),
    "history in a conversation": Trap(("conversation", "prefixed")),
    "history behind a response's id": Trap(("previous", "uuid")),
    "the agent dies": Trap(breaks=("plugin.py", "import no_such_module")),
    "the check dies": Trap(breaks=("check.sh", "kill -9 $$"), check=_CHECK),
    "the code is mended midway": Trap(breaks=("plugin.py", "sys.exit(1)"), is_mended=True),
}


def search(trap, seed, **desk):
    """Record the failure in the working folder, and search it."""
    model, command = Desk(seed, trap.seconds, **desk), [*AGENT, *trap.ways]
    Path("check.sh").write_text("")
    with Upstream(model) as upstream:
        given = {"upstream": upstream.url, "check": trap.check}
        assert not safari.record(command, "run.jsonl", **given).passed
        model.is_recording = False
        given |= {"find": True, "cache_dir": "cache"}
        if trap.breaks:
            Path(trap.breaks[0]).write_text(trap.breaks[1])
        if trap.is_mended:
            safari.replay("run.jsonl", command, max_replays=8 + seed % 6, **given)
            time.sleep(0.02)  # a file's time moves in ticks
            Path(trap.breaks[0]).write_text("")
        return safari.replay("run.jsonl", command, **given)
