"""The Python API. Each engine takes a run, or the path of a file that holds one."""

from collections.abc import Callable, Mapping
from functools import wraps
from os import PathLike
from typing import Any, Concatenate, ParamSpec, TypeVar

from safari.investigation.api import investigate as _investigate
from safari.judging.api import judge as _judge
from safari.readers import load
from safari.readers.single import only_run
from safari.scoring.api import score as _score
from safari.trajectory import Run

__all__ = ["investigate", "judge", "load", "score"]

P = ParamSpec("P")
R = TypeVar("R")
Subject = Run | str | PathLike[str] | Mapping[str, str]  # a mapping is one of judge's pairs


def _taking_paths(
    engine: Callable[Concatenate[Any, P], R], *, pairs: bool = False
) -> Callable[Concatenate[Subject, P], R]:
    @wraps(engine)
    def call(run: Subject, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return engine(run if pairs and isinstance(run, Mapping) else only_run(run), *args, **kwargs)

    return call


investigate = _taking_paths(_investigate)
score = _taking_paths(_score)
judge = _taking_paths(_judge, pairs=True)
