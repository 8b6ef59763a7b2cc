"""The Python API. Each engine takes a run, or the path of a file that holds one."""

from collections.abc import Callable
from functools import wraps
from os import PathLike
from typing import Concatenate, ParamSpec, TypeVar

from safari.errors import UsageError
from safari.investigation.api import investigate as _investigate
from safari.judging.api import judge as _judge
from safari.readers import load
from safari.scoring.api import score as _score
from safari.trajectory import Run

__all__ = ["investigate", "judge", "load", "score"]

P = ParamSpec("P")
R = TypeVar("R")
RunOrPath = Run | str | PathLike[str]


def _taking_paths(engine: Callable[Concatenate[Run, P], R]) -> Callable[Concatenate[RunOrPath, P], R]:
    @wraps(engine)
    def call(run: RunOrPath, /, *args: P.args, **kwargs: P.kwargs) -> R:
        runs = run if isinstance(run, list) else [run] if isinstance(run, Run) else load(run)
        if len(runs) != 1:
            raise UsageError(f"expected one run and got {len(runs)}: pass each of safari.load(path) in turn")
        return engine(runs[0], *args, **kwargs)

    return call


investigate = _taking_paths(_investigate)
score = _taking_paths(_score)
judge = _taking_paths(_judge)
