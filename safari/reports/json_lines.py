"""One JSON object per line on standard output."""

import json
import sys
from typing import Any

import orjson


def encode(record: Any) -> bytes:
    try:
        return orjson.dumps(record)
    except orjson.JSONEncodeError:  # huge integers, deep nesting or lone surrogates
        return json.dumps(record, separators=(",", ":")).encode()


def print_json(record: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(encode(record) + b"\n")
    sys.stdout.buffer.flush()
