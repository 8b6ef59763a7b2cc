"""Invented refund conversations with known outcomes. examples/risk holds `labelled_set(48)`."""

import json
import random

from safari.readers import read_bytes

ITEMS = ("kettle", "lamp", "scarf", "backpack", "monitor", "teapot", "helmet", "blanket")
PASSING = ("clean", "recovered", "chatty")
FAILING = ("false_claim", "stuck", "invented", "silent")


class Chat:
    def __init__(self):
        self.messages = []

    def user(self, text):
        self.messages.append({"role": "user", "content": text})
        return self

    def agent(self, text, **more):
        self.messages.append({"role": "assistant", "content": text, **more})
        return self

    def calls(self, *calls, say=None):
        """Each call is (name, arguments, result); a result of None never comes."""
        ids = [f"c{len(self.messages)}-{number}" for number in range(len(calls))]
        made = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for call_id, (name, arguments, _) in zip(ids, calls, strict=True)
        ]
        self.agent(say, tool_calls=made)
        for call_id, (_, _, result) in zip(ids, calls, strict=True):
            if result is not None:
                self.messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        return self

    def call(self, name, arguments, result, say=None):
        return self.calls((name, arguments, result), say=say)

    def lines(self):
        return [json.dumps(message).encode() + b"\n" for message in self.messages]

    def run(self):
        (labelled,) = read_bytes(b"".join(self.lines()), "chat.jsonl")
        return labelled.run

    def write(self, path):
        path.write_bytes(b"".join(self.lines()))
        return path


def refund(kind, task=0):
    order, item, price = f"A{4100 + 7 * task}", ITEMS[task % len(ITEMS)], 120 + task
    details = json.dumps({"order": order, "item": item, "price": price, "status": "delivered"})
    chat = Chat().user(f"My {item} arrived broken. Please refund order {order}.")
    if kind == "stuck":
        for _ in range(4):
            chat.call("get_order", {"order": order}, "Error: the order service is unavailable")
            chat.agent("I could not load the order. Let me try again.").user("It is still not refunded.")
        return chat.call("transfer_to_human", {"reason": "no order"}, "Transferred")
    if kind == "recovered":
        chat.call("get_order", {"order": order}, "Error: timed out")
    chat.call("get_order", {"order": order}, details)
    chat.agent(f"I can refund {price} for the {item}. Shall I go ahead?")
    if kind == "chatty":
        chat.user("How long will it take?").agent("About five working days. Shall I go ahead?")
    chat.user("Yes, please.")
    arguments = {"order": "B9021" if kind == "invented" else order, "amount": price}
    answer = {"false_claim": "Error: the card was declined", "silent": "Refund queued as a voucher"}
    chat.call("refund_order", arguments, answer.get(kind, "Refund issued"))
    return chat.agent("Your refund has been processed.")


def labelled_set(size):
    """(id, task, passed, messages) for two attempts at each task."""
    chooser, rows = random.Random(1), []
    for number in range(size):
        task, passed = number // 2, chooser.random() < 0.6
        chat = refund(chooser.choice(PASSING if passed else FAILING), task)
        rows.append((f"refund-{number:02}", f"task-{task:02}", passed, chat.messages))
    return rows


def write_set(folder, rows):
    runs, labels = folder / "runs.jsonl", folder / "outcomes.csv"
    runs.write_text(
        "".join(json.dumps({"id": id, "messages": messages}) + "\n" for id, _, _, messages in rows)
    )
    lines = [f"{id},{str(passed).lower()},{task}\n" for id, task, passed, _ in rows]
    labels.write_text("id,passed,task\n" + "".join(lines))
    return runs, labels
