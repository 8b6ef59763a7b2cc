"""The effective rank of a group's policy gradients under a local model, flat against per-step."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, Any

from safari.errors import InputError
from safari.learning.credit.result import GradientRank, RunCredit, TurnCredit
from safari.learning.critiques.context import Contexts
from safari.llm.local.loading import load_transformer, within_memory
from safari.masking import Mask
from safari.trajectory import Run

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_progress = logging.getLogger("safari.progress")
_SKETCH = 2**18  # numbers kept of a gradient, where the model may have billions


@dataclass(frozen=True, kw_only=True)
class RankSettings:
    model: str
    max_groups: int
    max_turns: int  # of each run
    max_length: int  # tokens of a turn, with its context


def effective_rank(matrix: "ArrayLike") -> float:
    """exp of the entropy of the singular values, scaled to sum to 1. It is n for n equal ones."""
    import numpy as np

    values = np.linalg.svd(np.asarray(matrix, float), compute_uv=False)
    shares = values[values > 0] / (values.sum() or 1)
    return float(np.exp(-(shares * np.log(shares)).sum())) if len(shares) else 0.0


def sample_turns(credit: RunCredit, most: int) -> list[tuple[TurnCredit, float]]:
    """The blamed turn and evenly spaced others, each with the share of the run's turns that it stands for."""
    label, turns = credit.label, credit.steps
    blamed = [turn for turn in turns if label and turn.step <= label.step <= turn.last_step]
    others = [turn for turn in turns if turn not in blamed]
    kept = min(len(others), most - len(blamed))
    spaced = [others[(2 * n + 1) * len(others) // (2 * kept)] for n in range(kept)]
    return [(t, 1 / len(turns)) for t in blamed] + [(t, len(others) / kept / len(turns)) for t in spaced]


class RankMeter:
    @within_memory("choose a smaller --local-model")
    def __init__(self, settings: RankSettings, mask: Mask) -> None:
        from safari.learning.training.chat import Chat

        self.settings, self._mask = settings, mask
        self._torch, tokenizer, model = load_transformer(settings.model, "AutoModelForCausalLM")
        self._chat = Chat(tokenizer)
        self._model = model.to("cuda" if self._torch.cuda.is_available() else "cpu").eval()
        signs = self._torch.randint(2, (2 * _SKETCH,), generator=self._torch.Generator().manual_seed(0))
        self._signs = (2.0 * signs - 1).to(model.device)
        window = getattr(model.config, "max_position_embeddings", None) or settings.max_length
        self._length = min(settings.max_length, window)

    @within_memory("lower --max-length, or choose a smaller --local-model")
    def measure(self, group: Sequence[tuple[Run, RunCredit]]) -> GradientRank:
        import numpy as np

        flat, per_step = np.zeros((2, len(group), _SKETCH))
        measured = cut = 0
        for number, (run, credit) in enumerate(group):
            contexts = Contexts(run, self._mask.knowing(run))
            for turn, weight in sample_turns(credit, self.settings.max_turns) if credit.advantage else ():
                _progress.info("gradient of step %d of %s", turn.step, credit.run.name)
                context, reply = self._tokens(contexts, turn)
                if not context or not reply:
                    continue
                kept = reply[: max(self._length // 2, self._length - len(context))]
                gradient = self._gradient(context[len(kept) - self._length :], kept)
                flat[number] += weight * (credit.advantage or 0) * gradient
                per_step[number] += weight * turn.advantage * gradient
                measured, cut = measured + 1, cut + (len(context) + len(reply) > self._length)
        left_out = sum(len(credit.steps) for _, credit in group if credit.advantage) - measured
        return GradientRank(
            effective_rank(flat), effective_rank(per_step), len(group), measured, left_out, cut
        )

    def _tokens(self, contexts: Contexts, turn: TurnCredit) -> tuple[list[int], list[int]]:
        """Empty for a turn that cannot be put to the model, such as a call whose arguments are not JSON."""
        with suppress(InputError):
            if context := contexts.at(turn.step):
                return self._chat.turn_ids(context.seen, context.flawed, context.tools)
        return [], []

    def _gradient(self, context: list[int], reply: list[int]) -> Any:
        """Of the reply's mean log-probability, as a count sketch, which keeps lengths and angles."""
        torch, model = self._torch, self._model
        tokens = torch.tensor([context + reply], device=model.device)
        logits = model(input_ids=tokens, use_cache=False).logits[0, len(context) - 1 : -1]
        model.zero_grad()
        (-torch.nn.functional.cross_entropy(logits, tokens[0, len(context) :])).backward()
        sketch, offsets = torch.zeros(_SKETCH, device=model.device), Random(0)
        for weights in model.parameters():
            gradient = weights.grad if weights.grad is not None else torch.zeros_like(weights)
            for part in gradient.flatten().split(_SKETCH):
                start = offsets.randrange(_SKETCH)  # drawing a new sign for every weight is slow
                sketch[: len(part)].addcmul_(part, self._signs[start : start + len(part)])
        return sketch.cpu().numpy()
