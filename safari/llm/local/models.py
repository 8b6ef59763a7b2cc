"""Small Hugging Face models on the CPU, as sources of log-odds."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from safari.errors import ProviderError
from safari.llm.local.loading import progress
from safari.llm.local.runners import Texts, runner_for

DEFAULT = "google/flan-t5-large"
FALLBACK = "google/flan-t5-base"  # for mirrors of the hub that hold only small models

_BAR_WIDTH = 20
_one_at_a_time = threading.RLock()  # a model already uses every core, and tokenizers are not thread-safe


@dataclass(frozen=True)
class LocalModel:
    """`local`, or `local/NAME` for one model of the hub or a folder. It holds no weights, so it pickles."""

    name: str | None = None
    may_fall_back: bool = True  # never under a gate, whose bar was chosen for the default model

    @classmethod
    def named(cls, model: str) -> Self | None:
        provider, _, name = model.partition("/")
        return cls(name or None) if provider == "local" else None

    def network(self) -> tuple["Network", tuple[str, ...]]:
        """The loaded model, with a warning if FALLBACK had to stand in for DEFAULT."""
        try:
            return load(self.name or DEFAULT), ()
        except ProviderError as error:
            if self.name:
                raise
            if not self.may_fall_back:
                raise ProviderError(
                    f"{error}. A gate does not fall back to the weaker {FALLBACK}: "
                    f"to accept it, give --model local/{FALLBACK}"
                ) from error
            try:
                return load(FALLBACK), (f"using {FALLBACK}, which agrees with people less well; {error}",)
            except ProviderError:
                raise error from None  # it names the model that was asked for


class Network:
    """An entailment classifier, or an instruction-tuned encoder-decoder such as Flan-T5."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._runner = runner_for(name)
        self.window = self._runner.window
        self.reads_prompts = self._runner.entailment is None

    def size(self, text: str) -> int:
        with _one_at_a_time:
            return len(self._runner.tokens(text))

    def entails(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each premise and claim, the log-odds of entailment against all other labels."""
        odds = []
        for logits in self._logits(pairs):
            others = logits.tolist()
            entailment = others.pop(self._runner.entailment)
            odds.append(entailment - _log_sum(others))
        return odds

    def affirms(self, prompts: Sequence[str]) -> list[float]:
        """The log-odds that the reply begins with yes and not with no."""
        yes, no = self._first_tokens(("Yes", "yes")), self._first_tokens(("No", "no"))
        rows = self._logits([(prompt,) for prompt in prompts])
        return [_log_sum(logits[yes].tolist()) - _log_sum(logits[no].tolist()) for logits in rows]

    def chances(self, prompt: str, replies: Sequence[str]) -> list[float]:
        (logits,) = self._logits([(prompt,)])
        chosen = logits[self._first_tokens(replies)].tolist()
        return [math.exp(logit - _log_sum(chosen)) for logit in chosen]

    def _first_tokens(self, replies: Sequence[str]) -> list[int]:
        with _one_at_a_time:
            return [self._runner.tokens(reply)[0] for reply in replies]

    def _logits(self, inputs: Sequence[Texts]) -> list[Any]:
        rows: dict[int, Any] = {}
        with _one_at_a_time:
            _show_progress(0, len(inputs))
            for index, logits in self._runner.logits(inputs):
                rows[index] = logits
                _show_progress(len(rows), len(inputs))
        return [rows[index] for index in range(len(inputs))]


def _show_progress(done: int, total: int) -> None:
    if done < total:
        bar = "━" * (_BAR_WIDTH * done // total)
        progress.info("%s %d of %d answered", bar.ljust(_BAR_WIDTH, "╌"), done, total)


def _log_sum(logits: Sequence[float]) -> float:
    """The logit of all of them together."""
    largest = max(logits)
    return largest + math.log(sum(math.exp(logit - largest) for logit in logits))


def load(name: str) -> Network:
    """Once a process. Raises ProviderError if the model can be neither found nor fetched."""
    with _one_at_a_time:
        loaded = _load(name)
    if isinstance(loaded, str):
        raise ProviderError(loaded)
    return loaded


@cache
def _load(name: str) -> Network | str:
    try:
        return Network(name)
    except ProviderError as error:
        return str(error)  # cached too, or each row of a batch would wait for the same time-out
