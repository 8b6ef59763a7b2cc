"""A scripted provider on loopback that streams Messages, Responses and Gemini replies to real clients."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Say:
    text: str
    is_cut: bool = False


@dataclass
class Use:
    """A native tool call. Text in place of arguments is the input of one of Codex's free-form tools."""

    tool: str
    arguments: dict | str
    namespace: str | None = None


@dataclass
class Fail:
    status: int
    error: dict
    headers: dict | None = None


class Upstream(ThreadingHTTPServer):
    """`script` is a function from a request's body to a list of Say and Use, or to a Fail."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.bodies, self.paths = None, [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self._send(426 if self.headers.get("Upgrade") else 404, "{}")

    def do_POST(self):
        self.server.paths.append(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path.endswith(":generateContent"):  # Gemini CLI asks a small model which one should answer
            choice = json.dumps({"complexity_reasoning": "", "complexity_score": 1})
            return self._send(200, json.dumps(next(_gemini([Say(choice)], 100))))
        writers = {"/messages": _messages, "/responses": _responses, ":streamGenerateContent": _gemini}
        write = next((one for ending, one in writers.items() if path.endswith(ending)), None)
        if write is None:
            return self._send(404, "{}")
        self.server.bodies.append(body)
        reply = self.server.script(body)
        if isinstance(reply, Fail):
            return self._send(reply.status, json.dumps({"error": reply.error}), reply.headers)
        lines = (
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in write(reply, len(json.dumps(body)) // 4)
        )
        return self._send(200, "".join(lines), {"Content-Type": "text/event-stream"})

    def _send(self, status, text, headers=None):
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(text.encode())}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _is_cut(reply):
    return any(isinstance(part, Say) and part.is_cut for part in reply)


def _messages(reply, size):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {
        "type": "message_start",
        "message": message | {"usage": {"input_tokens": size, "output_tokens": 1}},
    }
    for index, part in enumerate(reply):
        if isinstance(part, Say):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part.text}
        else:
            block = {"type": "tool_use", "id": f"toolu_{index}", "name": part.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part.arguments)}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = "max_tokens" if _is_cut(reply) else "tool_use" if isinstance(reply[-1], Use) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
    yield {"type": "message_stop"}


def _responses(reply, size):
    yield {"type": "response.created", "response": {"id": "resp_1"}}
    for index, part in enumerate(reply):
        if isinstance(part, Say):
            content = [{"type": "output_text", "text": part.text}]
            item = {"type": "message", "id": f"msg_{index}", "role": "assistant", "content": content}
        else:
            item = {"call_id": f"call_{index}", "name": part.tool, "namespace": part.namespace}
            if isinstance(part.arguments, str):
                item |= {"type": "custom_tool_call", "input": part.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(part.arguments)}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": size, "output_tokens": 20, "total_tokens": size + 20}
    yield {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}}


def _gemini(reply, size):
    parts = [
        {"text": part.text}
        if isinstance(part, Say)
        else {"functionCall": {"name": part.tool, "args": part.arguments}}
        for part in reply
    ]
    candidate = {
        "content": {"role": "model", "parts": parts},
        "finishReason": "MAX_TOKENS" if _is_cut(reply) else "STOP",
    }
    usage = {"promptTokenCount": size, "candidatesTokenCount": 20, "totalTokenCount": size + 20}
    yield {"candidates": [candidate], "usageMetadata": usage}
