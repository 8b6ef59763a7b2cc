"""An agent for the tests of `record` and `replay`, on the standard library so that it starts quickly.

It asks until the model says "done", and passes unless a reply said "wrong". Variables change its ways:
TOOL_TEXT is what its second tool call returns, WORKERS names subagents that run side by side, HANG_AT is
the turn at which it starts a child, writes both ids to the file `pids` and waits, and QUIT_AT one at which
it gives up. It retries a failed call once, and waits PATIENCE seconds for a reply.
"""

import json
import os
import socket
import sys
import time


def ask(messages):
    _, _, host, path = os.environ["OPENAI_BASE_URL"].split("/", 3)
    body = json.dumps({"model": os.environ.get("MODEL", "gpt-4.1"), "messages": messages})
    request = f"POST /{path}/chat/completions HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    for _ in range(2):
        with socket.socket() as connection:  # importing http.client would double the time of a try
            connection.settimeout(float(os.environ.get("PATIENCE", 60)))
            connection.connect(("127.0.0.1", int(host.partition(":")[2])))
            connection.sendall(request.encode())
            try:
                head, _, content = connection.makefile("rb").read().partition(b"\r\n\r\n")
            except TimeoutError:
                continue
        if head.split()[1] == b"200":
            return json.loads(content)["choices"][0]["message"]
    sys.exit("the model gave no answer")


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
