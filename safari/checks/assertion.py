"""A batch's outcomes as the message of a failed test."""

from collections.abc import Iterable, Iterator, Sequence

from safari.checks.check import Check
from safari.checks.result import CheckResult
from safari.masking import Mask
from safari.results import Outcome
from safari.text.excerpts import one_line

_MOST_RUNS_SHOWN, _MOST_SHOWN_OF_A_RUN = 10, 5


def failure_message(
    outcomes: Iterable[Outcome[CheckResult]], checks: Sequence[Check], file: str, mask: Mask
) -> str | None:
    """None if every run passes. A run that cannot be read is raised."""
    places = {check.name: check.place for check in checks}
    lines: list[str] = []
    failed = total = 0
    for outcome in outcomes:
        total += 1
        if outcome.failure:
            raise outcome.failure.as_error()
        if outcome.result and not outcome.result.passed:
            failed += 1
            if failed <= _MOST_RUNS_SHOWN:
                lines += ["", mask(outcome.run.name), *_problems(outcome.result, places)]
    if not failed:
        return None
    if failed > _MOST_RUNS_SHOWN:
        lines += ["", f"and {failed - _MOST_RUNS_SHOWN:,} more"]
    who = "the run" if total == 1 else f"{failed:,} of {total:,} runs"
    verb = "does" if failed == 1 else "do"
    return "\n".join([f"{who} {verb} not pass {file}", *map(_printable, lines)])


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
