"""The sample that `--limit` takes."""

import random
from collections.abc import Sequence

from safari.trajectory import LabelledRun


def sample(runs: Sequence[LabelledRun], limit: int | None) -> Sequence[LabelledRun]:
    """The same runs every time, so that two models can be compared on them."""
    return random.Random(0).sample(runs, limit) if limit and limit < len(runs) else runs
