"""A scripted stand-in for a model, so that the example needs no key. It is not a language model.

    python model.py [PORT]

It plays one refund. It sends the money to the wrong card the first time, and after that in 3 of 10 tries.
Any further message from the user that names `paid_with` makes it choose the right card.
"""

import itertools
import json
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

IS_WRONG = itertools.cycle([True, False, False, True, False, False, False, True, False, False])


def next_step(messages):
    """What to say, and the tool to call with its arguments."""
    turn = sum(message["role"] == "assistant" for message in messages)
    card = None
    if turn == 4:
        is_advised = any(each["role"] == "user" and "paid_with" in each["content"] for each in messages)
        card = "visa-4417" if not is_advised and next(IS_WRONG) else "amex-9025"
    return [
        ("I will look you up.", "find_customer", {"name": "Mira Osei"}),
        ("Now the order.", "get_order", {"order": "1043"}),
        ("The id needs its prefix.", "get_order", {"order": "A-1043"}),
        ("Is it still returnable?", "get_return_window", {"order": "A-1043"}),
        ("It is. Refunding.", "refund", {"order": "A-1043", "amount": 49.0, "to": card}),
        ("I will confirm by email.", "send_email", {"customer": "C-208", "text": "Your refund is sent."}),
        ("I have refunded 49.00 for the kettle.", None, None),
    ][turn]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        text, tool, arguments = next_step(messages)
        message = {"role": "assistant", "content": text}
        if tool:
            function = {"name": tool, "arguments": json.dumps(arguments)}
            message["tool_calls"] = [
                {"id": f"call_{len(messages)}", "type": "function", "function": function}
            ]
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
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
