"""The words for what `bench shots` finds, in the terminal and on the plot."""

from safari.bench.shots.analysis import hypothesis_of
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
    """The sentence for the hypothesis of a conclusive result."""
    hypothesis, is_clear = hypothesis_of(result.tests)
    return (
        _HYPOTHESES[hypothesis] if is_clear else "The examples matter, but it is not clear which kind does."
    )
