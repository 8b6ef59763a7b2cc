"""`safari.credit`: the command's options as keywords."""

from collections.abc import Iterable
from os import fspath
from pathlib import Path

from safari.learning.credit.engine import CreditOptions, give_credit
from safari.learning.credit.gradients import RankOptions
from safari.learning.credit.result import Credits
from safari.masking import Mask
from safari.readers import ReadOptions
from safari.readers.folders import PathLike, path_names


def credit(
    paths: PathLike | Iterable[PathLike],
    *,
    report: PathLike | Iterable[PathLike] = (),
    labels: PathLike | None = None,
    output: PathLike | None = None,
    local_model: PathLike | None = None,
    max_groups: int = RankOptions.max_groups,
    max_turns: int = RankOptions.max_turns,
    max_length: int = RankOptions.max_length,
    format: str | None = None,
    field_map: str | None = None,
    strict: bool = False,
    redact: bool = True,
) -> Credits:
    """Give each run in these files and folders its GRPO advantage, and one for each of the agent's turns.

    A run that cannot be read raises nothing: it is in the result's `errors`.
    """
    options = CreditOptions(
        [Path(name) for name in path_names(report)],
        Path(labels) if labels else None,
        ReadOptions(format, field_map, None, strict),
        Path(output) if output else None,
        RankOptions(fspath(local_model), max_groups, max_turns, max_length) if local_model else None,
        Mask(is_on=redact),
    )
    return give_credit(path_names(paths), options)
