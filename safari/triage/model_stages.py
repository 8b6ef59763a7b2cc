"""Work with a model on some of a collection's runs, in stages that share one budget."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from safari.batch.job import Event, Job, Ready, WithLabels
from safari.batch.stream import Workers
from safari.llm.budget import Amount
from safari.llm.client import Client, connect
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from safari.results import Outcome
from safari.triage.collection import Collection

_MOST_PROVIDER_FAILURES = 3


class Stages:
    def __init__(self, runs: Collection, settings: ModelSettings) -> None:
        self.runs, self.settings, self.usage = runs, settings, Usage()
        self._spent = Amount()

    @property
    def has_provider_failed(self) -> bool:
        """A refused key would fail every run in the same way."""
        return sum(error.kind == "provider" for error in self.runs.errors) >= _MOST_PROVIDER_FAILURES

    @contextmanager
    def client(self, share: float = 1.0) -> Iterator[Client]:
        """A client that may spend this share of what is left. Add what it uses to `usage`."""
        tokens, cost, spent = self.settings.max_tokens, self.settings.max_cost, self._spent
        tokens = None if tokens is None else int(max(tokens - spent.tokens, 0) * share)
        cost = None if cost is None else max(cost - spent.cost, 0) * share
        client = connect(replace(self.settings, max_tokens=tokens, max_cost=cost))
        ledger = client.ledger  # a cluster puts its own in its place, and then only `usage` knows
        try:
            yield client
        finally:
            used, usage = ledger.spent(), self.usage
            self._spent = Amount(
                max(spent.tokens + used.tokens, usage.input_tokens + usage.output_tokens),
                max(spent.cost + used.cost, usage.cost or 0.0),
            )

    def each(
        self, numbers: Iterable[int], work: Callable[..., Any], share: float = 1.0, with_labels: bool = False
    ) -> dict[int, Any]:
        """The results of `work(run, client=...)` by run. Failures join the collection's errors.

        `with_labels` makes it `work(run, labels, client=...)`.
        """
        results = {}
        with self.client(share) as client:
            bound = partial(work, client=client)
            for number, events in self._events(
                numbers, Job(WithLabels(bound) if with_labels else bound), client
            ):
                for event in events:
                    if isinstance(event, Outcome) and (result := self.runs.account_for(event)):
                        self.usage.add(result.usage or Usage())
                        results[number] = result
        return results

    def _events(
        self, numbers: Iterable[int], job: Job[Any], client: Client
    ) -> Iterator[tuple[int, list[Event[Any]]]]:
        settings, runs = self.runs.settings, self.runs
        job = replace(job, mask=settings.mask, reading=settings.reading)

        def ready(number: int) -> Ready:
            labels = runs.labels(number) if isinstance(job.work, WithLabels) else None
            return Ready(runs.entry(number).info, runs.run(number), labels)

        items = ((number, ready(number)) for number in numbers if not self.has_provider_failed)
        pool = Workers(settings.jobs, settings.scheduler, client).open(job)
        if pool is None:
            yield from ((number, job([item])) for number, item in items)
            return
        pending: deque[tuple[int, Callable[[], list[Event[Any]]]]] = deque()
        with closing(pool):
            for number, item in items:
                pending.append((number, pool.submit([item])))
                if len(pending) >= 2 * pool.size:
                    oldest, wait = pending.popleft()
                    yield oldest, wait()
            yield from ((number, wait()) for number, wait in pending)
