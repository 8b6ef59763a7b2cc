"""Small Hugging Face models on the CPU, as sources of log-odds."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from safari.errors import ProviderError, UsageError
from safari.llm.local.loading import load_transformer, progress

DEFAULT = "google/flan-t5-large"
FALLBACK = "google/flan-t5-base"  # for mirrors of the hub that hold only small models

_MOST_TOKENS = 1024  # T5 has no hard limit, but it was trained on no more
_BATCH_TOKENS = 1024
_BAR_WIDTH = 20
_MOST_PADDING = 1.5
_one_at_a_time = threading.RLock()  # torch already uses every core, and tokenizers are not thread-safe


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
            return load(FALLBACK), (f"using {FALLBACK}, which agrees with people less well; {error}",)


class Network:
    """An entailment classifier, or an instruction-tuned encoder-decoder such as Flan-T5."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._torch, self._tokenizer, self._model = load_transformer(name, self._auto_class)
        config = self._model.config
        if self.reads_prompts and config.model_type == "t5":
            from safari.llm.local.int8 import quantize

            quantize(self._model.encoder)
        self.window: int = min(getattr(config, "max_position_embeddings", _MOST_TOKENS), _MOST_TOKENS)

    def _auto_class(self, config: Any) -> str:
        """Decided from the config, so that a model of the wrong kind is refused before its download."""
        labels = {label.lower(): int(index) for index, label in config.id2label.items()}
        self._entailment = labels.get("entailment")
        self.reads_prompts: bool = self._entailment is None
        if self.reads_prompts and not config.is_encoder_decoder:
            raise UsageError(
                f"{self.name} is neither an entailment classifier nor an encoder-decoder like Flan-T5"
            )
        if getattr(config, "dense_act_fn", None) == "gelu_new":
            config.dense_act_fn = "gelu_pytorch_tanh"  # the same function, in one kernel
        return "AutoModelForSeq2SeqLM" if self.reads_prompts else "AutoModelForSequenceClassification"

    def size(self, text: str) -> int:
        with _one_at_a_time:
            return len(self._tokenizer(text, add_special_tokens=False).input_ids)

    def entails(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each premise and claim, the log-odds of entailment against all other labels."""
        odds = []
        for logits in self._logits(pairs):
            others = logits[[index for index in range(len(logits)) if index != self._entailment]]
            odds.append(float(logits[self._entailment] - others.logsumexp(0)))
        return odds

    def affirms(self, prompts: Sequence[str]) -> list[float]:
        """The log-odds that the reply begins with yes and not with no."""
        yes, no = self._first_tokens(("Yes", "yes")), self._first_tokens(("No", "no"))
        rows = self._logits([(prompt,) for prompt in prompts])
        return [float(logits[yes].logsumexp(0) - logits[no].logsumexp(0)) for logits in rows]

    def chances(self, prompt: str, replies: Sequence[str]) -> list[float]:
        (logits,) = self._logits([(prompt,)])
        return list(logits[self._first_tokens(replies)].softmax(0).tolist())

    def _first_tokens(self, replies: Sequence[str]) -> list[int]:
        with _one_at_a_time:
            return [self._tokenizer(reply, add_special_tokens=False).input_ids[0] for reply in replies]

    def _logits(self, inputs: Sequence[tuple[str, ...]]) -> list[Any]:
        rows: dict[int, Any] = {}
        with _one_at_a_time, self._torch.inference_mode():
            encoded = [self._tokenizer(*texts) for texts in inputs]
            for batch in _batches([len(one.input_ids) for one in encoded]):
                bar = "━" * (_BAR_WIDTH * len(rows) // len(inputs))
                progress.info("%s %d of %d answered", bar.ljust(_BAR_WIDTH, "╌"), len(rows), len(inputs))
                tensors = self._tokenizer.pad([encoded[index] for index in batch], return_tensors="pt")
                rows |= zip(batch, self._forward(tensors), strict=True)
        return [rows[index] for index in range(len(inputs))]

    def _forward(self, tensors: Any) -> Any:
        if not self.reads_prompts:
            return self._model(**tensors).logits
        if self._model.config.model_type == "t5":
            from safari.llm.local.first_token import first_logits

            return first_logits(self._model, tensors.input_ids, tensors.attention_mask)
        start = self._torch.full((len(tensors.input_ids), 1), self._model.config.decoder_start_token_id)
        return self._model(**tensors, decoder_input_ids=start, use_cache=False).logits[:, 0]


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indexes of inputs of about one length, since padding costs a CPU as much as text."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = lengths[index] * (len(batch) + 1)
        if batch and (padded > _BATCH_TOKENS or lengths[index] > lengths[batch[0]] * _MOST_PADDING):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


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
