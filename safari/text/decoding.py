"""From bytes to text. Every file that safari reads is decoded here."""

import json


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data))
