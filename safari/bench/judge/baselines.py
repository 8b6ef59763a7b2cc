"""What the questions must beat: one rating from the same model, and plain word overlap."""

from itertools import pairwise
from typing import Any

from safari.judging.asking import reply_room
from safari.judging.local import prompt_that_fits
from safari.judging.rubric import Rubric
from safari.judging.subject import whole_text
from safari.llm.client import Client
from safari.llm.local.models import LocalModel
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, UserTurn
from safari.llm.structured import Unusable, ask_and_correct
from safari.llm.usage import Usage
from safari.resources import prompt
from safari.text.words import words
from safari.toolbox.view import RunView
from safari.trajectory import Run


def bigram_overlap(run: Run) -> float:
    """The share of the output's word pairs that stand in the input or the context."""
    *sources, output = (list(pairwise(words(step.text))) for step in run.steps)
    known = {bigram for source in sources for bigram in source}
    return sum(bigram in known for bigram in output) / len(output) if output else 0.0


def _rating(record: dict[str, Any]) -> float | Unusable:
    rating = record.get("rating")
    if isinstance(rating, int | float) and not isinstance(rating, bool) and 1 <= rating <= 5:
        return (rating - 1) / 4
    return Unusable('The reply\'s "rating" was not a number from 1 to 5.')


def single_rating(
    view: RunView, rubric: Rubric, dimension: str | None, model: Client | LocalModel, usage: Usage
) -> float | None:
    """A rating from 1 to 5, scaled to run from 0 to 1. The model gets the same criteria, all at once."""
    quality = dimension or "overall quality"
    if isinstance(model, LocalModel):
        network, _ = model.network()
        text = network.reads_prompts and prompt_that_fits(
            view, network, "bench/local_rating", quality=quality
        )
        chances = network.chances(text, "12345") if text else None
        return sum(rank * chance for rank, chance in enumerate(chances)) / 4 if chances else None
    criteria = [one.question for one in rubric.questions if dimension in (None, one.dimension)]
    asked = UserTurn(prompt("bench/rating", text=whole_text(view), quality=quality, criteria=criteria))
    request = Request(prompt("bench/rating_system", task=rubric.task), (asked,), (), reply_room(model))
    try:
        rating = ask_and_correct(model, request, usage, _rating)
    except (BudgetSpent, ContextOverflow):
        return None
    return None if isinstance(rating, Unusable) else rating
