"""The one run that a caller means."""

from typing import Any

from safari.errors import UsageError
from safari.readers.reading import load
from safari.trajectory import Run


def only_run(given: Any) -> Run:
    """From a run, a list of one as `load` returns it, or a path or a list of messages that holds one."""
    match given:
        case (Run() as run) | [Run() as run]:
            return run
        case [Run(), *_]:
            runs: list[Run] = given
        case _:
            runs = load(given)
    if len(runs) > 1:
        raise UsageError(f"expected one run and got {len(runs)}: pass each of them in turn")
    return runs[0]
