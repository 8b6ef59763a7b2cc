"""From bytes to text. Every file that safari reads is decoded here."""

import json
import re


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data))


def without_surrogates(text: str) -> str:
    """Each lone surrogate, which no output can encode, as U+FFFD. Offsets into the text still hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text
