"""Threads and processes that take chunks of a batch."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import Any, Generic, Protocol

from safari.batch.job import Event, Item, Job, lost
from safari.results import R

_job: Job[Any]  # in a worker process


class Pool(Protocol[R]):
    size: int
    shares_disk: bool  # whether its workers should read small files themselves

    def submit(self, items: list[Item[R]]) -> Callable[[], list[Event[R]]]:
        """Start on the items, and return what waits for their events."""

    def close(self) -> None: ...


class Threads(Generic[R]):
    """For model calls. These are daemon threads, so Ctrl-C stops the spending at once."""

    shares_disk = False

    def __init__(self, job: Job[R], size: int) -> None:
        self.size, self._job, self._pool = size, job, ThreadPool(size)

    def submit(self, items: list[Item[R]]) -> Callable[[], list[Event[R]]]:
        return self._pool.apply_async(self._job, (items,)).get

    def close(self) -> None:
        self._pool.terminate()


class Processes(Generic[R]):
    shares_disk = True

    def __init__(self, job: Job[R], size: int) -> None:
        self.size, self._job = size, job
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # for the workers, which already fill the cores
        self._others = set(multiprocessing.active_children())
        self._pool = self._start(size)

    def submit(self, items: list[Item[R]]) -> Callable[[], list[Event[R]]]:
        try:
            future = self._pool.submit(_work_on, items)
        except BrokenExecutor:
            self._pool.shutdown()
            self._pool = self._start(self.size)
            future = self._pool.submit(_work_on, items)

        def wait() -> list[Event[R]]:
            try:
                return future.result()
            except BrokenExecutor:
                return self._retry(items)

        return wait

    def close(self) -> None:
        # shutdown() alone waits for work in hand, and terminate_workers() needs Python 3.14.
        for worker in set(multiprocessing.active_children()) - self._others:
            worker.terminate()
        self._pool.shutdown(cancel_futures=True)

    def _start(self, size: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _become_worker, (self._job,))

    def _retry(self, items: list[Item[R]]) -> list[Event[R]]:
        """One worker's death breaks every pending chunk. Retry this one alone, halved if need be."""
        with self._start(1) as pool:
            try:
                return pool.submit(_work_on, items).result()
            except BrokenExecutor:
                half = len(items) // 2
        return self._retry(items[:half]) + self._retry(items[half:]) if half else [lost(items[0])]


def _become_worker(job: Job[Any]) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work_on(items: list[Item[R]]) -> list[Event[R]]:
    return _job(items)
