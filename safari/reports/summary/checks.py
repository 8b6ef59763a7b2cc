"""A checked run in words."""

from safari.checks.result import CheckResult
from safari.llm.usage import Usage
from safari.reports.summary.model import GroupKey, Item, RunSummary, Tone
from safari.reports.wording import count, dotted, spending

UNDECIDED_TABLE = "Checks undecided"
_STATUSES: dict[str, tuple[str, Tone]] = {
    "violated": ("Violated", "bad"),
    "inconclusive": ("Undecided", "open"),
    "ok": ("Kept", "good"),
}


def summarise(result: CheckResult) -> RunSummary:
    broken = [
        Item(one.summary, str(rank), "bad", one.step, title=one.name, position=rank, quotes=one.evidence)
        for rank, one in enumerate(result.violations, 1)
    ]
    undecided = [Item(one.reason, "?", "open", one.step, title=one.name) for one in result.undecided]
    first_broken, first_undecided = _first_of_each(broken), _first_of_each(undecided)
    applied = result.checks - len(result.not_applied)
    kept = applied - len(first_broken | first_undecided)
    headline = dotted(
        *(f"{item.title} (step {item.step})" for item in first_broken.values()),
        *(f"undecided: {item.title}" for item in first_undecided.values()),
    )
    tally = dotted(
        f"{count(kept, 'check')} kept", result.not_applied and f"{len(result.not_applied)} not applied"
    )
    usage = result.usage or Usage()
    return RunSummary(
        *_STATUSES[result.status],
        headline=headline or tally,
        weight=len(first_broken) / result.checks,
        sections={"Violations": broken, "Undecided": undecided},
        facts={
            "Checks": dotted(
                first_broken and f"{len(first_broken)} broken",
                first_undecided and f"{len(first_undecided)} undecided",
                f"{kept} kept",
            ),
            "Not applied, as their tool is not called": dotted(*result.not_applied),
            "Spent": spending(usage),
        },
        group_keys=[
            *(GroupKey("Checks broken", name, "bad", item) for name, item in first_broken.items()),
            *(GroupKey(UNDECIDED_TABLE, name, "open", item) for name, item in first_undecided.items()),
        ],
        usage=usage,
    )


def _first_of_each(items: list[Item]) -> dict[str, Item]:
    first: dict[str, Item] = {}
    for item in items:
        first.setdefault(item.title, item)
    return first
