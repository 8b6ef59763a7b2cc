"""A result in words, which the terminal and every kind of report draw.

Each engine has a module here, named as its package, with a function `summarise`. A new command's results
reach JUnit, Markdown and HTML through one more such module.
"""

from importlib import import_module

from safari.reports.summary.model import RunSummary
from safari.results import Result


def summarise(result: Result) -> RunSummary:
    engine = type(result).__module__.split(".")[1]  # found by name, so that no other engine is imported
    summary: RunSummary = import_module(f"{__name__}.{engine}").summarise(result)
    return summary
