"""Running an engine, and the methods that it is compared with, over one labelled set."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

import msgspec

from safari.bench.attribution.baselines import Baselines
from safari.bench.attribution.folds import fitted_without
from safari.bench.attribution.metrics import MethodAnswer, Row, Truth, guesses, measured
from safari.bench.sampling import sample
from safari.datasets.stretch import DEFAULT_WINDOW, stretch
from safari.errors import ProviderError
from safari.investigation.engine import InvestigationSettings, investigate
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent
from safari.llm.usage import Usage
from safari.ranking.model import shipped
from safari.ranking.ranking import examine
from safari.results import SCHEMA_VERSION, Count, ErrorJson
from safari.trajectory import LabelledRun, Run


@dataclass(frozen=True, kw_only=True)
class Plan:
    client: Client | None = None
    options: InvestigationSettings = field(default_factory=InvestigationSettings)
    baselines: bool = True
    stretch: int = 0  # how many windows deep to bury each fault
    window: int = DEFAULT_WINDOW
    jobs: int = 1
    limit: int | None = None  # runs to sample from each set


class SetReportJson(TypedDict):
    """One line for each labelled set."""

    schema_version: Literal[1]
    safari: Literal["bench attribution"]
    status: Literal["ok", "error"]  # error: the provider failed, and those attempts count as misses.
    set: str
    runs: Count
    steps: Count  # In all its runs.
    engine: Literal["offline", "llm"]
    model: str | None
    stretch: Count  # In windows.
    context_window: Count | None
    fitted_on_runs: Count  # Runs that the shipped weights have seen.
    methods: list[Row]
    warnings: list[str]
    error: NotRequired[ErrorJson]


@dataclass(frozen=True)
class SetReport:
    name: str
    runs: int
    steps: int
    fitted_on: int  # how many of the runs the shipped weights have seen
    plan: Plan
    rows: tuple[Row, ...]
    warnings: tuple[str, ...] = ()
    error: str | None = None  # the first failure of the provider

    def to_json(self) -> SetReportJson:
        client = self.plan.client
        record: SetReportJson = {
            "schema_version": SCHEMA_VERSION,
            "safari": "bench attribution",
            "status": "error" if self.error else "ok",
            "set": self.name,
            "runs": self.runs,
            "steps": self.steps,
            "engine": "llm" if client else "offline",
            "model": client.settings.model if client else None,
            "stretch": self.plan.stretch,
            "context_window": self.plan.window if client or self.plan.stretch else None,
            "fitted_on_runs": self.fitted_on,
            "methods": msgspec.to_builtins(list(self.rows)),
            "warnings": list(self.warnings),
        }
        if self.error:
            record["error"] = {"kind": "provider", "message": self.error}
        return record


def _with_model(run: Run, plan: Plan, client: Client) -> Iterator[tuple[str, MethodAnswer]]:
    try:
        result = investigate(run, plan.options, client)
    except ProviderError as error:
        yield "safari", MethodAnswer(error=str(error))
    else:  # an unverified lead is no answer
        steps = tuple(fault.step for fault in result.faults) if result.status == "attributed" else ()
        yield "safari", MethodAnswer(steps, result.usage)
    for method in (Baselines.whole_log, Baselines.step_by_step) if plan.baselines else ():
        usage = Usage()
        try:
            answer = MethodAnswer(
                method(Baselines(run, client, usage, plan.options.mask.knowing(run))), usage
            )
        except BudgetSpent:
            answer = MethodAnswer(usage=usage)
        except ProviderError as error:
            answer = MethodAnswer(usage=usage, error=str(error))
        yield method.__name__, answer


def measure(
    name: str, labelled_set: Sequence[LabelledRun], plan: Plan, on_run: Callable[[], object] = lambda: None
) -> SetReport:
    """A stretched run is filled from the whole set, also where only a sample is measured."""
    runs = sample(labelled_set, plan.limit)
    fitted_on = sum(fitted_without(labelled.run) is not None for labelled in runs)

    def attempt(original: LabelledRun) -> tuple[Truth, dict[str, MethodAnswer]]:
        is_stretched = plan.stretch and original.labels.fault_steps
        labelled = stretch(original, labelled_set, plan.stretch, plan.window) if is_stretched else original
        found = dict(_with_model(labelled.run, plan, plan.client)) if plan.client else {}
        seen, rankers = examine(labelled.run), {"offline": shipped()}
        if fitted_on:
            rankers["offline_out_of_fold"] = fitted_without(original.run) or shipped()
        found |= {
            key: MethodAnswer(tuple(ranker.chances(seen.features, seen.setting))[:3])
            for key, ranker in rankers.items()
        }
        on_run()
        return Truth.of(labelled), found

    pool = ThreadPoolExecutor(plan.jobs)
    try:
        attempts = list((pool.map if plan.jobs > 1 else map)(attempt, runs))
    finally:
        pool.shutdown(cancel_futures=True)
    truths = [truth for truth, _ in attempts]
    answers = {method: [found[method] for _, found in attempts] for method in attempts[0][1]}
    notes = {"offline": "fitted on these runs"} if fitted_on else {}
    errors = [answer.error for column in answers.values() for answer in column if answer.error]
    rows = [measured(method, truths, column, notes.get(method)) for method, column in answers.items()]
    return SetReport(
        name=name,
        runs=len(runs),
        steps=sum(truth.size for truth in truths),
        fitted_on=fitted_on,
        plan=plan,
        rows=(*rows, *guesses(truths)),
        warnings=tuple(_warnings(name, len(runs), fitted_on, plan)),
        error=f"{errors[0]} (failed attempts, counted as misses: {len(errors):,})" if errors else None,
    )


def _warnings(name: str, runs: int, fitted_on: int, plan: Plan) -> Iterator[str]:
    if fitted_on:
        leads = "; the model is given leads from those weights" if plan.client else ""
        yield (
            f"{name}: the shipped weights were fitted on {fitted_on:,} of these {runs:,} runs, "
            f"so go by the out-of-fold row{leads}"
        )
    if plan.client and (plan.client.settings.max_cost, plan.client.settings.max_tokens) != (None, None):
        yield "all methods share one budget, and once it is spent each further run counts as a miss"
