"""Pausing Python's cycle collector, which would go through a long run's steps many times."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """Steps hold no cycles, and on a log of short steps the collector would add half to the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            _count_as_old()
            gc.enable()


def _count_as_old() -> None:
    """Move a long run to the oldest generation at once. The next two collections would walk it to do that."""
    if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():  # a caller's frozen objects stay so
        gc.freeze()
        gc.unfreeze()
