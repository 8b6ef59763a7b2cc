"""One run after another, keeping each one's failure from the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from safari.errors import InputError, ProviderError
from safari.readers import ReadOptions, read_paths
from safari.results import Failure, Outcome, Result, RunInfo
from safari.trajectory import Run

R = TypeVar("R", bound=Result)


def outcomes(paths: Sequence[str], work: Callable[[Run], R], options: ReadOptions) -> Iterator[Outcome[R]]:
    for path in paths:
        try:
            for labelled in read_paths([path], options):
                yield _attempt(work, labelled.run)
        except InputError as error:
            yield Outcome(RunInfo(path), failure=Failure.of(error))


def _attempt(work: Callable[[Run], R], run: Run) -> Outcome[R]:
    try:
        result = work(run)
    except (InputError, ProviderError) as error:
        return Outcome(RunInfo.of(run), failure=Failure.of(error), warnings=tuple(run.warnings))
    return Outcome(RunInfo.of(run), result, warnings=(*run.warnings, *result.warnings))
