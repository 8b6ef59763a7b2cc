"""What the agents share: a task, two tools and the model's address. Import it before any framework."""

import json
import os
import sys
from pathlib import Path

TASK = "Refund orders 1042 and 77."
INSTRUCTIONS = "You handle refunds."
REFUSAL = "Order 77 is past its refund window."
MODEL, KEY = "scripted", "unused"
_LOOPBACK = ("127.0.0.1", "::1", "localhost", b"127.0.0.1", None)


def _stay_on_loopback(event, arguments):
    """check.py switches off every upload and download known to us. This stops one that a new version adds."""
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in _LOOPBACK:
        print(f"stopped: the framework tried to reach {host}", file=sys.stderr, flush=True)
        os._exit(3)


sys.addaudithook(_stay_on_loopback)


def url(script):
    """The model gives each of its scripts from the start again once it has ended."""
    return f"{os.environ['MODEL_URL']}/{script}/v1"


def lookup(order: int) -> str:
    """Look up an order.

    Args:
        order: The order's number.
    """
    return f"Order {order} was delivered."


def refund(order: int) -> str:
    """Refund an order.

    Args:
        order: The order's number.
    """
    raise ValueError(REFUSAL)


def save(name, text):
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text, default=str), encoding="utf-8")


def save_lines(name, records):
    save(name, "".join((r if isinstance(r, str) else json.dumps(r, default=str)) + "\n" for r in records))


def span_recorder():
    """An OpenTelemetry provider that keeps spans in memory, and a function that saves them."""
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, kept = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    return provider, lambda name: save_lines(name, (s.to_json(None) for s in kept.get_finished_spans()))
