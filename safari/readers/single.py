"""The one run that a caller means."""

from os import PathLike

from safari.errors import UsageError
from safari.readers.reading import load
from safari.trajectory import Run


def only_run(given: object) -> Run:
    """From a run, a list of one as `load` returns it, or the path of a file that holds one."""
    if isinstance(given, str | PathLike):
        given = load(given)
    match given:
        case (Run() as run) | [Run() as run]:
            return run
        case [Run(), *others]:
            raise UsageError(f"expected one run and got {len(others) + 1}: pass each of them in turn")
    raise UsageError("expected a run from safari.load, or the path of a log")
