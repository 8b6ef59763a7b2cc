"""The one run that a caller means."""

from os import PathLike

from safari.errors import UsageError
from safari.readers.reading import load
from safari.trajectory import Run


def only_run(given: object) -> Run:
    """From a run, a list of one as `load` returns it, or the path of a file that holds one."""
    runs = load(given) if isinstance(given, str | PathLike) else given if isinstance(given, list) else [given]
    if not all(isinstance(run, Run) for run in runs):
        raise UsageError("expected a run from safari.load, or the path of a log")
    if len(runs) != 1:
        raise UsageError(f"expected one run and got {len(runs)}: pass each of safari.load(path) in turn")
    return runs[0]
