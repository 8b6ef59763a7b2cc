"""The same work on a Dask cluster, with one budget kept on its scheduler."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any, Generic

from safari.batch.job import Event, Item, Job, Ready, lost
from safari.errors import UsageError, import_extra
from safari.llm.budget import Account, Amount
from safari.llm.client import Client
from safari.masking import Mask
from safari.results import R
from safari.trajectory import Labels

_CONNECTING_SECONDS = 10
_THIS_MACHINE = "client"  # where a worker would give its address

# This process's Dask client and address. Dask's own get_worker() fails on the threads that the judge starts.
_caller: tuple[Any, str]


class Cluster(Generic[R]):
    shares_disk = False

    def __init__(self, job: Job[R], address: str, model: Client | None, reads_masked: bool = False) -> None:
        self._distributed = import_extra("distributed", "dask")
        # Runs are read and labelled here, so workers need no table, whose answers may hold a secret.
        self._job, self._address = replace(job, labels=None), address
        self._reads_masked = reads_masked
        try:
            self._dask = self._distributed.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"--scheduler {address}: cannot connect: {error}") from error
        if model and (model.settings.max_tokens, model.settings.max_cost) != (None, None):
            model.ledger = SchedulerLedger()
        self.size = max(sum(self._dask.nthreads().values()), 1)

    def submit(self, items: list[Item[R]]) -> Callable[[], list[Event[R]]]:
        """A run with secrets is masked first, or if that could change its result, kept on this machine."""
        mask = self._job.mask
        if self._reads_masked:
            return self._send([_masked(item, mask) for item in items])
        waits = [
            partial(self._work_here, list(stretch)) if stays_here else self._send(list(stretch))
            for stays_here, stretch in groupby(items, partial(_has_secrets, mask=mask))
        ]
        return lambda: [event for wait in waits for event in wait()]

    def _work_here(self, items: list[Item[R]]) -> list[Event[R]]:
        global _caller
        _caller = self._dask, _THIS_MACHINE
        return self._job(items)

    def _send(self, items: list[Item[R]]) -> Callable[[], list[Event[R]]]:
        # Wrapped, so that Dask neither searches the runs for keys nor names a task after their text.
        future = self._dask.submit(_Chunk(self._job, items), key=f"safari-{secrets.token_hex(8)}")

        def wait() -> list[Event[R]]:
            try:
                return list(future.result())
            except self._distributed.KilledWorker:
                if len(items) == 1:
                    return [lost(items[0])]
                return [event for item in items for event in self._send([item])()]
            except self._distributed.CancelledError as error:
                raise UsageError(f"--scheduler {self._address}: the cluster dropped the work") from error

        return wait

    def close(self) -> None:
        self._dask.close()


def _masked(item: Item[R], mask: Mask) -> Item[R]:
    return replace(item, run=mask.run(item.run)) if isinstance(item, Ready) else item


def _has_secrets(item: Item[R], mask: Mask) -> bool:
    if not isinstance(item, Ready) or not mask.is_on:
        return False
    labels = item.labels or Labels()
    texts = [labels.grader_log, labels.outcome_reason, labels.expected_answer]
    graded = [*texts, *(call.arguments for call in labels.expected_calls)]
    return mask.finds_secrets_in(item.run) or mask.json(graded) != graded


@dataclass(frozen=True)
class _Chunk(Generic[R]):
    job: Job[R]
    items: list[Item[R]] = field(repr=False)

    def __call__(self) -> list[Event[R]]:
        global _caller
        worker = import_extra("distributed", "dask").get_worker()
        _caller = worker.client, worker.address
        return self.job(self.items)


@dataclass(frozen=True)
class SchedulerLedger:
    """The way to the Account on the scheduler, whose event loop runs one operation at a time."""

    name: str = field(default_factory=lambda: f"safari-budget-{secrets.token_hex(8)}")

    def reserve(self, amount: Amount, limit: Amount) -> bool:
        while (granted := self._on_scheduler(Account.reserve, amount, limit)) is None:
            time.sleep(0.1)
        return bool(granted)

    def settle(self, reserved: Amount, used: Amount) -> None:
        self._on_scheduler(Account.settle, reserved, used)

    def spent(self) -> Amount:
        return Amount(*self._on_scheduler(lambda account, _worker: account.spent))

    def _on_scheduler(self, operation: Callable[..., Any], *amounts: Amount) -> Any:
        dask, address = _caller
        return dask.run_on_scheduler(_operate, operation, self.name, address, *amounts)


def _operate(
    operation: Callable[..., Any], name: str, worker: str, *amounts: Amount, dask_scheduler: Any
) -> Any:
    account = vars(dask_scheduler).setdefault("safari_accounts", {}).setdefault(name, Account())
    for holder, amount in list(account.reserved):
        # A worker that is gone died in a call, which may have been billed in full.
        if holder != _THIS_MACHINE and holder not in dask_scheduler.workers:
            account.settle(amount, amount, holder)
    return operation(account, *amounts, worker)
