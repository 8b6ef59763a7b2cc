"""SEAD's three additions to on-policy distillation. The thresholds and the curriculum's rule are ours."""

import math
import random
from dataclasses import dataclass

import torch
from torch import Tensor

SURE_BELOW = 0.5  # nats of entropy; about that of a choice at 80 to 20
OPEN_ABOVE = 1.0  # about that of three equal choices
FIRST_SHARE = 0.25  # of the prompts, admitted from the start
FULL_COMPETENCE = 0.8  # at which all are admitted


@dataclass(frozen=True)
class TokenLosses:
    """A value for each token."""

    loss: Tensor
    reverse_kl: Tensor
    is_skipped: Tensor
    is_forward: Tensor


def forward_weight(step: int, steps: int) -> float:
    """Half a cosine, from 1 at step 0 to 0 at the last step."""
    return (1 + math.cos(math.pi * step / max(steps - 1, 1))) / 2


def token_losses(student: Tensor, teacher: Tensor, *, zones: bool, weight: float | None) -> TokenLosses:
    """From logits of shape (tokens, vocabulary). `weight` is the schedule's, or None with no schedule.

    A token is skipped if both models are sure of the same one. Where the teacher leaves the choice open,
    forward KL keeps its alternatives; elsewhere reverse KL follows its choice. The schedule turns forward KL
    into reverse KL: in that zone, or at every token if there are no zones.
    """
    log_s, log_t = student.float().log_softmax(-1), teacher.float().log_softmax(-1)
    s, t = log_s.exp(), log_t.exp()
    reverse, forward = (s * (log_s - log_t)).sum(-1), (t * (log_t - log_s)).sum(-1)
    is_skipped = torch.zeros_like(reverse, dtype=torch.bool)
    is_forward = torch.full_like(is_skipped, weight is not None)
    if zones:
        student_entropy, teacher_entropy = -(s * log_s).detach().sum(-1), -(t * log_t).sum(-1)
        are_sure = (student_entropy < SURE_BELOW) & (teacher_entropy < SURE_BELOW)
        is_skipped = are_sure & (student.argmax(-1) == teacher.argmax(-1))
        is_forward = teacher_entropy > OPEN_ABOVE
    share = is_forward * (1.0 if weight is None else weight)
    loss = (share * forward + (1 - share) * reverse) * ~is_skipped
    return TokenLosses(loss, reverse.detach(), is_skipped, is_forward)


@dataclass
class Curriculum:
    """Admits prompts from easy to hard. Competence is a running mean of exp(-reverse KL per token)."""

    order: list[int]  # the prompts' indexes, easiest first
    rate: float  # the weight of one batch in the running mean
    competence: float = FIRST_SHARE * FULL_COMPETENCE
    share: float = FIRST_SHARE  # never falls, though harder prompts lower the competence

    @property
    def admitted(self) -> list[int]:
        return self.order[: math.ceil(self.share * len(self.order))]

    def observe(self, reverse_kl: float) -> None:
        self.competence += self.rate * (math.exp(-reverse_kl) - self.competence)
        self.share = min(1.0, max(self.share, self.competence / FULL_COMPETENCE))

    def draw(self, count: int, rng: random.Random) -> list[int]:
        """A prompt repeats only if too few are admitted."""
        pool = self.admitted
        return rng.sample(pool * math.ceil(count / len(pool)), count)
