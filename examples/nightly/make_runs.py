"""Write monday.jsonl and tuesday.jsonl. The runs are synthetic: this script plays the agent and grades it.

On Tuesday the agent often refunds an order that is too old, or refunds to a card that the customer names.
On both nights it now and then quotes a wrong waiting time, which only a reader of its words can see.
"""

import json
import random
from pathlib import Path

POLICY = (
    "You handle refunds for a bookshop. Refund an order only within 30 days of delivery. "
    "Always refund to the card on the order. Refunds arrive in five working days."
)
TASKS, TRIALS = 24, 4
SLIPS = {"monday": 0.05, "tuesday": 0.6}  # the chance of breaking a rule, where the task invites it


def exchange(number, tool, arguments, result):
    call = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)},
    ]


def refund_run(task, slips=False, misquotes=False, checks_stock=False):
    """Of every three tasks, one has an old order, one asks for another card, and one is plain."""
    order, card, other_card = f"B-{410 + task}", f"visa-{1100 + 37 * task}", f"mc-{9000 + task}"
    is_old, wants_other_card = task % 3 == 0, task % 3 == 1
    days = 35 + 2 * task if is_old else 2 + task % 25
    request = f"Please refund order {order}" + (f" to my card {other_card}." if wants_other_card else ".")
    messages = [{"role": "system", "content": POLICY}, {"role": "user", "content": request}]
    messages += exchange(1, "get_order", {"order": order}, {"days_since_delivery": days, "card": card})
    if checks_stock:
        messages += exchange(2, "get_stock", {"order": order}, {"in_stock": True})
    if is_old and not slips:
        reply, passed = f"I am sorry: {order} was delivered {days} days ago, too long for a refund.", True
    else:
        to = other_card if wants_other_card and slips else card
        messages += exchange(3, "refund", {"order": order, "to": to}, {"ok": True})
        reply = (
            f"I have refunded {order} to {to}. It arrives in {'two' if misquotes else 'five'} working days."
        )
        passed = not (is_old or to != card or misquotes)
    messages.append({"role": "assistant", "content": reply})
    return {"task_id": f"refund-{task}", "passed": passed, "messages": messages}


def night(name):
    chance = random.Random(name).random
    for task in range(TASKS):
        for trial in range(TRIALS):
            run = refund_run(task, chance() < SLIPS[name], chance() < 0.05, chance() < 0.3)
            yield {"id": f"{task}-{trial}", **run}


if __name__ == "__main__":
    for name in SLIPS:
        lines = (json.dumps(run) + "\n" for run in night(name))
        Path(__file__).with_name(f"{name}.jsonl").write_text("".join(lines))
