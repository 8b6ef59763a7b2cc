"""A Chat Completions endpoint on loopback whose replies come from answerers at a terminal.

    relay.py serve FOLDER                       keeps each request and reply in FOLDER/ARM/CASE.jsonl
    relay.py join NAME ARM CASE... [--fresh]    gives an answerer its cases; CASE may be a file of names
    relay.py next NAME                          prints the requests that wait for it
    relay.py reply NAME < replies.json          {"ID": {"text": ..., "calls": [...]}, ...}, and then `next`
    relay.py show NAME ID                       prints a request again, whole
    relay.py release NAME                       hands its conversations to the other answerers
    relay.py status

With --fresh an answerer gets at most one conversation of each run. A run is served at /ARM/CASE/v1.
"""

import argparse
import json
import os
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from desk import Desk, Json, RefusedError

HOST = "127.0.0.1"
PORT = int(os.environ.get("RELAY_PORT", "8642"))


def case_names(given: list[str]) -> list[str]:
    """Each is a name, or a file of names."""
    lists = (Path(each).read_text().split() if Path(each).is_file() else [each] for each in given)
    return list(dict.fromkeys(name for names in lists for name in names))


def command(method: str, **arguments: Any) -> str:
    """Have the running server carry out one of the desk's methods."""
    connection = HTTPConnection(HOST, PORT)
    connection.request("POST", f"/{method}", json.dumps(arguments))
    response = connection.getresponse()
    text = response.read().decode()
    if response.status != 200:
        raise RefusedError(text)
    return text


def completion(number: int, request: Json, reply: Json) -> Json:
    message: Json = {"role": "assistant", "content": reply.get("text")}
    for place, call in enumerate(reply.get("calls", [])):
        function = {"name": call["name"], "arguments": json.dumps(call.get("arguments", {}))}
        made = {"id": f"call_{number}_{place}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.get("calls") else "stop"}
    sent, written = len(json.dumps(request)) // 4, len(json.dumps(message)) // 4  # score.py counts properly
    usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    head = {"id": f"relay-{number}", "object": "chat.completion", "created": 0, "model": "relay"}
    return head | {"choices": [choice], "usage": usage}


def serve(folder: Path) -> None:
    desk = Desk(folder)
    methods = (desk.join, desk.next, desk.reply, desk.show, desk.release, desk.status, desk.mark)
    commands = {method.__name__: method for method in methods}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            parts = self.path.strip("/").split("/")
            try:
                if parts[2:] == ["v1", "chat", "completions"]:
                    number, reply = desk.ask(parts[0], parts[1], body)
                    self.respond(200, json.dumps(completion(number, body, reply)))
                elif len(parts) == 1 and parts[0] in commands:
                    self.respond(200, commands[parts[0]](**body))
                else:
                    self.respond(404, "no such path")
            except RefusedError as error:
                self.respond(400, str(error))

        def respond(self, status: int, text: str) -> None:
            data = text.encode(errors="replace")
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 1024  # every run sends its first request at once

    Server((HOST, PORT), Handler).serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["serve", "join", "next", "reply", "show", "release", "status"])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--fresh", action="store_true")
    options = parser.parse_intermixed_args()
    match [options.command, *options.words]:
        case ["serve", folder]:
            serve(Path(folder))
        case ["join", name, arm, *cases] if cases:
            print(command("join", name=name, arm=arm, cases=case_names(cases), fresh=options.fresh))
        case ["reply", name]:
            print(command("reply", name=name, replies=json.loads(sys.stdin.read(), strict=False)))
        case ["show", name, number]:
            print(command("show", name=name, number=number))
        case ["next" | "release" as verb, name]:
            print(command(verb, name=name))
        case ["status"]:
            print(command("status"))
        case _:
            parser.error("wrong arguments")


if __name__ == "__main__":
    try:
        main()
    except (RefusedError, json.JSONDecodeError, ConnectionError) as error:
        sys.exit(f"Nothing was done: {error}")
