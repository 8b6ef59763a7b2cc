"""A loopback server that speaks Chat Completions, Responses and Messages, and is as strict as providers.

    with Provider([call("search", pattern="total"), status(429), "done"]) as provider:
        cli("investigate", path, "--model", "openai/test", "--base-url", provider.url)

The script is that of support.scripted, and may also hold faults: `status`, `stall`, `HTML` and the rest.
A request that breaks a rule gets HTTP 400, takes no reply from the script, and is listed in `rejections`.
It also answers at Azure's and Ollama's paths. See Provider for the ways in which it can be made harder.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from safari.llm.messages import Reply, Tokens
from safari.llm.settings import ModelSettings
from support.protocols import Chat, Messages, Ollama, Rejected, Responses, require
from support.scripted import ScriptedAdapter

PROTOCOLS = ("chat", "responses", "anthropic", "litellm")
DUMMY_KEY = "dummy-key-for-tests"
_ROUTES = {
    r"(/v1|/openai/v1|/openai/deployments/[^/]+)/chat/completions": Chat(),
    r"/v1/responses": Responses(),
    r"/openai(/v1)?/responses": Responses(wants_own_items=False),  # litellm rebuilds them
    r"/v1/messages": Messages(),
    r"/api/chat": Ollama(),
}
_REFUSALS = {
    "max_tokens": "This model takes max_completion_tokens, and not max_tokens.",
    "tools": "While it reasons, this model takes function tools only at /v1/responses.",
    "store": "Unrecognized request argument supplied: store",
}


@dataclass(eq=False)
class Fault(Exception):
    """An HTTP reply as it is, in place of the model's."""

    body: str | dict
    code: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    pause: float = 0  # between bytes
    missing: int = 0  # bytes promised and never sent


def status(code, /, message="injected", retry_after=None, **fields):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Fault({"type": "error", "error": {"message": message, **fields}}, code, headers)


def stall(seconds=30):
    return Fault("", delay=seconds)


HTML = Fault("<html><title>Sign in</title></html>", headers={"Content-Type": "text/html"})
CUT_JSON = Fault('{"id": "x", "choices": [{"message": {"content": "cut he')
EMPTY_OBJECT = Fault({})
DROPPED = Fault('{"id": "x"', missing=500)


class Provider:
    """`requests` holds what was accepted, as Requests; `paths`, `bodies` and `headers` hold all that arrived.

    `reasoning`: the output tokens spent before each answer. Under a smaller cap the reply is empty.
    `reads_only`: the input tokens past which the prompt is silently dropped, unless `num_ctx` is sent.
    `refuses`: what Chat Completions turns down, of "max_tokens", "tools" and "store".
    """

    def __init__(self, script, window=None, report_usage=True, reasoning=0, reads_only=None, refuses=()):
        self.window, self.report_usage = window, report_usage
        self.reasoning, self.reads_only, self.refuses = reasoning, reads_only, refuses
        self.paths, self.bodies, self.headers, self.rejections = [], [], [], []
        self._model = ScriptedAdapter(script)
        self.requests = self._model.requests
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def settings(self, protocol, monkeypatch, **settings):
        """Settings that reach this server through the adapter for one of PROTOCOLS."""
        if protocol == "responses":  # --base-url would mean Chat Completions
            monkeypatch.setenv("OPENAI_BASE_URL", self.url)
            monkeypatch.setenv("OPENAI_API_KEY", DUMMY_KEY)
            return ModelSettings(**{"model": "openai/test"} | settings)
        monkeypatch.setenv("SAFARI_API_KEY", DUMMY_KEY)
        provider = {"chat": "openai", "anthropic": "anthropic", "litellm": "hosted_vllm"}[protocol]
        return ModelSettings(**{"model": f"{provider}/test", "base_url": self.url} | settings)

    def answer(self, path, headers, body):
        self.bodies.append(body)
        self.headers.append({name.lower(): value for name, value in headers.items()})
        self.paths.append(path := path.partition("?")[0])
        protocol = next((one for route, one in _ROUTES.items() if re.fullmatch(route, path)), None)
        if protocol is None:
            return Fault({"detail": "Not Found"}, 404)
        size = len(json.dumps(body)) // 4
        try:
            require("temperature" not in body, "temperature is not supported with this model")
            require(body.get("tool_choice", "auto") in ("auto", {"type": "auto"}), "a tool call is forced")
            for name in self.refuses if isinstance(protocol, Chat) else ():
                require(name not in body, _REFUSALS[name])
            request = protocol.read(body)
            if self.window and size + request.max_output_tokens > self.window:
                raise Rejected(protocol.overflow.format(size=size, window=self.window))
            if request.max_output_tokens <= self.reasoning:
                reply = Reply(stop="length", tokens=Tokens(output=request.max_output_tokens))
            else:
                reply = self._model.complete(request)
        except Fault as fault:
            return fault
        except (Rejected, AssertionError) as rejection:
            self.rejections.append(str(rejection))
            return status(400, str(rejection), type="invalid_request_error")
        read = min(size, body.get("options", {}).get("num_ctx") or self.reads_only or size)
        payload = protocol.write(reply, body, read)
        return Fault(payload if self.report_usage else {k: v for k, v in payload.items() if k != "usage"})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = provider.answer(self.path, self.headers, body)
        if provider.closing.wait(answer.delay):
            return
        content = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(content) + answer.missing}
        try:
            self.send_response(answer.code)
            for name, value in (headers | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [bytes([byte]) for byte in content] if answer.pause else [content]:
                self.wfile.write(piece)
                provider.closing.wait(answer.pause)
        except ConnectionError:
            pass  # the client gave up, as it should

    def log_message(self, *_):
        pass
