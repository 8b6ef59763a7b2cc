"""The words for what `bench shots` finds, in the terminal and on the plot."""

from safari.bench.shots.result import Change, Hypothesis, OrderEffect

HYPOTHESES: dict[Hypothesis, str] = {
    "none": "No evidence that the examples change the behaviour.",
    "total": "The number of examples matters. No evidence that their kind does.",
    "second_only": "The second kind matters. No evidence that the first does.",
    "both": "The first kind matters, and not in the same way as the second.",
}
ORDER_EFFECTS: dict[OrderEffect, str] = {
    "none": "No evidence that their order matters.",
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
