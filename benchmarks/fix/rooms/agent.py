"""The agent's loop, on Chat Completions. AGENT_MODEL names its model, and OPENAI_API_KEY is sent if set."""

import inspect
import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

import office

MOST_TURNS = 5
TOOLS = {
    "get_person": "A member of staff, by full name.",
    "list_rooms": "The rooms of a site. All are free.",
    "book_room": "Book a room for today. Times are HH:MM, and the reference is a short text.",
}


def described(name: str) -> dict:
    fields = list(inspect.signature(getattr(office, name)).parameters)
    schema = {
        "type": "object",
        "properties": {each: {"type": "string"} for each in fields},
        "required": fields,
    }
    return {"type": "function", "function": {"name": name, "description": TOOLS[name], "parameters": schema}}


def ask(messages: list[dict]) -> dict:
    model, tools = os.environ.get("AGENT_MODEL", "relay"), [described(name) for name in TOOLS]
    body = json.dumps({"model": model, "messages": messages, "tools": tools}).encode()
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get("OPENAI_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    with urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)) as response:
        return json.load(response)["choices"][0]["message"]


def result_of(name: str, arguments: str) -> object:
    try:
        return getattr(office, name)(**json.loads(arguments)) if name in TOOLS else {"error": "no such tool"}
    except (TypeError, ValueError) as error:
        return {"error": str(error)}


messages = [
    {"role": "system", "content": Path("prompt.txt").read_text()},
    {"role": "user", "content": os.environ["SAFARI_TASK"]},
]
for _ in range(MOST_TURNS):
    messages.append(reply := ask(messages))
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        result = result_of(call["function"]["name"], call["function"]["arguments"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
