"""A small refund agent on Chat Completions. It takes its task from SAFARI_TASK, and its model's address
from OPENAI_BASE_URL, as an SDK does. Its refunds go into a ledger, which grade.py reads.
"""

import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

from shop import ORDERS, ledger


def get_order(order):
    return {"order": order, **ORDERS[order]}


def refund(order):
    with ledger().open("a") as file:
        print(order, file=file)
    return {"status": "sent"}


TOOLS = {"get_order": get_order, "refund": refund}
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


def ask(messages):
    tools = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in TOOLS]
    body = json.dumps({"model": "scripted", "messages": messages, "tools": tools}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, body, {"Content-Type": "application/json"})) as response:
        return json.load(response)["choices"][0]["message"]


messages = [
    {"role": "system", "content": Path("prompt.txt").read_text()},
    {"role": "user", "content": os.environ["SAFARI_TASK"]},
]
while (reply := ask(messages)).get("tool_calls"):
    messages.append(reply)
    for call in reply["tool_calls"]:
        result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
ledger().touch()  # an empty ledger shows that the agent chose not to refund
print(reply["content"])
