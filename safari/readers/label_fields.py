"""The labels that evaluation harnesses commonly put beside a run's messages."""

import re
from typing import Any

from safari.readers.scalars import as_name, as_number, as_text
from safari.readers.values import Json, first
from safari.trajectory import Labels

_VERDICTS = ("passed", "resolved", "is_correct")
_ANSWERS = ("ground_truth", "expected_answer", "expected_output", "correct_ans", "gold_answer")
LABEL_KEYS = frozenset(
    (*_VERDICTS, *_ANSWERS, "reward", "reward_info", "mistake_step", "mistake_agent", "mistake_reason")
) | {"expected", "gold", "ideal", "reference", "reference_outputs"}
ANSWER_KEYS = LABEL_KEYS.difference(_VERDICTS)  # messages under `passed` are runs, and under these are not


_TRUE = ("true", "1", "pass", "passed", "yes", "y", "t", "success", "resolved")
_FALSE = ("false", "0", "fail", "failed", "no", "n", "f", "failure", "unresolved")
BLANK = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a")


def as_outcome(value: Any) -> bool | None:
    """An outcome as people spell it, in a log or in a table: true, 1.0, "PASS" or "yes"."""
    if not isinstance(value, str | int | float):
        return None
    word = re.sub(r"[.,]0+$", "", str(value).strip().lower())
    return word in _TRUE if word in _TRUE + _FALSE else None


def labels_in(record: Json) -> Labels:
    spelt = {key: as_outcome(record.get(key)) for key in (*_VERDICTS, "success")}
    verdicts = {key: outcome for key, outcome in spelt.items() if outcome is not None}
    if (reward := as_number(record.get("reward"))) in (0, 1):
        verdicts["reward"] = reward == 1
    outcomes, conflict = set(verdicts.values()), None
    if len(outcomes) > 1:
        said = ", ".join(f"{key} is {as_text(record[key])}" for key in verdicts)
        conflict = f"the outcomes disagree ({said}), so the run counts as neither passed nor failed"
    elif not outcomes and isinstance(word := record.get("passed"), str) and word.strip().lower() not in BLANK:
        conflict = f"passed is {word[:40]!r}, so the run has no outcome; write true or false"
    return Labels(
        passed=outcomes.pop() if len(outcomes) == 1 else None,
        conflict=conflict,
        reward=None if len(set(verdicts.values())) > 1 else reward,
        expected_answer=as_name(first(record, *_ANSWERS)),
        task_key=as_name(first(record, "task_id", "instance_id", "problem_id")),
    )


def holds_labels(value: Any) -> bool:
    return isinstance(value, dict) and not LABEL_KEYS.isdisjoint(value)


def without_labels(record: Json) -> Json:
    return {key: value for key, value in record.items() if key not in LABEL_KEYS | {"success", "score"}}
