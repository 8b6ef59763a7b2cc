"""An agent for the tests of `record` and `replay`, on the standard library so that it starts quickly.

It asks until the model says "done", and passes unless a reply said "wrong". Variables change its ways:
TOOL_TEXT is what its second tool call returns, WORKERS names subagents that run side by side, HANG_AT is
the turn at which it starts a child, writes both ids to the file `pids` and waits, and QUIT_AT one at which
it gives up. It retries a failed call once.
"""

import json
import os
import sys
import time
from http.client import HTTPConnection


def ask(messages):
    _, _, host, path = os.environ["OPENAI_BASE_URL"].split("/", 3)
    body = json.dumps({"model": os.environ.get("MODEL", "gpt-4.1"), "messages": messages})
    for _ in range(2):
        connection = HTTPConnection(host)
        connection.request("POST", f"/{path}/chat/completions", body)
        if (response := connection.getresponse()).status == 200:
            return json.load(response)["choices"][0]["message"]
    sys.exit(f"the model answered {response.status}")


def hang():
    import subprocess

    child = subprocess.Popen(["sleep", "60"])
    with open("pids.partial", "w") as file:  # noqa: PTH123 - pathlib is slow to import
        file.write(f"{os.getpid()} {child.pid}")
    os.rename("pids.partial", "pids")  # noqa: PTH104
    time.sleep(60)


def work(task):
    messages = [{"role": "system", "content": f"It is {time.ctime()}."}, {"role": "user", "content": task}]
    for turn in range(100):
        if os.environ.get("HANG_AT") == str(turn):
            hang()
        if os.environ.get("QUIT_AT") == str(turn):
            sys.exit("out of patience")
        messages.append(reply := ask(messages))
        if not reply.get("tool_calls"):
            break
        text = os.environ.get("TOOL_TEXT", "12 left") if turn == 1 else "fine"
        result = f"{text}, at {time.time()}, receipt {os.urandom(16).hex()}"
        messages.append({"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": result})
    return not any("wrong" in (each["content"] or "") for each in messages)


if __name__ == "__main__":
    if workers := os.environ.get("WORKERS", "").split():
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(int(os.environ.get("THREADS", 4))) as pool:
            sys.exit(not all(list(pool.map(work, workers))))
    sys.exit(not work("Count the stock."))
