"""A local model that continues one public prompt: reading its hidden states, and adding to them."""

import hashlib
import inspect
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safari.errors import UsageError
from safari.llm.local.loading import load_transformer

Floats = NDArray[np.floating[Any]]

MOST_TOKENS = 64  # of a request, whether it is read or written
_FEWEST_TOKENS = 8
_MOST_CHARACTERS = 20 * MOST_TOKENS
_MIN_P = 0.05  # a token is never drawn if the likeliest one is 20 times as likely
_WHOLE_SENTENCES = re.compile(r".*[.?!](?=\s|$)")


class _Done(Exception):
    """Ends a forward pass after the last layer that is needed."""


class SteeredModel:
    """A layer's number is that of the block whose input is read or steered, counted from 0."""

    def __init__(self, name: str, prompt: str) -> None:
        self._torch, self._tokenizer, self._model = load_transformer(name, "AutoModelForCausalLM")
        config = self._model.config.get_text_config()
        self.name, self.prompt = name, prompt
        self.depth: int = config.num_hidden_layers
        self.width: int = config.hidden_size
        lists = (each for each in self._model.modules() if isinstance(each, self._torch.nn.ModuleList))
        self._blocks: Any = next((each for each in lists if len(each) == self.depth), None)
        if self._blocks is None:
            raise UsageError(f"{name} cannot be steered: its layers are not one list of blocks")
        self._prompt: list[int] = self._tokenizer(prompt).input_ids
        self._special = set(self._tokenizer.all_special_ids)
        # Settled here, since a failure on a long private request would show that there is one.
        window = getattr(config, "max_position_embeddings", None) or math.inf
        self._room = int(min(MOST_TOKENS, window - len(self._prompt)))
        if self._room < _FEWEST_TOKENS:
            raise UsageError(
                f"the prompt of {len(self._prompt):,} tokens leaves no room for a request "
                f"in the context window of {name}, which has {window:,}"
            )

    def fingerprint(self) -> str:
        """Tells models apart, whatever their folders are named, by the start of each weight matrix."""
        starts = (each.detach().flatten()[:1024].numpy().tobytes() for each in self._model.parameters())
        return hashlib.sha256(b"".join(starts)).hexdigest()

    def read(self, text: str, layers: Sequence[int]) -> Floats:
        """The mean hidden state over the start of `text`, by layer.

        Each text has a pass to itself: in a batch, its padding and rounding would depend on the others.
        """
        line = " ".join(text.strip()[:_MOST_CHARACTERS].split()).encode(errors="replace").decode()
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        tokens = self._tokenizer(f" {line}", **options).input_ids
        means = []

        def note(_: int, states: Any) -> None:
            means.append(states[0, len(self._prompt) - 1 :].mean(0).double().numpy())
            if len(means) == len(layers):
                raise _Done

        with self._hooked(layers, note), suppress(_Done):
            self._model(self._torch.tensor([self._prompt + tokens[: self._room]]), use_cache=False)
        return np.stack(means)

    def write(self, shifts: Floats, layers: Sequence[int], seed: int) -> list[str]:
        """A line, maybe empty, for each of `shifts` (texts × layers × width), added at each token."""
        torch = self._torch
        generator, added = torch.Generator().manual_seed(seed), torch.tensor(shifts, dtype=torch.float32)
        written: list[list[int]] = [[] for _ in shifts]
        active = torch.arange(len(shifts))  # the texts that have not ended
        # transformers renamed the argument during version 5.
        key = "cache" if "cache" in inspect.signature(self._model.forward).parameters else "past_key_values"
        with torch.inference_mode():
            cache = self._model(torch.tensor([self._prompt[:-1]]), use_cache=True)[key]
            cache.reorder_cache(torch.zeros_like(active))  # a copy of the prompt for each text
        tokens = torch.full((len(shifts), 1), self._prompt[-1])
        with self._hooked(layers, lambda place, states: states + added[active, place, None]):
            for _ in range(self._room):
                chances = self._model(tokens, use_cache=True, **{key: cache}).logits[:, -1].softmax(-1)
                chances[chances < _MIN_P * chances.amax(-1, keepdim=True)] = 0
                tokens = torch.multinomial(chances, 1, generator=generator)
                for text, token in zip(active.tolist(), tokens[:, 0].tolist(), strict=True):
                    written[text].append(token)
                going_on = torch.tensor([not self._ends(token) for token in tokens[:, 0].tolist()])
                if not going_on.any():
                    break
                if not going_on.all():
                    active, tokens = active[going_on], tokens[going_on]
                    cache.reorder_cache(going_on.nonzero()[:, 0])
        return list(map(self._line, written))

    def _ends(self, token: int) -> bool:
        return token in self._special or "\n" in self._tokenizer.decode([token])

    def _line(self, tokens: list[int]) -> str:
        """Without quotation marks around it, and if it ran out of tokens, its unfinished sentence."""
        line: str = self._tokenizer.decode(tokens, skip_special_tokens=True).partition("\n")[0].strip()
        line = line[1:].removesuffix('"') if line.startswith('"') and '"' not in line[1:-1] else line
        whole = None if self._ends(tokens[-1]) else _WHOLE_SENTENCES.match(line)
        return whole[0] if whole else line

    @contextmanager
    def _hooked(self, layers: Sequence[int], change: Callable[[int, Any], Any]) -> Iterator[None]:
        """`change` gets a layer's place in `layers` and its hidden states, and may return new ones."""

        def hook(place: int, _: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
            states = change(place, arguments[0])
            return None if states is None else (states, *arguments[1:])

        with self._torch.inference_mode(), ExitStack() as hooks:
            for place, layer in enumerate(layers):
                hooks.enter_context(self._blocks[layer].register_forward_pre_hook(partial(hook, place)))
            yield
