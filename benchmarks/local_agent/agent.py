"""A shopping agent that does the errand in SAFARI_TASK_ID, and exits with 0 if it bought what was meant.

It needs no package, so that `python -S` starts it in a few hundredths of a second.
"""

import json
import os
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

from shop import Shop

INSTRUCTIONS = "You shop for a customer. Choose the thing that they want, or else the aisle that has it."


def tool(name: str, choices: list[str]) -> dict:
    parameters = {"type": "object", "properties": {"name": {"enum": choices}}, "required": ["name"]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def main() -> int:
    shop, url = Shop(os.environ["SAFARI_TASK_ID"]), urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = HTTPConnection(url.netloc)
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": shop.view()}]
    while True:
        tools = [tool(name, choices) for name, choices in shop.choices().items()]
        body = json.dumps({"model": "local", "messages": messages, "tools": tools}).encode()
        connection.request("POST", f"{url.path}/chat/completions", body, {"Content-Type": "application/json"})
        reply = json.load(connection.getresponse())["choices"][0]["message"]
        (call,) = reply["tool_calls"]
        shop.act(call["function"]["name"], json.loads(call["function"]["arguments"])["name"])
        if shop.is_over:
            return 0 if shop.has_passed else 1
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": shop.view()}]


if __name__ == "__main__":
    sys.exit(main())
