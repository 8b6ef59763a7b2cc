"""The locked third of the tasks. Nothing that ships is fitted on them, or chosen by looking at them."""

import gzip
import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from safari.trajectory import LabelledRun

# Their runs were read before the split was made, so they cannot serve as a test.
_ALREADY_READ = {"airline/0", "django__django-11276", "django__django-13513", "django__django-11087"}


def is_locked(task: str) -> bool:
    """A task is on one side for all of its trials, agents and data sets."""
    return task not in _ALREADY_READ and hashlib.sha256(task.encode()).digest()[0] % 3 == 0


def on_side(runs: Iterable[LabelledRun], *, locked: bool) -> Iterator[LabelledRun]:
    """The locked runs or the others, each with its true task.

    The runs in view were first picked by the id that their file states. One whose true task lies on the other
    side, or is unknown, serves on neither.
    """
    for each in runs:
        stated = task = each.labels.task_key or ""
        if each.run.format == "tau2-bench" and each.labels.domain != "telecom":
            number = _true_task_ids(Path(each.run.path))[each.run.id]
            task = each.labels.task_key = number and f"{each.labels.domain}/{number}"
        if task is not None and is_locked(stated) == is_locked(task) == locked:
            yield each


@cache
def _true_task_ids(path: Path) -> dict[str, str | None]:
    """By run. Some tau2 files number their tasks anew, but an expected call keeps its id, such as `27_0`."""
    stated, true = {}, {}
    for run in json.loads(gzip.decompress(path.read_bytes()))["simulations"]:
        stated[run["id"]] = run["task_id"]
        if checks := (run.get("reward_info") or {}).get("action_checks"):
            true[run["id"]] = checks[0]["action"]["action_id"].rpartition("_")[0]
    is_renumbered = 2 * sum(true[run] != stated[run] for run in true) > len(true)
    return (dict.fromkeys(stated) if is_renumbered else stated) | true
