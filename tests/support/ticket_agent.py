"""An agent with stateful tools, whose ways could each make a replay blame the wrong step.

It passes if its ticket ends with the team billing and a high priority. Its argument lists its ways:

uuid, serial, prefixed   the kind of id that a ticket gets; a tool takes an unknown one without complaint
settling                 a new ticket takes a moment to appear, which any live call gives it
conversation, previous   it uses the Responses API, and the provider keeps the history in that way

Beside it may lie `plugin.py`, which it runs at the end if a file was attached.
"""

import json
import os
import socket
import sys
import time

WAYS = sys.argv[1:]
SETTLING_SECONDS = 0.04
tickets, state = {}, {}


def new_id():
    if "serial" in WAYS:
        with open("serial.log", "a") as file:  # noqa: PTH123
            file.write(".")
            return 1 + (file.tell() - 1) % 9
    return (
        "tkt_" + os.urandom(6).hex()
        if "prefixed" in WAYS
        else os.urandom(16).hex()
        if "uuid" in WAYS
        else "T"
    )


def use(tool, ticket=None, **fields):
    if tool == "open_ticket":
        state.update(id=new_id(), opened=time.monotonic())
        return {"ticket": state["id"], "at": time.time()}
    if "settling" in WAYS and time.monotonic() < state["opened"] + SETTLING_SECONDS:
        state["lost"] = True
    tickets.setdefault(ticket, {}).update(fields)
    return {"saved": True}


def post(path, body):
    _, _, host, root = os.environ["OPENAI_BASE_URL"].split("/", 3)
    text = json.dumps({"model": "gpt-4.1", **body})
    with socket.socket() as connection:  # importing http.client would double the time of a try
        connection.connect(("127.0.0.1", int(host.partition(":")[2])))
        connection.sendall(
            f"POST /{root}/{path} HTTP/1.0\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )
        return json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])


def work():
    items = [{"role": "user", "content": "File a ticket for billing, with high priority."}]
    held = {"conversation": "conv_" + os.urandom(8).hex()} if "conversation" in WAYS else {}
    while (made := (response := post("responses", {"input": items, **held}))["output"][-1]).get("call_id"):
        result = json.dumps(use(made["name"], **json.loads(made["arguments"])))
        output = {"type": "function_call_output", "call_id": made["call_id"], "output": result}
        if "previous" in WAYS:
            held = {"previous_response_id": response["id"]}
        items = [output] if held else [*items, made, output]


work()
ticket = tickets.get(state.get("id"), {})
with open("ticket.json", "w") as file:  # noqa: PTH123 - pathlib is slow to import
    json.dump(ticket, file)
if "file" in ticket and os.path.exists("plugin.py"):  # noqa: PTH110
    with open("plugin.py") as file:  # noqa: PTH123
        exec(file.read())
sys.exit("lost" in state or (ticket.get("team"), ticket.get("priority")) != ("billing", "high"))
