"""A row for each turn that has an advantage, in TRL's shape for unpaired preferences."""

from collections.abc import Iterator
from functools import cache

from safari.learning.credit.result import RunCredit
from safari.learning.critiques.context import context_of
from safari.learning.rows import FORMATS
from safari.masking import mask_json, masker
from safari.readers.values import Json
from safari.trajectory import Run


def rows_of(run: Run, credit: RunCredit) -> Iterator[Json]:
    mask, info, label = cache(masker(True, run)), credit.run, credit.label
    origin = {"path": info.path, "id": info.id, "task_id": info.task_id, "turns": len(credit.steps)}
    origin |= {"source": label and label.source, "blamed_step": label and label.step}
    origin = mask_json(origin, mask=mask) | {"sha256": info.sha256}
    for turn in credit.steps:
        if turn.advantage and (context := context_of(run, turn.step, mask)):
            yield FORMATS["credit"].marks | {
                "prompt": context.seen,
                "completion": [context.flawed],
                "tools": context.tools,
                "label": turn.advantage > 0,
                "advantage": turn.advantage,
                "origin": origin | {"step": turn.step},
            }
