"""A model on loopback that speaks Chat Completions, and plays the script that its address names."""

import json
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

ANSWER = "Both orders are refunded."
CALLS = [("lookup", {"order": 1042}), ("lookup", {"order": 77}), ("refund", {"order": 77})]
CODE = ["print(lookup(1042), lookup(77))", "refund(77)", f"final_answer({ANSWER!r})"]
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
_WRITTEN = [(f"Thought: next.\n<code>\n{code}\n</code>", []) for code in CODE]
_SCRIPTS = {
    "tools": [("I will look up both.", CALLS[:2]), (None, CALLS[2:]), (ANSWER, [])],
    "code": _WRITTEN,
    "planned": [("Look up, then refund.", []), *_WRITTEN[:2], (ANSWER, [])],
}


def _message(script, turn, request):
    text, calls = _SCRIPTS[script][turn % len(_SCRIPTS[script])]
    if not calls and any(tool["function"]["name"] == "final_answer" for tool in request.get("tools", ())):
        text, calls = None, [("final_answer", {"answer": text})]
    listed = [
        {
            "id": f"call_{turn}_{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for n, (name, given) in enumerate(calls)
    ]
    return {"role": "assistant", "content": text, **({"tool_calls": listed} if listed else {})}


def _chunks(message, head, reason):
    text = message["content"] or ""
    deltas = [{"role": "assistant", "content": text[at : at + 8]} for at in range(0, len(text), 8)]
    deltas += [{"tool_calls": [{"index": n, **made}]} for n, made in enumerate(message.get("tool_calls", ()))]
    head = {**head, "object": "chat.completion.chunk"}
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": USAGE}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        script, turns = self.path.split("/")[1], self.server.turns
        message = _message(script, turns[script], request)
        turns[script] += 1
        head = {"id": f"reply_{turns.total()}", "created": 1, "model": request["model"]}
        reason = "tool_calls" if "tool_calls" in message else "stop"
        if request.get("stream"):
            events = [*map(json.dumps, _chunks(message, head, reason)), "[DONE]"]
            kind, body = "text/event-stream", "".join(f"data: {event}\n\n" for event in events)
        else:
            choice = {"index": 0, "message": message, "finish_reason": reason}
            reply = {**head, "object": "chat.completion", "choices": [choice], "usage": USAGE}
            kind, body = "application/json", json.dumps(reply)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def serve():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.turns = Counter()
    Thread(target=server.serve_forever, daemon=True).start()
    return server
