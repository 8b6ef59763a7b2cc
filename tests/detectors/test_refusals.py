import random

from safari.detectors.detector import CallResult
from safari.detectors.refusals import OpenRefusals
from safari.trajectory import Step


def test_the_indexed_refusals_agree_with_a_plain_dictionary():
    draw, refusals, plain = random.Random(0), OpenRefusals(), {}
    for step in range(2000):
        tool, target, chance = draw.choice("abcd"), draw.choice("wxyz"), draw.random()
        if chance < 0.7:
            plain[tool, target] = CallResult(Step(step, "tool", tool, ""), 0, 0, None, None, None)
            refusals.add(tool, target, plain[tool, target])
        elif chance < 0.85:
            plain = {key: each for key, each in plain.items() if key[0] != tool}
            refusals.close_tool(tool)
        else:
            plain = {key: each for key, each in plain.items() if key[1] != target}
            refusals.close_target(target)
        assert list(refusals.latest.items()) == list(plain.items())
        recent = [each for each in reversed(plain.values()) if each.step.index >= step - 10]
        assert refusals.since(step - 10) == recent
