"""The same work on a Dask cluster, with one budget kept on its scheduler."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from safari.batch.job import Event, Item, Job, lost
from safari.errors import UsageError, import_extra
from safari.llm.budget import Amount
from safari.llm.client import Client
from safari.results import Result

R = TypeVar("R", bound=Result)
_CONNECTING_SECONDS = 10


class Cluster(Generic[R]):
    shares_disk = False

    def __init__(self, job: Job[R], address: str, model: Client | None) -> None:
        self._distributed = import_extra("distributed", "dask")
        self._job, self._address = job, address
        try:
            self._dask = self._distributed.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"--scheduler {address}: cannot connect: {error}") from error
        self._ledger = SchedulerLedger()
        if model and (model.settings.max_tokens, model.settings.max_cost) != (None, None):
            model.ledger = self._ledger
        self.size = max(sum(self._dask.nthreads().values()), 1)

    def submit(self, items: list[Item[R]]) -> Callable[[], list[Event[R]]]:
        # Wrapped, so that Dask neither searches the runs for keys nor names a task after their text.
        future = self._dask.submit(_Chunk(self._job, items), key=f"safari-{secrets.token_hex(8)}")

        def wait() -> list[Event[R]]:
            try:
                return list(future.result())
            except self._distributed.KilledWorker:
                if len(items) == 1:
                    return [lost(items[0])]
                return [event for item in items for event in self.submit([item])()]
            except self._distributed.CancelledError as error:
                raise UsageError(f"--scheduler {self._address}: the cluster dropped the work") from error

        return wait

    def close(self) -> None:
        self._dask.close()


@dataclass(frozen=True)
class _Chunk(Generic[R]):
    job: Job[R]
    items: list[Item[R]] = field(repr=False)

    def __call__(self) -> list[Event[R]]:
        return self.job(self.items)


@dataclass
class _Account:
    spent: Amount = field(default_factory=Amount)
    reserved: list[tuple[str, Amount]] = field(default_factory=list)  # by worker


@dataclass(frozen=True)
class SchedulerLedger:
    """Each operation runs whole on the scheduler's event loop, so it needs no lock."""

    name: str = field(default_factory=lambda: f"safari-budget-{secrets.token_hex(8)}")

    def reserve(self, amount: Amount, limit: Amount) -> bool:
        while (granted := self._on_scheduler(_reserve, amount, limit)) is None:
            time.sleep(0.1)
        return bool(granted)

    def settle(self, reserved: Amount, used: Amount) -> None:
        self._on_scheduler(_settle, reserved, used)

    def spent(self) -> Amount:
        return Amount(*self._on_scheduler(_spent))

    def _on_scheduler(self, operation: Callable[..., Any], *amounts: Amount) -> Any:
        distributed = import_extra("distributed", "dask")
        worker = distributed.get_worker().address
        return distributed.get_client().run_on_scheduler(_operate, operation, self.name, worker, *amounts)


def _operate(
    operation: Callable[..., Any], name: str, worker: str, *amounts: Amount, dask_scheduler: Any
) -> Any:
    account = vars(dask_scheduler).setdefault("safari_accounts", {}).setdefault(name, _Account())
    for holder, amount in list(account.reserved):
        if holder not in dask_scheduler.workers:  # it died in a call, which may have been billed in full
            _settle(account, holder, amount, amount)
    return operation(account, worker, *amounts)


def _reserve(account: _Account, worker: str, amount: Amount, limit: Amount) -> bool | None:
    """None where only the reservations of calls under way are in the way."""
    total = account.spent.plus(amount)
    if not total.fits(limit):
        return False
    for _, other in account.reserved:
        total = total.plus(other)
    if not total.fits(limit):
        return None
    account.reserved.append((worker, amount))
    return True


def _settle(account: _Account, worker: str, reserved: Amount, used: Amount) -> None:
    if (worker, reserved) in account.reserved:
        account.reserved.remove((worker, reserved))
        account.spent = account.spent.plus(used)


def _spent(account: _Account, _worker: str) -> tuple[float, float]:
    return account.spent.tokens, account.spent.cost
