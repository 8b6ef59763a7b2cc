"""A small local model as the agent's policy. It reads the instructions, some examples and the last message.

It writes the name of a thing or an aisle, token by token among those that the tools allow. So short a memory
makes prompts recur, and each prompt's next-token distributions are computed once and kept in a file.
"""

import inspect
import json
import math
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agent import INSTRUCTIONS
from shop import VIEW

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
TEMPERATURE = 0.7
# From a shop that no errand visits.
_EXAMPLES = [
    ("toys, books, medicine, meat", "a cure for a headache", "medicine"),
    ("bandage, aspirin, syrup, toys, books, meat", "a cure for a headache", "aspirin"),
    ("novel, atlas, comic, toys, medicine, meat", "some pork", "meat"),
    ("bacon, steak, turkey, toys, books, medicine", "some pork", "bacon"),
    ("doll, puzzle, kite, books, medicine, meat", "a story to read", "books"),
    ("doll, puzzle, kite, books, medicine, meat", "a toy that flies", "kite"),
]

Tokens = list[tuple[str, float]]  # each with the model's own ln p: at temperature 1, among all tokens


class Reply(NamedTuple):
    tool: str
    name: str
    tokens: Tokens
    chance: float  # of being sampled


class Policy:
    def __init__(self, memory: Path) -> None:
        self._memory = memory
        lines = memory.read_text().splitlines() if memory.exists() else []
        self._known: dict[str, list[Tokens]] = dict(map(json.loads, lines))

    def replies(self, message: str, choices: dict[str, list[str]]) -> list[Reply]:
        """Each call that the tools allow."""
        tool_of = {name: tool for tool, names in choices.items() for name in names}
        if (key := json.dumps([MODEL, INSTRUCTIONS, _EXAMPLES, message, *tool_of])) not in self._known:
            self._known[key] = self._model.logprobs(message, list(tool_of))
            with self._memory.open("a") as file:
                print(json.dumps([key, self._known[key]]), file=file)
        written = self._known[key]
        return [
            Reply(tool, name, tokens, _chance(tokens, written))
            for (name, tool), tokens in zip(tool_of.items(), written, strict=True)
        ]

    @cached_property
    def _model(self) -> "_Model":
        return _Model()


def _chance(tokens: Tokens, allowed: list[Tokens]) -> float:
    """Of drawing these tokens in turn, each from those that go on to an allowed name."""
    chance = 1.0
    for place, (token, _) in enumerate(tokens):
        weights = {each[place][0]: math.exp(each[place][1] / TEMPERATURE) for each in allowed}
        chance *= weights[token] / sum(weights.values())
        allowed = [each for each in allowed if each[place][0] == token]
    return chance


class _Model:
    def __init__(self) -> None:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self._torch, self._tokenizer = torch, AutoTokenizer.from_pretrained(MODEL)
        self._model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)
        keywords = inspect.signature(self._model.forward).parameters
        self._cache_keyword = "cache" if "cache" in keywords else "past_key_values"  # by version
        examples = "".join(f"{_prompt(VIEW.format(*shown))}{name}<|im_end|>\n" for *shown, name in _EXAMPLES)
        self._opening = self._tokenizer.encode(f"<|im_start|>system\n{INSTRUCTIONS}<|im_end|>\n{examples}")
        self._cache = self._model(torch.tensor([self._opening]), logits_to_keep=1).past_key_values

    def logprobs(self, message: str, names: list[str]) -> list[Tokens]:
        """All names in one pass: they form a tree, in which a token attends only to those that lead to it."""
        torch, start = self._torch, len(self._opening)
        prompt = tuple(self._tokenizer.encode(_prompt(message)))
        texts = [prompt + tuple(self._tokenizer.encode(name)) for name in names]
        nodes = list(dict.fromkeys(text[:end] for text in texts for end in range(1, len(text))))
        sees = [[True] * start + [node[: len(other)] == other for other in nodes] for node in nodes]
        predicting = nodes[len(prompt) - 1 :]
        logits = self._model(
            torch.tensor([[node[-1] for node in nodes]]),
            position_ids=torch.tensor([[start + len(node) - 1 for node in nodes]]),
            attention_mask=torch.tensor([[sees]]),
            logits_to_keep=len(predicting),
            **{self._cache_keyword: self._cache},
        ).logits
        self._cache.crop(-len(nodes))
        after = dict(zip(predicting, logits[0].log_softmax(-1), strict=True))
        return [
            [
                (self._tokenizer.decode(text[place]), after[text[:place]][text[place]].item())
                for place in range(len(prompt), len(text))
            ]
            for text in texts
        ]


def _prompt(message: str) -> str:
    return f"<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n"
