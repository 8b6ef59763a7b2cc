"""Pausing Python's cycle collector, which would go through a long run's steps many times."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Steps hold no cycles, and on a log of short steps the collector would add half to the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
