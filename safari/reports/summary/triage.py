"""Of the results in `safari.triage`, only that of `check` is for one run."""

from safari.reports.summary.checks import summarise

__all__ = ["summarise"]
