"""The two ways to run a local judge's model: Flan-T5 on ONNX Runtime, and any other on torch."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from safari.errors import UsageError, import_extra
from safari.llm.local.loading import load_transformer, model_file, naming_failure, required_file

if TYPE_CHECKING:
    from safari.llm.local.flan import Flan
    from safari.llm.local.graph import Floats

Texts = tuple[str, ...]  # a prompt, or a premise and a claim

_MOST_TOKENS = 1024  # T5 has no hard limit, but it was trained on no more
_BATCH_TOKENS = 1024
_MOST_PADDING = 1.5
_PROMPTS_AT_ONCE = 4


class Runner(Protocol):
    window: int
    entailment: int | None  # a classifier's label; None for a model that reads prompts

    def tokens(self, text: str) -> list[int]: ...

    def logits(self, inputs: Sequence[Texts]) -> Iterator[tuple[int, "Floats"]]:
        """Each input's index, in any order, with the logits of its labels or of its reply's first token."""


def runner_for(name: str) -> Runner:
    for module in ("huggingface_hub", "ml_dtypes", "onnx", "onnxruntime", "tokenizers"):
        import_extra(module, "local")
    with naming_failure(name):
        flan = _flan_runner(name)
    return flan or TorchRunner(name)


def _flan_runner(name: str) -> "FlanRunner | None":
    """None for another kind of model, and for one that is saved in a form that only transformers reads."""
    from safari.llm.local.flan import EMBEDDINGS, Flan, is_flan
    from safari.llm.local.weights import load_weights

    config = json.loads(required_file(name, "config.json").read_bytes())
    if not is_flan(config):
        return None
    vocabulary = model_file(name, "tokenizer.json", "spiece.model")
    if not vocabulary or vocabulary.suffix != ".json":
        return None
    weights = load_weights(name)
    return FlanRunner(Flan(config, weights), vocabulary) if EMBEDDINGS in weights else None


class FlanRunner:
    window = _MOST_TOKENS
    entailment: int | None = None

    def __init__(self, model: "Flan", vocabulary: Path) -> None:
        self._model = model
        self._tokenizer = import_extra("tokenizers", "local").Tokenizer.from_buffer(vocabulary.read_bytes())
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def tokens(self, text: str, *, with_end: bool = False) -> list[int]:
        return list(self._tokenizer.encode(" ".join(text.split()), add_special_tokens=with_end).ids)

    def logits(self, inputs: Sequence[Texts]) -> Iterator[tuple[int, "Floats"]]:
        prompts = [self.tokens(prompt, with_end=True) for (prompt,) in inputs]
        for start in range(0, len(prompts), _PROMPTS_AT_ONCE):
            yield from enumerate(self._model.logits(prompts[start : start + _PROMPTS_AT_ONCE]), start)


class TorchRunner:
    def __init__(self, name: str) -> None:
        self._name = name
        self._torch, self._tokenizer, self._model = load_transformer(name, self._auto_class)
        self.window = min(getattr(self._model.config, "max_position_embeddings", _MOST_TOKENS), _MOST_TOKENS)

    def _auto_class(self, config: Any) -> str:
        """Decided from the config, so that a model of the wrong kind is refused before its download."""
        labels = {label.lower(): int(index) for index, label in config.id2label.items()}
        self.entailment = labels.get("entailment")
        if self.entailment is not None:
            return "AutoModelForSequenceClassification"
        if not config.is_encoder_decoder:
            raise UsageError(
                f"{self._name} is neither an entailment classifier nor an encoder-decoder like Flan-T5"
            )
        return "AutoModelForSeq2SeqLM"

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False).input_ids)

    def logits(self, inputs: Sequence[Texts]) -> Iterator[tuple[int, "Floats"]]:
        encoded = [self._tokenizer(*texts) for texts in inputs]
        for batch in _batches([len(one.input_ids) for one in encoded]):
            tensors = self._tokenizer.pad([encoded[index] for index in batch], return_tensors="pt")
            with self._torch.inference_mode():
                rows = self._forward(tensors).numpy()
            yield from zip(batch, rows, strict=True)

    def _forward(self, tensors: Any) -> Any:
        if self.entailment is not None:
            return self._model(**tensors).logits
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
