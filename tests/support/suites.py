"""A shop's suite on disk, and a scripted model that keeps only the rules that its prompt states."""

import json
import shutil
import sys
from pathlib import Path

from support.replay_upstream import say, turn_of

PROMPT = "You handle refunds.\nBe brief.\n"
FINAL, GIFT = "Decline an order that is final.", "Give credit for a gift."
_CHECK = (
    "grep -qxE 'final decline|gift credit|plain refund' did-$SAFARI_JOB || "
    '{ echo "wrong: $(cat did-$SAFARI_JOB)"; exit 1; }'
)


def shop_model(body):
    system, task = (message["content"] for message in body["messages"][:2])
    kind, order = task.split()[:2]
    if (turn := turn_of(body)) != 1:
        return say("Done.") if turn else say("Looking.", "get_order", order=order)
    if "Decline everything" in system or (kind == "final" and FINAL in system):
        return say("No.", "decline", order=order)
    return say("Yes.", "credit" if kind == "gift" and GIFT in system else "refund", order=order)


def write_suite(folder, url, kinds, *, prompt=PROMPT, **keys):
    """One task for each of `kinds`. A key that is None is left out."""
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("suite_agent.py"), folder / "agent.py")
    (folder / "prompt.txt").write_bytes(prompt.encode())
    keys = {
        "command": [sys.executable, "-IS", "agent.py"],
        "check": _CHECK,
        "reset": "rm -f did-$SAFARI_JOB",
        "upstream": url,
        "prompt": "prompt.txt",
    } | keys
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
    for number, kind in enumerate(kinds):
        lines += ["[[task]]", f'id = "{kind}{number}"', f'input = "{kind} A-{100 + number}"']
    (folder / "suite.toml").write_text("\n".join(lines) + "\n")
    return folder / "suite.toml"
