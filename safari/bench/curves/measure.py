"""Putting every question to the model, and counting."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from multiprocessing.pool import ThreadPool
from statistics import fmean

from safari.bench.curves.asking import NoAnswer, Questions
from safari.bench.curves.choices import Condition, Task
from safari.bench.curves.items import OPTIONS, Item
from safari.bench.curves.result import CurvesBenchmark, CurveScore
from safari.errors import ProviderError, UsageError
from safari.judging.verdicts import CostEstimate
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent, ContextOverflow, NoImages, Request, Tokens
from safari.llm.usage import Usage
from safari.stats.intervals import wilson

Outcome = tuple[bool, ...] | NoAnswer
_USUAL_REPLY = 60  # tokens


@dataclass(frozen=True, kw_only=True)
class Plan:
    client: Client
    judge: Client
    tasks: Sequence[Task]
    conditions: Sequence[Condition]
    plot: bool


def measure(
    items: Sequence[Item], plan: Plan, jobs: int = 1, advance: Callable[[], None] = lambda: None
) -> CurvesBenchmark:
    """Raises ProviderError if the provider fails and nothing was answered."""
    usage = Usage()

    def ask(number: int, condition: Condition) -> dict[Task, Outcome]:
        questions = Questions(items[number], number, condition, plan.plot, plan.client)
        outcomes = {task: _outcome(questions, task, plan.judge, usage) for task in plan.tasks}
        advance()
        return outcomes

    # Series by series, so that a budget that runs out leaves each condition with the same ones.
    work = list(product(range(len(items)), plan.conditions))
    with ThreadPool(jobs) as pool:  # daemon threads: Ctrl-C stops the spending
        done = pool.starmap(ask, work, chunksize=1)
    outcomes = [outcome for one in done for outcome in one.values()]
    failures = [outcome for outcome in outcomes if isinstance(outcome, NoAnswer)]
    first = {failure.cause: failure for failure in reversed(failures)}
    if len(failures) == len(outcomes) and "provider" in first:
        raise ProviderError(str(first["provider"]))
    result = _unscored(items, plan, usage)
    for task, (position, condition) in product(plan.tasks, enumerate(plan.conditions)):
        own = [one[task] for one in done[position :: len(plan.conditions)]]
        getattr(result, task)[condition.value] = _score(task, own)
    for cause, count in Counter(failure.cause for failure in failures).items():
        result.warnings.append(f"{count:,} of {len(outcomes):,} answers are left out: {first[cause]}")
    return result


def _outcome(questions: Questions, task: Task, judge: Client, usage: Usage) -> Outcome:
    try:
        return questions.answer(task, judge, usage)
    except NoAnswer as failure:
        return failure
    except NoImages as error:
        raise UsageError(f"{error}. Name a vision model, or leave out --plot") from None
    except ContextOverflow as error:
        return NoAnswer("too_long", str(error))
    except BudgetSpent as error:
        return NoAnswer("budget", f"the budget is spent: {error}")
    except ProviderError as error:
        return NoAnswer("provider", str(error))


def _score(task: Task, outcomes: list[Outcome]) -> CurveScore:
    answers = [one for one in outcomes if not isinstance(one, NoAnswer)]
    left_out: dict[str, int] = dict(Counter(one.cause for one in outcomes if isinstance(one, NoAnswer)))
    # A series is one trial, as recognition's two answers about it are not independent.
    accuracy = wilson(sum(map(fmean, answers)), len(answers)) if answers else None
    if task is not Task.RECOGNITION:
        return CurveScore(accuracy, 1 / OPTIONS, None, len(answers), left_out)
    found, wrong = sum(one[0] for one in answers), sum(one.count(False) for one in answers)
    return CurveScore(
        accuracy, 0.5, 2 * found / (2 * found + wrong) if answers else None, len(answers), left_out
    )


def estimate(items: Sequence[Item], plan: Plan) -> CurvesBenchmark:
    """With nothing cached, and the judge asked about all four descriptions."""
    calls: list[tuple[Client, Request]] = []
    for item, condition in product(items, plan.conditions):
        questions = Questions(item, 0, condition, plan.plot, plan.client)
        calls += [(plan.client, request) for task in plan.tasks for request in questions.requests(task)]
        if Task.GENERATION in plan.tasks:
            calls += [(plan.judge, one) for one in questions.entailments(item.series.description, plan.judge)]
    sizes = [(client, client.size(one)) for client, one in calls]
    sent = [(client, size) for client, size in sizes if size < client.window]
    prices = [client.price(Tokens(size, _USUAL_REPLY)) for client, size in sent]
    cost = None if None in prices else sum(filter(None, prices))
    expected = CostEstimate(len(sent), sum(size for _, size in sent), len(sent) * _USUAL_REPLY, cost)
    result = replace(_unscored(items, plan, Usage()), estimate=expected)
    if unsent := len(calls) - len(sent):
        result.warnings.append(f"questions that do not fit the window would be left out: {unsent:,}")
    return result


def _unscored(items: Sequence[Item], plan: Plan, usage: Usage) -> CurvesBenchmark:
    judge = plan.judge.settings.model if Task.GENERATION in plan.tasks else None
    model = plan.client.settings.model
    return CurvesBenchmark(
        model=model,
        judge=judge,
        shown_as="plot" if plan.plot else "numbers",
        series=len(items),
        recognition={},
        differentiation={},
        generation={},
        usage=usage,
        warnings=[],
    )
