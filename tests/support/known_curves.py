"""Series of known shape, and checks of a sentence about one. Nothing here uses safari's describer."""

import re

import numpy as np

BANDS = {"low": (0, 1 / 3), "medium": (1 / 3, 2 / 3), "high": (2 / 3, 1)}
SHAPES = ("flat", "jump", "drop", "rise", "fall", "spike", "plateau", "late rise", "hill", "waves")
_MOVE = re.compile(r"(jump|drop|rise|fall|spike|varies)s?\b([^,]*)")


def generate(shape, seed, noise):
    """A series, and what was put in it: each move in order, with its step if it is sudden."""
    draw = np.random.default_rng([seed, SHAPES.index(shape)])
    length = int(np.exp(draw.uniform(np.log(20), np.log(500))))
    low = draw.uniform(0.1, 0.4)
    high, steps = draw.uniform(low + 0.2, 0.9), np.arange(length)
    early, late = int(length * draw.uniform(0.2, 0.4)), int(length * draw.uniform(0.65, 0.85))
    height, truth = {
        "flat": (np.full(length, draw.uniform()), []),
        "jump": (steps >= early, [("jump", early)]),
        "drop": (steps < late, [("drop", late)]),
        "rise": (steps / steps[-1], [("rise", None)]),
        "fall": (1 - steps / steps[-1], [("fall", None)]),
        "spike": (steps == late, [("spike", late)]),
        "plateau": ((steps >= early) & (steps < late), [("jump", early), ("drop", late)]),
        "late rise": (np.interp(steps, [length / 2, steps[-1]], [0, 1]), [("rise", None)]),
        "hill": (np.interp(steps, [0, length / 2, steps[-1]], [0, 1, 0]), [("rise", None), ("fall", None)]),
        "waves": (0.5 + 0.5 * np.sin(steps / length * 2 * np.pi * draw.uniform(3, 4)), [("varies", None)]),
    }[shape]
    return np.clip(low + (high - low) * height + draw.normal(0, noise, length), 0, 1), truth


def names_shape(sentence, truth):
    """Whether it names exactly the moves that were put in, and the sudden ones at their very steps."""
    sudden = ("jump", "drop", "spike")
    moves = [
        (verb, int(rest.split()[-1]) if verb in sudden and rest else None)
        for verb, rest in _MOVE.findall(sentence)
    ]
    return moves == truth


def untrue_parts(sentence, values):
    """The parts that are not literally true of the values, as benchmarks/README.md defines the words."""
    body, _, spikes = sentence.replace("step ", "").partition(", apart from ")
    untrue, excused = [], 0
    if spikes:
        count, top, step = re.fullmatch(
            r"(a|[\d,]+) spikes?(?:, the highest)? to (\S+) at (\d+)", spikes
        ).groups()
        excused, step = 4 * (1 if count == "a" else int(count.replace(",", ""))), int(step)
        around = values[max(step - 40, 0) : step].min(), values[step + 1 : step + 40].min()
        if f"{values[step]:.2f}" != top or values[step] - around[0] < 0.1 or values[step] <= around[1]:
            untrue.append(spikes)
    parts, first = [part.removeprefix("and ") for part in body.split(", ")], 0
    for part, following in zip(parts, [*parts[1:], ""], strict=True):
        own = re.search(r"(?:until|by|at) (\d+)$", part)
        jump = re.match(r"(?:jumps|drops) .*?(\d+)$", following)
        last = int(own[1]) if own else int(jump[1]) - 1 if jump else len(values) - 1
        if not first <= last < len(values) or not _holds(part, values, first, last, excused):
            untrue.append(part)
        first = last
    return untrue if first == len(values) - 1 else [*untrue, "the end is not described"]


def _holds(part, values, first, last, excused):
    numbers, verb = [float(one) for one in re.findall(r"\d\.\d\d", part)], part.split()[0]
    if verb in ("jumps", "drops"):
        change = (values[last] - values[last - 1]) * (1 if verb == "jumps" else -1)
        return round(change, 9) >= 0.1 and all(abs(values[last] - one) <= 0.00501 for one in numbers)
    if verb in ("rises", "falls"):
        change = (values[last] - values[first]) * (1 if verb == "rises" else -1)
        ends = zip(reversed(numbers), (values[last], values[first]), strict=False)
        return round(change, 9) >= 0.1 and all(abs(said - real) <= 0.00501 for said, real in ends)
    band = next((BANDS[word] for word in part.split() if word in BANDS), None)
    least, most = band or (numbers[0] - 0.00501, numbers[-1] + 0.00501)
    own = values[first : last + 1]
    return own.min() >= least and np.count_nonzero(own > most) <= excused
