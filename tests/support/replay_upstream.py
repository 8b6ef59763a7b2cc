"""A scripted upstream on loopback for `record` and `replay`. It speaks each API, streamed or not."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from safari.readers.formats.recording_lines import RequestLine
from safari.readers.messages.building import Message, call
from safari.readers.messages.payloads import read_request
from safari.replaying.protocols import api_of, settings_in
from safari.replaying.rebuilding import rebuilt

_ids = count(10**8)


@dataclass
class Raw:
    """A reply as it is. Each piece is sent by itself; one that is a function is called instead."""

    pieces: list
    status: int = 200
    kind: str = "application/json"
    missing: int = 0  # bytes promised and never sent


def failure(status, message="injected"):
    return Raw([json.dumps({"error": {"message": message}}).encode()], status)


def say(text, tool=None, /, **arguments):
    return Message("assistant", text, calls=[call(tool, arguments, f"call_{next(_ids)}")] if tool else [])


def turn_of(body):
    """How many results of tools the request holds."""
    return sum(len(message.outputs) for message in read_request(body))


class Upstream:
    """`script` takes a request's body, and gives `say(...)` or a Raw."""

    def __init__(self, script, port=0):
        self.script, self.bodies, self.received = script, [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.upstream = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, headers, content):
        self.received.append((path, headers, content))
        path = path.partition("?")[0]
        self.bodies.append(body := settings_in(path) | json.loads(content or "{}"))
        if isinstance(said := self.script(body), Raw):
            return said
        if (api := api_of(path)) is None:
            return failure(404, "no such path")
        reply = rebuilt(RequestLine(0, 0, api, body), said, next(_ids))
        if reply.stream is None:
            return Raw([json.dumps(reply.body).encode()])
        return Raw(
            [event.encode() + b"\n\n" for event in reply.stream.split("\n\n")[:-1]], kind="text/event-stream"
        )


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        raw = self.server.upstream.answer(self.path, self.headers, content)
        size = sum(len(piece) for piece in raw.pieces if not callable(piece))
        try:
            self.send_response(raw.status)
            self.send_header("Content-Type", raw.kind)
            self.send_header("Content-Length", size + raw.missing)
            self.send_header("Location", "/v1/elsewhere")
            self.end_headers()
            for piece in raw.pieces:
                piece() if callable(piece) else self.wfile.write(piece)
        except ConnectionError:
            pass

    def do_GET(self):
        if self.headers["Upgrade"]:  # so that a client falls back from WebSockets at once
            self.protocol_version = "HTTP/1.1"
            self.send_error(426)
        else:
            self.do_POST()

    def log_message(self, *_):
        pass
