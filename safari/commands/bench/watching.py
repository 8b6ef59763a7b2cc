"""How a caller follows a benchmark, which may take an hour."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

Report = TypeVar("Report")
# Takes a title and a total, and gives the function to call after each item.
Counting = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


def uncounted(title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class Measurements(Generic[Report]):
    warnings: Sequence[str]  # from reading, and so known before anything is paid for
    reports: Iterator[Report]  # one for each set, which is measured when it is asked for
