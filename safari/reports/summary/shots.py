"""The words for what `bench shots` finds, in the terminal and on the plot."""

from safari.bench.shots.result import Change, Hypothesis, OrderEffect, ShotsBenchmark

_HYPOTHESES: dict[Hypothesis, str] = {
    "none": "No clear evidence that the examples change the behaviour.",
    "total": "The number of examples matters. No clear evidence that their kind does.",
    "second_only": "The second kind matters. No clear evidence that the first does.",
    "both": "The first kind matters, and not in the same way as the second.",
}
ORDER_EFFECTS: dict[OrderEffect, str] = {
    "none": "No clear evidence that their order matters.",
    "recency": "Later examples weigh more.",
    "primacy": "Earlier examples weigh more.",
    "other": "Their order matters.",
}
CHANGES: dict[Change, str] = {
    "few_second": "Add {} of the second kind",
    "second": "Add {} of the second kind",
    "first_alone": "Add {} of the first, with no second",
    "offset": "Add {} of the first, beside the second",
    "order": "Move the second kind from start to end",
}


def finding(result: ShotsBenchmark) -> str:
    if not result.hypothesis:
        return f"Inconclusive: {result.reason}"
    if (yes := sum(cell.yes for cell in result.cells)) in (0, result.answers) and result.answers:
        return (
            f"{'Every' if yes else 'No'} reply shows the behaviour, so no effect of the examples can be seen."
        )
    if result.weak and result.hypothesis == "none":
        return "The examples may matter a little, but that is not shown; none fits best."
    if result.weak:
        return f"The examples matter, but it is not clear which kind does; {result.hypothesis} fits best."
    return f"{result.hypothesis}: {_HYPOTHESES[result.hypothesis]}"
