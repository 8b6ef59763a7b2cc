"""A refund agent for suites. A task's input is a kind of order and the order's id, as in "final A-101"."""

import json
import os
import socket
import sys
import time

task = os.environ["SAFARI_TASK"]
kind, order = task.split()[:2]
if kind == "crash":
    sys.exit("no settings found")


def ask(messages):  # with no HTTP library, which would take longer to import than the run takes
    address, _, path = os.environ["OPENAI_BASE_URL"].removeprefix("http://").partition("/")
    body = json.dumps({"model": os.environ.get("AGENT_MODEL", "scripted"), "messages": messages}).encode()
    head = f"POST /{path}/chat/completions HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.socket() as connection:
        connection.connect((b"127.0.0.1", int(address.partition(":")[2])))
        connection.sendall(head.encode() + body)
        reply = connection.makefile("rb").read().partition(b"\r\n\r\n")[2]
    return json.loads(reply)["choices"][0]["message"]


with open("prompt.txt") as prompt:  # noqa: PTH123
    messages = [{"role": "system", "content": prompt.read()}, {"role": "user", "content": task}]
made = []
while (reply := ask(messages)).get("tool_calls"):
    (call,) = reply["tool_calls"]
    made.append(call["function"]["name"])
    result = {"order": order, "kind": kind} if made[-1] == "get_order" else {"status": "done"}
    messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}]
if kind == "slow":
    time.sleep(60)
with open(f"did-{os.environ['SAFARI_JOB']}", "x") as file:  # noqa: PTH123
    file.write(f"{kind} {made[-1]}\n")
