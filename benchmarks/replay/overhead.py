"""What `safari record` adds to a call: the same client and upstream, directly and through the endpoint.

python benchmarks/replay/overhead.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import psutil

import safari

CALLS, TURNS = 100, 500
SIZES = (2, 100, 800)  # of a request, in kB; the last is about 200,000 tokens
WHOLE = json.dumps({"choices": [{"message": {"role": "assistant", "content": "word " * 200}}]}).encode()
EVENTS = [b'data: {"choices": [{"delta": {"content": "word "}}]}\n\n'] * 200 + [b"data: [DONE]\n\n"]


class Upstream(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        is_streamed = self.rfile.read(int(self.headers["Content-Length"])).startswith(b'{"stream": true')
        pieces = EVENTS if is_streamed else [WHOLE]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_streamed else "application/json")
        self.send_header("Content-Length", str(sum(map(len, pieces))))
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)

    def log_message(self, *_):
        pass


def milliseconds(connection, url, body):
    start = time.perf_counter()
    connection.request("POST", url.path + "/chat/completions", body, {"Authorization": "Bearer made-up-123"})
    connection.getresponse().read()
    return 1000 * (time.perf_counter() - start)


def agent(direct):
    """Runs under `safari record`, and takes the two ways in turn, so that noise falls on both."""
    urls = [urlsplit(direct), urlsplit(os.environ["OPENAI_BASE_URL"])]
    endpoint = psutil.Process().parent()
    ways = [(HTTPConnection(url.netloc), url) for url in urls]
    milliseconds(*ways[1], b'{"model": "m"}')  # the first call loads the table of prices
    print(
        "| Request | Reply | Direct, ms | Recorded, ms | Added, ms | safari's CPU, ms |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for size in SIZES:
        for stream in (False, True):
            messages = [
                {"role": "user", "content": f"{n:04} " + "a line of text\n" * 60} for n in range(size)
            ]
            body = json.dumps({"stream": stream, "model": "m", "messages": messages}).encode()
            before = sum(endpoint.cpu_times()[:2])
            times = [[milliseconds(*way, body) for way in ways] for _ in range(CALLS)]
            cpu = 1000 * (sum(endpoint.cpu_times()[:2]) - before) / CALLS
            plain, recorded = map(statistics.median, zip(*times, strict=True))
            reply = "200 events" if stream else "whole"
            print(
                f"| {size} kB | {reply} | {plain:.1f} | {recorded:.1f} | {recorded - plain:.1f} | {cpu:.1f} |"
            )


def long_run():
    """An agent that reads 2 kB in each turn, and sends the whole conversation every time."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection, messages = HTTPConnection(url.netloc), []
    for turn in range(TURNS):
        messages.append({"role": "user", "content": f"page {turn} " + "a line of text\n" * 135})
        milliseconds(
            connection, url, json.dumps({"stream": True, "model": "m", "messages": messages}).encode()
        )
        messages.append({"role": "assistant", "content": "word " * 200})


def main():
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, output = f"http://127.0.0.1:{server.server_port}/v1", Path(folder, "run.jsonl")
        record = [sys.executable, "-m", "safari", "record", "--quiet", "-o", output, "--upstream", url]
        subprocess.run([*record, "--", sys.executable, __file__, url], check=True)
        subprocess.run([*record, "--", sys.executable, __file__, "long"], check=True)
        size, text = output.stat().st_size, sum(len(step.text) for step in safari.load(output)[0].steps)
        print(f"\n{TURNS} turns take {size / 1e6:.1f} MB, which is {size / text:.1f} times their text")
        server.shutdown()


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            main()
        case ["long"]:
            long_run()
        case [direct]:
            agent(direct)
