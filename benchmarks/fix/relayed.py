"""`safari fix` on the suite in rooms/, with answerers at ../long_runs/relay.py as both models.

    python benchmarks/long_runs/relay.py serve FOLDER &
    python benchmarks/fix/relayed.py OUTPUT

An answerer that has seen an edit would keep to it without being told, so each version of the prompt is a case
of its own in the arm `fix`: `before`, `edit-1`, `edit-2`... safari's own requests are the case `proposer`.
"""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOMS = Path(__file__).parent / "rooms"
RELAY_PORT = int(os.environ.get("RELAY_PORT", "8642"))
MAX_REPLAYS = 85  # of about four calls each
USUAL_CASES = ("proposer", "before", "edit-1", "edit-2", "edit-3")

versions = {(ROOMS / "prompt.txt").read_text(): "before"}
calls: Counter[str] = Counter()
lock = threading.Lock()


def to_relay(path: str, body: bytes) -> tuple[int, bytes]:
    connection = HTTPConnection("127.0.0.1", RELAY_PORT)
    connection.request("POST", path, body)
    response = connection.getresponse()
    return response.status, response.read()


def case_of(request: dict) -> str:
    with lock:
        system = request["messages"][0]["content"]
        case = versions.setdefault(system, f"edit-{len(versions)}") if request.get("tools") else "proposer"
        if not calls[case]:
            print(f"The case {case} now needs an answerer.", file=sys.stderr, flush=True)
        calls[case] += 1
    return case


class Router(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, reply = to_relay(f"/fix/{case_of(json.loads(body))}/v1/chat/completions", body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def main(output: Path) -> None:
    output.mkdir(parents=True)
    server = Server(("127.0.0.1", 0), Router)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    agent = ["--suite", ROOMS / "suite.toml", "--upstream", url, "--max-replays", MAX_REPLAYS, "--jobs", 24]
    model = ["--model", "openai/relay", "--base-url", url, "--context-window", 100_000, "--timeout", 1800]
    files = ["-o", output / "fix.patch", "--keep", output / "runs", "--no-cache", "--json"]
    with (output / "fix.json").open("w") as result:
        command = [sys.executable, "-m", "safari", "fix", *map(str, agent + model + files)]
        subprocess.run(command, stdout=result, check=False)
    finished = {"arm": "fix", "cases": sorted({*USUAL_CASES, *calls}), "finished": True}
    to_relay("/mark", json.dumps(finished).encode())
    print((output / "fix.json").read_text(), f"{calls.total()} calls: {dict(calls)}", sep="")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
