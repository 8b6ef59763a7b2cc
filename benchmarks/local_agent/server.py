"""A Chat Completions server on loopback for the local model. It gives logprobs when it is asked to."""

import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from model import MODEL, Policy


def completion(request: dict, policy: Policy, draws: random.Random) -> dict:
    tools = [each["function"] for each in request["tools"]]
    choices = {tool["name"]: tool["parameters"]["properties"]["name"]["enum"] for tool in tools}
    replies = policy.replies(request["messages"][-1]["content"], choices)
    (reply,) = draws.choices(replies, [each.chance for each in replies])
    function = {"name": reply.tool, "arguments": json.dumps({"name": reply.name})}
    call = {"id": f"call_{draws.getrandbits(48):x}", "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    if request.get("logprobs"):
        choice["logprobs"] = {"content": [{"token": token, "logprob": own} for token, own in reply.tokens]}
    return {"object": "chat.completion", "model": MODEL, "choices": [choice]}


@contextmanager
def serving(policy: Policy, seed: str) -> Iterator[str]:
    """Gives the base URL."""
    draws = random.Random(seed)

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(completion(request, policy, draws)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
