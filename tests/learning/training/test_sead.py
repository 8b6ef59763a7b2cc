"""SEAD's parts against values worked out by hand."""

import random
from math import log

import pytest

# A student's and a teacher's probabilities, and the teacher's entropy in nats.
MASTERED = (0.9, 0.05, 0.05), (0.95, 0.025, 0.025)  # 0.23; the student's is 0.39
UNSURE = (0.5, 0.25, 0.25), (0.9, 0.05, 0.05)  # 0.39
SURE_AND_WRONG = (0.05, 0.9, 0.05), (0.9, 0.05, 0.05)  # 0.39
OPEN = (0.8, 0.1, 0.1), (0.5, 0.25, 0.25)  # 1.04
REVERSE = [
    0.9 * log(0.9 / 0.95) + 0.1 * log(2),  # 0.0207
    0.5 * log(5 / 9) + 0.5 * log(5),  # 0.5108
    0.85 * log(18),  # 2.4568
    0.8 * log(1.6) + 0.2 * log(0.4),  # 0.1927
]
FORWARD = [
    0.95 * log(0.95 / 0.9) + 0.05 * log(0.5),  # 0.0167
    0.9 * log(1.8) + 0.1 * log(0.2),  # 0.3681
    0.85 * log(18),
    0.5 * log(0.625) + 0.5 * log(2.5),  # 0.2231
]
BATCH = [0, 1, 2, 3, 0, 0, 0, 1, 1, 1]  # ten tokens, by their place in the lists above


@pytest.fixture
def sead():
    pytest.importorskip("torch")
    from safari.learning.training import sead

    return sead


@pytest.fixture
def logits(sead):
    both = sead.torch.tensor([MASTERED, UNSURE, SURE_AND_WRONG, OPEN])[BATCH].log()
    return (both[:, 0] + 3).requires_grad_(), both[:, 1] - 2


@pytest.mark.parametrize(
    ("zones", "weight", "expected"),
    [
        (False, None, REVERSE),
        (False, 0.25, [0.25 * f + 0.75 * r for f, r in zip(FORWARD, REVERSE, strict=True)]),
        (True, None, [each / 0.6 for each in (0, REVERSE[1], REVERSE[2], FORWARD[3])]),  # 6 are trained
        (True, 0.25, [each / 0.6 for each in (0, REVERSE[1], REVERSE[2], 0.25 * FORWARD[3])]),
    ],
)
def test_each_tokens_loss(sead, logits, zones, weight, expected):
    tokens = sead.token_losses(*logits, zones=zones, weight=weight)
    assert tokens.loss.tolist() == pytest.approx([expected[kind] for kind in BATCH], abs=1e-5)
    assert tokens.reverse_kl[:4].tolist() == pytest.approx(REVERSE, abs=1e-6)


def test_a_skipped_token_has_no_gradient_and_forward_kl_has_the_gap_in_probability(sead, logits):
    sead.token_losses(*logits, zones=True, weight=None).loss.sum().backward()
    assert logits[0].grad[0].tolist() == [0, 0, 0]
    assert logits[0].grad[3].tolist() == pytest.approx([0.3 / 0.6, -0.15 / 0.6, -0.15 / 0.6], abs=1e-6)


@pytest.mark.parametrize("sharpness", [0.1, 1, 10])
def test_the_zones_keep_their_shares_however_sure_the_models_are(sead, sharpness):
    logits = sharpness * sead.torch.randn(100, 50, generator=sead.torch.Generator().manual_seed(0))
    tokens = sead.token_losses(logits, 1.1 * logits, zones=True, weight=None)
    assert (tokens.is_skipped.sum(), tokens.is_forward.sum()) == (50, 10)


def test_the_schedule_is_half_a_cosine(sead):
    assert [sead.forward_weight(step, 4) for step in range(4)] == pytest.approx([0.8, 0.6, 0.2, 0])
    assert sead.forward_weight(0, 1) == 0.8


def test_the_curriculum_starts_with_the_easiest_prompts_and_reaches_them_all(sead):
    order = [7, 6, 5, 4, 3, 2, 1, 0]
    assert [sead.admitted(order, step, 16) for step in (0, 3, 15)] == [[7, 6], [7, 6, 5, 4], order]
    assert sorted(sead.draw([7, 6], 4, random.Random(0))) == [6, 6, 7, 7]
