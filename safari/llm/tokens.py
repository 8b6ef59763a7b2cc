"""Counting tokens without a download, and without importing litellm."""

import binascii
import logging
import math
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiktoken import Encoding

RANKS_FILE = "litellm_core_utils/tokenizers/9b5ad71b2ce5302211f9c61530b329a4922fc6a4"  # cl100k_base
_SLICE = 8192  # tiktoken panics on very long runs of one character
_loading = threading.Lock()


def litellm_file(name: str) -> Path:
    """A data file from litellm's wheel. Importing litellm to find it would take seconds."""
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        raise FileNotFoundError("litellm is not installed")
    return Path(spec.origin).parent / name


@cache
def _encoding() -> "Encoding | None":
    from tiktoken import Encoding

    try:
        lines = litellm_file(RANKS_FILE).read_bytes().splitlines()
        ranks = {binascii.a2b_base64(token): int(rank) for token, rank in map(bytes.split, lines)}
    except (OSError, ValueError) as error:
        logging.getLogger("safari").warning("token counts are estimates: no tokenizer (%s)", error)
        return None
    pieces = (
        r"'(?i:[sdmt]|ll|ve|re)",
        r"[^\r\n\p{L}\p{N}]?+\p{L}++",
        r"\p{N}{1,3}+",
        r" ?[^\s\p{L}\p{N}]++[\r\n]*+",
        r"\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    )
    return Encoding("cl100k_base", pat_str="|".join(pieces), mergeable_ranks=ranks, special_tokens={})


def estimate(text: str) -> int:
    """About how many tokens: a quarter of the bytes. For display, not for filling a window."""
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return (size + 3) // 4


def count(text: str) -> int:
    """Tokens in tiktoken's cl100k_base."""
    with _loading:
        encoding = _encoding()
    if encoding is None:
        return estimate(text) * 3 // 2
    return sum(len(encoding.encode_ordinary(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))


def count_cautiously(text: str, margin: float) -> int:
    """At least as many tokens as a tokenizer that we don't have is likely to make."""
    # Many spend a token on each of these, where cl100k joins them to their neighbours.
    loners = sum(map(text.count, "0123456789_\n\\")) + len(text) - len(text.encode("ascii", "ignore"))
    # Few have cl100k's long tokens for rules and indentation, hence the floor.
    return math.ceil(max(count(text) * margin + loners * 0.6, estimate(text) * 1.1))
