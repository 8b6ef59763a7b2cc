"""A result in words, which the terminal and every kind of report draw."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from safari.reports.summary.model import RunSummary
from safari.results import Result

# By the name of the result's class. Only the one that is needed is imported, as each brings in its engine.
_SUMMARISERS = {
    "Investigation": "safari.reports.summary.investigation:summarise",
    "RiskResult": "safari.reports.summary.scoring:summarise",
    "Judgement": "safari.reports.summary.judging:summarise",
    "CheckResult": "safari.reports.summary.checks:summarise",
}


def summarise(result: Result) -> RunSummary:
    summariser: Callable[[Any], RunSummary] = resolve_name(_SUMMARISERS[type(result).__name__])
    return summariser(result)
