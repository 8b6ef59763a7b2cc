"""`safari check`, `safari.check` and `safari.assert_checks`."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from safari.commands.declaring import Flag, PathLike, with_keywords
from safari.commands.options import PATHS, BatchOptions, ModelOptions, Runs

if TYPE_CHECKING:
    from safari.batch.stream import Batch
    from safari.checks.coverage import CheckCoverage
    from safari.checks.result import CheckResult


class UnusedCheckWarning(UserWarning):
    """No run that `assert_checks` was given could have broken a check."""


@dataclass(frozen=True, kw_only=True)
class CheckOptions(ModelOptions, BatchOptions):
    run: Annotated[Runs, PATHS] = field(kw_only=False)
    checks: Annotated[PathLike, Flag("The checks, as `pin` writes them.", "FILE")] = field(
        default="checks.toml", kw_only=False
    )


def check(options: CheckOptions) -> "tuple[Batch[CheckResult], CheckCoverage]":
    """The batch, and what it adds up to once it has been read."""
    from safari.checks.coverage import CheckCoverage
    from safari.checks.engine import check_run, client_of, model_for
    from safari.checks.file import load_checks

    checks = load_checks(Path(options.checks))
    model = model_for(checks, options.model_settings)
    work = partial(check_run, checks=checks, model=model, mask=options.masking)
    batch = options.batch(options.run, work, gate=_is_violated, client=client_of(model))
    coverage = CheckCoverage(checks)
    batch.review = coverage.settling
    return batch, coverage


@with_keywords(CheckOptions)
def check_one(options: CheckOptions) -> "CheckResult":
    """Hold one run against a file of checks. Only a question needs `model`."""
    batch, coverage = check(options)
    result = batch.only_result()
    coverage.add(result)
    return coverage.settled(result)


def assert_checks(
    runs: Runs, checks: PathLike = CheckOptions.checks, *, redact: bool = True, **keywords: Any
) -> None:
    """Raise AssertionError if a run breaks a check, or leaves one undecided.

    `runs` is a run, its messages, a file or a folder, or a list of those. The keywords are those of `check`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    from safari.checks.assertion import failure_message

    options = CheckOptions(runs, checks, redact=redact, **keywords)
    batch, coverage = check(options)
    if message := failure_message(batch.outcomes(), coverage.checks, fspath(options.checks), options.masking):
        raise AssertionError(message)
    for warning in coverage.warnings():
        warnings.warn(warning, UnusedCheckWarning, stacklevel=2)


def _is_violated(result: "CheckResult") -> bool:
    return bool(result.violations)
