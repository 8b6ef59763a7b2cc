"""A row for each turn that has an advantage, in TRL's shape for unpaired preferences."""

from collections.abc import Iterator

from safari.learning.credit.result import RunCredit, TurnCredit
from safari.learning.critiques.context import Contexts
from safari.learning.rows import FORMATS
from safari.masking import Mask
from safari.readers.values import Json
from safari.trajectory import Run


def turns_to_train(run: Run, credit: RunCredit) -> list[TurnCredit]:
    turns = credit.steps
    if turns and _is_greeting(run, turns[0]):
        turns = turns[1:]
    return [turn for turn in turns if turn.advantage]


def _is_greeting(run: Run, turn: TurnCredit) -> bool:
    """tau2-bench opens each run with the same words, which the harness wrote and no model."""
    asked = next((step.index for step in run.steps if step.role == "user"), 0)
    return turn.step < asked and not run.steps[turn.last_step].tool_calls


def rows_of(run: Run, credit: RunCredit, mask: Mask) -> Iterator[Json]:
    mask, info, label = mask.knowing(run), credit.run, credit.label
    origin: Json = {"path": info.path, "id": info.id, "task_id": info.task_id, "turns": len(credit.steps)}
    origin |= {"source": label and label.source, "blamed_step": label and label.step}
    origin = mask.json(origin) | {"sha256": info.sha256}
    contexts = Contexts(run, mask)
    for turn in turns_to_train(run, credit):
        if context := contexts.at(turn.step):
            yield FORMATS["credit"].marks | {
                "prompt": context.seen,
                "completion": [context.flawed],
                "tools": context.tools,
                "label": turn.advantage > 0,
                "advantage": turn.advantage,
                "origin": origin | {"step": turn.step},
            }
