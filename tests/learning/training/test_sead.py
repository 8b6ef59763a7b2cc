"""SEAD's parts against values worked out by hand."""

import random
from math import exp, log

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


@pytest.fixture
def sead():
    pytest.importorskip("torch")
    from safari.learning.training import sead

    return sead


@pytest.fixture
def logits(sead):
    both = sead.torch.tensor([MASTERED, UNSURE, SURE_AND_WRONG, OPEN]).log()
    return (both[:, 0] + 3).requires_grad_(), both[:, 1] - 2


@pytest.mark.parametrize(
    ("zones", "weight", "expected"),
    [
        (False, None, REVERSE),
        (False, 0.25, [0.25 * f + 0.75 * r for f, r in zip(FORWARD, REVERSE, strict=True)]),
        (True, None, [0, REVERSE[1], REVERSE[2], FORWARD[3]]),
        (True, 0.25, [0, REVERSE[1], REVERSE[2], 0.25 * FORWARD[3] + 0.75 * REVERSE[3]]),
    ],
)
def test_each_tokens_loss(sead, logits, zones, weight, expected):
    tokens = sead.token_losses(*logits, zones=zones, weight=weight)
    assert tokens.loss.tolist() == pytest.approx(expected, abs=1e-6)
    assert tokens.reverse_kl.tolist() == pytest.approx(REVERSE, abs=1e-6)


def test_a_skipped_token_has_no_gradient_and_forward_kl_has_the_gap_in_probability(sead, logits):
    sead.token_losses(*logits, zones=True, weight=None).loss.sum().backward()
    assert logits[0].grad[0].tolist() == [0, 0, 0]
    assert logits[0].grad[3].tolist() == pytest.approx([0.3, -0.15, -0.15], abs=1e-6)


def test_the_schedule_is_half_a_cosine(sead):
    assert [sead.forward_weight(step, 4) for step in range(4)] == pytest.approx([1, 0.75, 0.25, 0])
    assert sead.forward_weight(0, 1) == 1


def test_the_curriculum_widens_only_as_competence_grows(sead):
    curriculum = sead.Curriculum([7, 6, 5, 4, 3, 2, 1, 0], rate=0.5)
    assert curriculum.admitted == [7, 6]
    assert sorted(curriculum.draw(4, random.Random(0))) == [6, 6, 7, 7]
    curriculum.observe(3.0)
    assert (curriculum.competence, curriculum.admitted) == (pytest.approx(0.1 + exp(-3) / 2), [7, 6])
    curriculum.observe(0.0)  # (0.125 + 1) / 2 = 0.56, which is 70% of 0.8
    assert curriculum.admitted == [7, 6, 5, 4, 3, 2]
    curriculum.observe(3.0)
    assert len(curriculum.admitted) == 6
    for _ in range(2):
        curriculum.observe(0.0)
    assert len(curriculum.admitted) == 8
