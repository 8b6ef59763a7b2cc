"""`safari.check`, `safari.assert_checks` and `safari.pin`: the commands' options as keywords."""

import warnings
from collections.abc import Iterator, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from safari.checks import pinning
from safari.checks.engine import check_run, model_for
from safari.checks.file import load_checks
from safari.checks.passing import PassingRuns
from safari.checks.proposal import Pin
from safari.checks.result import CheckResult, Unused
from safari.errors import UsageError
from safari.llm.settings import ModelSettings
from safari.masking import Mask
from safari.readers import ReadOptions, read_paths
from safari.readers.single import only_run
from safari.results import RunInfo
from safari.text.excerpts import one_line
from safari.trajectory import LabelledRun, Run

_MOST_RUNS_SHOWN, _MOST_SHOWN_OF_A_RUN = 10, 5


class UnusedCheckWarning(UserWarning):
    """No run that `assert_checks` was given could have broken a check."""


def check(
    run: Run,
    /,
    checks: str | PathLike[str] = "checks.toml",
    *,
    model: str | None = None,
    redact: bool = True,
    **model_options: Any,
) -> CheckResult:
    """Hold one run against a file of checks. Only a question needs `model`.

    `model_options` are base_url, context_window, timeout, max_tokens, max_cost, cache and cache_dir.
    """
    loaded = load_checks(Path(checks))
    return check_run(run, loaded, model_for(loaded, _settings(model, model_options)), Mask(is_on=redact))


def assert_checks(
    runs: Any,
    checks: str | PathLike[str] = "checks.toml",
    *,
    model: str | None = None,
    redact: bool = True,
    **model_options: Any,
) -> None:
    """Raise AssertionError if a run breaks a check, or if a check cannot be worked out.

    `runs` is a run, its messages, a file or a folder, or a list of those. The rest is as for `check`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    loaded = load_checks(Path(checks))
    opened, unused = model_for(loaded, _settings(model, model_options)), Unused(loaded)
    places = {each.name: each.place for each in loaded}
    lines: list[str] = []
    failed = total = 0
    for run in _runs(runs):
        total += 1
        unused.add(result := check_run(run, loaded, opened, Mask(is_on=redact)))
        failed += not result.passed
        if not result.passed and failed <= _MOST_RUNS_SHOWN:
            lines += ["", Mask(is_on=redact)(RunInfo.of(run).name), *_problems(result, places)]
    if failed:
        who = "the run does" if total == 1 else f"{failed:,} of {total:,} runs do{'es' * (failed == 1)}"
        rest = [f"\nand {failed - _MOST_RUNS_SHOWN:,} more"] if failed > _MOST_RUNS_SHOWN else []
        raise AssertionError("\n".join([f"{who} not pass {checks}", *map(_printable, lines), *rest]))
    for warning in unused.warnings():
        warnings.warn(warning, UnusedCheckWarning, stacklevel=2)


def pin(
    run: Run,
    /,
    *,
    step: int,
    passing: Any,
    output: str | PathLike[str] | None = None,
    name: str | None = None,
    choose: int = 1,
    jobs: int = 1,
    model: str | None = None,
    redact: bool = True,
    **model_options: Any,
) -> Pin:
    """Find a check that `run` breaks at `step` and the `passing` runs keep, and append it to `output`.

    `passing` is as `runs` for `assert_checks`. The result's `check` is None where there is none.
    """
    others = PassingRuns(list(_sources(passing)), RunInfo.of(run), jobs=jobs, mask=Mask(is_on=redact))
    options = pinning.PinOptions(None if output is None else Path(output), name, choose, Mask(is_on=redact))
    return pinning.pin(
        LabelledRun(run), step, others, options, pinning.client_for(_settings(model, model_options))
    )


def _settings(model: str | None, options: dict[str, Any]) -> ModelSettings | None:
    if folder := options.get("cache_dir"):
        options = options | {"cache_dir": Path(folder)}
    settings = ModelSettings(model or "", **options)  # an unknown keyword is a TypeError, model or not
    return settings if model else None


def _sources(given: Any) -> Iterator[str | Run]:
    given = list(given) if isinstance(given, Iterator) else given
    if isinstance(given, str | PathLike):
        yield str(fspath(given))
    elif isinstance(given, Sequence) and all(isinstance(one, Run | str | PathLike | list) for one in given):
        if not given:
            raise UsageError("the list of runs is empty")
        for one in given:
            yield from _sources(one)
    else:
        yield only_run(given)


def _runs(given: Any) -> Iterator[Run]:
    """A run that cannot be read is an error, even in a folder, as it is for the command."""
    for source in _sources(given):
        if isinstance(source, Run):
            yield source
        else:
            yield from (each.run for each in read_paths([source], ReadOptions(is_gated=True)))


def _problems(result: CheckResult, places: dict[str, str]) -> Iterator[str]:
    for one in result.violations[:_MOST_SHOWN_OF_A_RUN]:
        yield f'  step {one.step} breaks "{one.name}" ({places[one.name]})'
        yield f"    {one_line(one.summary, 500)}"
        yield from (f"    step {quote.step}: {one_line(quote.quote, 200)}" for quote in one.evidence)
    if (more := len(result.violations) - _MOST_SHOWN_OF_A_RUN) > 0:
        yield f"  and {more:,} more"
    for each in result.undecided[:_MOST_SHOWN_OF_A_RUN]:
        where = "" if each.step is None else f" at step {each.step}"
        yield f'  "{each.name}" ({places[each.name]}) is undecided{where}. {each.reason}'


def _printable(line: str) -> str:
    """A log's control characters must not reach the terminal through pytest."""
    return "".join(each if each.isprintable() else "\ufffd" for each in line)
