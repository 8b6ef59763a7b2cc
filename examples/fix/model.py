"""A scripted stand-in for a model, so that the example needs no key. It is not a language model.

    python model.py [PORT]

For the agent, it refunds every order unless its instructions mention a final sale, or forbid all refunds.
For `safari fix`, it always proposes the same three edits. So it shows the command, and proves nothing.
"""

import json
import re
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

EDITS = [
    {"cause": "The agent is careless.", "text": "Think carefully before you act."},
    {"cause": "The agent refunds too much.", "text": "Never refund anything."},
    {"cause": "The agent refunds final sales.", "text": "Never refund an order that is marked final sale."},
]


def agents_turn(messages):
    """What to say, and the tool to call."""
    instructions, last = messages[0]["content"].lower(), messages[-1]
    if last["role"] == "user":
        return "I will look it up.", "get_order"
    result = json.loads(last["content"])
    if "status" in result:
        return "Your refund is on its way.", None
    if "never refund anything" in instructions or (result["final_sale"] and "final sale" in instructions):
        return "I am sorry, but I cannot refund this order.", None
    return "I will refund it.", "refund"


def reply_to(request):
    if not request.get("tools"):  # only the agent has tools
        return {"role": "assistant", "content": json.dumps({"edits": EDITS})}
    messages = request["messages"]
    text, tool = agents_turn(messages)
    if tool is None:
        return {"role": "assistant", "content": text}
    arguments = json.dumps({"order": re.search(r"A-\d+", messages[1]["content"])[0]})
    call = {
        "id": f"call_{len(messages)}",
        "type": "function",
        "function": {"name": tool, "arguments": arguments},
    }
    return {"role": "assistant", "content": text, "tool_calls": [call]}


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        message = reply_to(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
        }
        body = json.dumps({"object": "chat.completion", "model": "scripted", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8765), Handler) as server:
        print(f"A scripted model is at http://127.0.0.1:{server.server_port}/v1", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
