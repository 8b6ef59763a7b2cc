"""SEAD's three additions to on-policy distillation. benchmarks/README.md says where ours differ."""

import math
import random
from dataclasses import dataclass

import torch
from torch import Tensor

SKIPPED_SHARE, FORWARD_SHARE = 0.5, 0.1  # of a batch's tokens; the rest get reverse KL
FIRST_FORWARD_WEIGHT = 0.8


@dataclass(frozen=True)
class TokenLosses:
    """A value for each token."""

    loss: Tensor
    reverse_kl: Tensor
    is_skipped: Tensor
    is_forward: Tensor


def forward_weight(step: int, steps: int) -> float:
    """Half a cosine, down to 0 at the last step."""
    return FIRST_FORWARD_WEIGHT * (1 + math.cos(math.pi * step / max(steps - 1, 1))) / 2


def token_losses(student: Tensor, teacher: Tensor, *, zones: bool, weight: float | None) -> TokenLosses:
    """From logits of shape (tokens, vocabulary). `weight` is the schedule's, or None with no schedule.

    With zones, the tokens where the teacher is least sure get forward KL, which keeps its alternatives and
    which the schedule fades out. Those where both models are surest are skipped, and the rest get reverse KL.
    Without zones, the schedule turns forward KL into reverse KL at every token.
    """
    log_s, log_t = student.float().log_softmax(-1), teacher.float().log_softmax(-1)
    s, t = log_s.exp(), log_t.exp()
    reverse, forward = (s * (log_s - log_t)).sum(-1), (t * (log_t - log_s)).sum(-1)
    if zones:
        student_entropy, teacher_entropy = -(s * log_s).detach().sum(-1), -(t * log_t).sum(-1)
        is_forward = _highest(teacher_entropy, FORWARD_SHARE)
        are_sure = _highest(-torch.maximum(student_entropy, teacher_entropy), SKIPPED_SHARE)
        # A student that is sure of another token than the teacher has the most to learn.
        is_skipped = are_sure & ~is_forward & (student.argmax(-1) == teacher.argmax(-1))
        loss = torch.where(is_forward, forward * (1.0 if weight is None else weight), reverse) * ~is_skipped
        loss = loss / (~is_skipped).float().mean()  # so that the batch's mean is over the trained tokens
    else:
        is_skipped = torch.zeros_like(reverse, dtype=torch.bool)
        is_forward = torch.full_like(is_skipped, weight is not None)
        loss = torch.lerp(reverse, forward, weight or 0.0)
    return TokenLosses(loss, reverse.detach(), is_skipped, is_forward)


def _highest(values: Tensor, share: float) -> Tensor:
    """Marks this share of the values."""
    chosen = values.topk(round(share * len(values))).indices
    return torch.zeros_like(values, dtype=torch.bool).index_fill(0, chosen, True)


def admitted(order: list[int], step: int, steps: int) -> list[int]:
    """The easiest prompts of `order`: half of them after a quarter of the steps, and all at the last."""
    return order[: math.ceil(math.sqrt((step + 1) / steps) * len(order))]


def draw(pool: list[int], count: int, rng: random.Random) -> list[int]:
    """A prompt repeats only if the pool is too small."""
    return rng.sample(pool * math.ceil(count / len(pool)), count)
