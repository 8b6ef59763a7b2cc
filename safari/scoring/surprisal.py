"""TRACER's surprisal: how unexpected an agent's content words were."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache

from safari.errors import UsageError, import_extra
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
        self._torch = import_extra("torch", "local")
        transformers = import_extra("transformers", "local")
        transformers.utils.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype=self._torch.float32, trust_remote_code=False
            ).eval()
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot load the surprisal model {name!r}: {error}") from error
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
        encodable = text.encode(errors="replace").decode()
        return list(self._tokenizer(encodable, add_special_tokens=False, verbose=False)["input_ids"])


@cache
def load_language_model(name: str) -> LanguageModel:
    """A Hugging Face name or a folder. Loaded once a process."""
    return LanguageModel(name)
