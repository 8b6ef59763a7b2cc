"""Running an engine, and the methods that it is compared with, over one labelled set."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from safari.bench.attribution.baselines import Baselines
from safari.bench.attribution.metrics import MethodAnswer, Row, Truth, guesses, measured
from safari.datasets.stretch import DEFAULT_WINDOW, stretch
from safari.errors import ProviderError
from safari.investigation.engine import InvestigationOptions, investigate
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent
from safari.llm.usage import Usage
from safari.masking import masker
from safari.ranking.model import fitted_without, shipped
from safari.ranking.ranking import examine
from safari.results import SCHEMA_VERSION
from safari.trajectory import LabelledRun, Run


@dataclass(frozen=True)
class Plan:
    client: Client | None = None
    options: InvestigationOptions = field(default_factory=InvestigationOptions)
    baselines: bool = True
    stretch: int = 0  # windows
    window: int = DEFAULT_WINDOW
    jobs: int = 1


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

    def to_json(self) -> dict[str, Any]:
        client = self.plan.client
        record = {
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
            "methods": [row.to_json() for row in self.rows],
            "warnings": list(self.warnings),
        }
        return record | ({"error": {"kind": ProviderError.kind, "message": self.error}} if self.error else {})


def _offline(run: Run, original: Run) -> Iterator[tuple[str, MethodAnswer]]:
    features = examine(run).features
    for method, model in (
        ("offline", shipped()),
        ("offline_out_of_fold", fitted_without(original) or shipped()),
    ):
        yield method, MethodAnswer(tuple(model.chances(features))[:3])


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
            answer = MethodAnswer(method(Baselines(run, client, usage, masker(plan.options.redact))), usage)
        except BudgetSpent:
            answer = MethodAnswer(usage=usage)
        except ProviderError as error:
            answer = MethodAnswer(usage=usage, error=str(error))
        yield method.__name__, answer


def measure(
    name: str,
    runs: Sequence[LabelledRun],
    plan: Plan,
    filler: Sequence[LabelledRun],
    on_run: Callable[[], object] = lambda: None,
) -> SetReport:
    def attempt(original: LabelledRun) -> tuple[Truth, dict[str, MethodAnswer]]:
        is_stretched = plan.stretch and original.labels.fault_steps
        labelled = stretch(original, filler, plan.stretch, plan.window) if is_stretched else original
        found = dict(_with_model(labelled.run, plan, plan.client)) if plan.client else {}
        found |= _offline(labelled.run, original.run)
        on_run()
        return Truth.of(labelled), found

    pool = ThreadPoolExecutor(plan.jobs)
    try:
        attempts = list((pool.map if plan.jobs > 1 else map)(attempt, runs))
    finally:
        pool.shutdown(cancel_futures=True)
    truths = [truth for truth, _ in attempts]
    answers: dict[str, list[MethodAnswer]] = defaultdict(list)
    for _, found in attempts:
        for method, answer in found.items():
            answers[method].append(answer)
    fitted_on = sum(fitted_without(labelled.run) is not None for labelled in runs)
    if not fitted_on:
        del answers["offline_out_of_fold"]
    notes = {"offline": "fitted on these runs"} if fitted_on else {}
    errors = [answer.error for column in answers.values() for answer in column if answer.error]
    return SetReport(
        name=name,
        runs=len(runs),
        steps=sum(truth.size for truth in truths),
        fitted_on=fitted_on,
        plan=plan,
        rows=(
            *(measured(m, truths, column, notes.get(m)) for m, column in answers.items()),
            *guesses(truths),
        ),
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
