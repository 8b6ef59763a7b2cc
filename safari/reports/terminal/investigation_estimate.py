"""What `investigate --dry-run` prints of one run."""

from rich.table import Table

from safari.investigation.result import Estimate
from safari.reports.terminal.console import plain
from safari.reports.terminal.layout import hanging
from safari.reports.wording import count, dollars

_SHOWN = {"whole": "handed over whole", "folded": "shown folded", "swept": "swept in pieces"}


def estimate_table(estimate: Estimate) -> Table:
    rows = {
        "Dry run": f"nothing was sent to {estimate.model}",
        "Window": f"{count(estimate.context_window, 'token')}; the run would be {_SHOWN[estimate.shown]}",
        "Sweep": _sweep(estimate),
        "Tokens": _tokens(estimate),
        "Cost": _cost(estimate),
    }
    return hanging((name, plain(text)) for name, text in rows.items() if text)


def _sweep(estimate: Estimate) -> str:
    if estimate.shown != "swept":
        return ""
    if not estimate.unswept_tokens:
        return f"{estimate.sweep_tokens:,} tokens"
    more = f"to show every turn, a budget must allow {estimate.unswept_tokens:,} more"
    return f"{estimate.sweep_tokens:,} tokens; {more}"


def _tokens(estimate: Estimate) -> str:
    least, most = estimate.min_tokens, estimate.max_tokens
    if most < least:
        return f"at least {least:,}, which the budget does not cover"
    return _range(f"{min(estimate.usual_tokens, most):,}", f"{least:,}", f"{most:,}")


def _cost(estimate: Estimate) -> str:
    least, usual, most = estimate.min_cost, estimate.usual_cost, estimate.max_cost
    if least is None or usual is None or most is None:
        return "unknown for this model"
    if estimate.max_tokens < estimate.min_tokens:
        return f"at least {dollars(least)}"
    return _range(dollars(min(usual, most)), dollars(least), dollars(most))


def _range(usual: str, least: str, most: str) -> str:
    return f"usually about {usual}; from {least}, to {most} if every turn is used"
