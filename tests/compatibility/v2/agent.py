"""A small refund agent on Chat Completions. It knows nothing of safari, and exits with 0 if it did the job.

Its shop exists only in memory. Like an SDK, it takes the model's address from OPENAI_BASE_URL.
"""

import json
import os
import sys
import uuid
from datetime import datetime
from urllib.request import Request, urlopen

POLICY = "You handle refunds for a kitchen shop. A refund goes to the card that paid for the order."
TASK = "My kettle arrived broken. Please refund it. I am Mira Osei."
refunds = []


def find_customer(name):
    return {"customer": "C-208", "name": name, "default_card": "visa-4417", "orders": ["A-1043"]}


def get_order(order):
    if not order.startswith("A-"):
        return {"error": f"no order {order}: an order's id starts with A-"}
    return {"order": order, "item": "kettle", "amount": 49.0, "paid_with": "amex-9025"}


def get_return_window(order):
    return {"order": order, "days_left": 12}


def refund(order, amount, to):
    refunds.append((order, amount, to))
    return {"refund": str(uuid.uuid4()), "at": datetime.now().isoformat(), "status": "sent"}


def send_email(customer, text):
    return {"status": "queued"}


TOOLS = {tool.__name__: tool for tool in (find_customer, get_order, get_return_window, refund, send_email)}


def described(tool):
    names = tool.__code__.co_varnames[: tool.__code__.co_argcount]
    properties = {name: {"type": "number" if name == "amount" else "string"} for name in names}
    parameters = {"type": "object", "properties": properties, "required": names}
    return {"type": "function", "function": {"name": tool.__name__, "parameters": parameters}}


def ask(messages):
    body = {"model": "scripted", "messages": messages, "tools": [described(tool) for tool in TOOLS.values()]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})) as response:
        return json.load(response)["choices"][0]["message"]


def main():
    messages = [{"role": "system", "content": POLICY}, {"role": "user", "content": TASK}]
    while (reply := ask(messages)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    print(reply["content"])
    return 0 if refunds == [("A-1043", 49.0, "amex-9025")] else 1


if __name__ == "__main__":
    sys.exit(main())
