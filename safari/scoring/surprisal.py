"""TRACER's surprisal: how unexpected an agent's content words were."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache

from safari.errors import UsageError
from safari.llm.local.loading import CannotLoad, load_transformer
from safari.text.words import READ_CHARACTERS, STOP_WORDS

_NEAR_CERTAIN = -0.05
_LEAST_LOGPROB = -100.0  # providers write -9999 for a token that they did not rank
_CONTEXT_TOKENS = 64
_TEXT_TOKENS = 128


def surprisal(logprobs: Iterable[tuple[str, float]]) -> float | None:
    """The mean of −ln p without stop words, punctuation, numbers and near-certain tokens.

    It is 0 where every content token was near certain, and None where there was none.
    """
    content = [logprob for token, logprob in logprobs if _is_content(token) and not math.isnan(logprob)]
    uncertain = [-max(logprob, _LEAST_LOGPROB) for logprob in content if logprob <= _NEAR_CERTAIN]
    if not uncertain:
        return 0.0 if content else None
    return math.fsum(uncertain) / len(uncertain)


def _is_content(token: str) -> bool:
    if not token:  # Harbor logs the numbers without their tokens
        return True
    word = token.strip().lstrip("Ġ▁'’").lower()  # some servers leave their tokenizer's mark for a space
    return word not in STOP_WORDS and any(map(str.isalpha, word))


class LanguageModel:
    """A small causal model, standing in for the logprobs that a log lacks."""

    def __init__(self, name: str) -> None:
        try:
            self._torch, self._tokenizer, self._model = load_transformer(name, "AutoModelForCausalLM")
        except CannotLoad as error:
            raise UsageError(f"cannot load the surprisal model {name!r}: {error.reason}") from error
        self._remembered = lru_cache(maxsize=1024)(self._predict)

    def logprobs(self, context: str, text: str) -> tuple[tuple[str, float], ...]:
        """Each token of the start of `text`, with its ln p after the end of `context`."""
        return self._remembered(context[-READ_CHARACTERS:], text[:READ_CHARACTERS]) if text else ()

    def _predict(self, context: str, text: str) -> tuple[tuple[str, float], ...]:
        before = self._encode(context + "\n\n")[-_CONTEXT_TOKENS:]
        tokens = self._encode(text)[:_TEXT_TOKENS]
        if not tokens or not before:
            return ()
        with self._torch.inference_mode():
            logits = self._model(self._torch.tensor([before + tokens]), use_cache=False).logits
            predictions = logits[0, len(before) - 1 : -1]
            chosen = predictions[range(len(tokens)), tokens] - predictions.logsumexp(dim=-1)
        return tuple(zip([self._tokenizer.decode([token]) for token in tokens], chosen.tolist(), strict=True))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


load_language_model = cache(LanguageModel)  # by Hugging Face name or folder, once a process
