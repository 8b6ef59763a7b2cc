"""Vectors for texts that have at least one word, and how alike two of them are, from 0 to 1."""

import math
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from safari.errors import UsageError
from safari.llm.local.loading import ONNX_FILES, load_onnx
from safari.text.words import READ_CHARACTERS, STOP_WORDS

LEXICAL = "lexical"
MINILM = "minilm"

_MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers' model
_MOST_TOKENS = 256


class Lexical:
    """One dimension a word, without stop words. It needs no download."""

    def embed(self, text: str, words: frozenset[str]) -> frozenset[str]:
        return words - STOP_WORDS or words

    def cosine(self, first: frozenset[str], second: frozenset[str]) -> float:
        return len(first & second) / math.sqrt(len(first) * len(second))


class SentenceEncoder:
    """A sentence-transformers model in ONNX form: the mean of its token states."""

    def __init__(self, source: str | Path) -> None:
        self._session, self._tokenizer = load_onnx(source)
        self._inputs = [spec.name for spec in self._session.get_inputs()]
        self._vector = lru_cache(maxsize=4096)(self._encode)

    def embed(self, text: str, words: frozenset[str]) -> NDArray[np.float32]:
        return self._vector(text[:READ_CHARACTERS])

    def cosine(self, first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
        return min(1.0, max(0.0, float(first @ second)))

    def _encode(self, text: str) -> NDArray[np.float32]:
        encoding = self._tokenizer.encode(text)
        tokens = [token for token, real in zip(encoding.ids, encoding.attention_mask, strict=True) if real]
        if len(tokens) > _MOST_TOKENS:
            tokens = [*tokens[: _MOST_TOKENS - 1], tokens[-1]]
        ids = np.array([tokens], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        vector: NDArray[np.float32] = states[0].mean(axis=0)
        return vector / np.float32(np.linalg.norm(vector))


@cache
def load_embedder(name: str) -> Lexical | SentenceEncoder:
    """`lexical`, `minilm`, or a folder with a model of MiniLM's kind. Loaded once a process."""
    if name == LEXICAL:
        return Lexical()
    if name == MINILM:
        return SentenceEncoder(_MINILM_REPOSITORY)
    if all((Path(name) / file).is_file() for file in ONNX_FILES):
        return SentenceEncoder(Path(name))
    raise UsageError(
        f"unknown embedder {name!r}: use {LEXICAL}, {MINILM}, "
        f"or a folder that holds {' and '.join(ONNX_FILES)}"
    )
