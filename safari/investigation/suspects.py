"""What a separate call says of each suspect. suspect_check.py makes that call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from safari.answers.faults import Fault
from safari.results import Count, Share


@dataclass(frozen=True)
class Chance:
    step: Count
    probability: Share  # that this step is the decisive one
    could_have_known: bool = True  # from what the agent had seen, or should have looked up
    was_repaired: bool = False
    reached_the_end: bool = True  # the bad outcome depends on it

    @property
    def objection(self) -> str:
        """Why it is not the decisive step. Empty if it may be."""
        if self.was_repaired:
            return "it was repaired"
        if not self.reached_the_end:
            return "the outcome does not depend on it"
        return "" if self.could_have_known else "the agent could not have known"


@dataclass(frozen=True)
class Comparison:
    """The check of the top steps."""

    steps: tuple[Chance, ...]
    reason: str

    def objection(self, step: int) -> str:
        return next((chance.objection for chance in self.steps if chance.step == step), "")

    def reranked(self, faults: Sequence[Fault]) -> list[Fault]:
        """A step with an objection goes below those with none. Each confidence becomes the mean of both."""
        chances = {chance.step: chance.probability for chance in self.steps}
        weighed = [replace(one, confidence=(one.confidence + chances.get(one.step, 0)) / 2) for one in faults]
        return sorted(weighed, key=lambda one: one.step not in chances or bool(self.objection(one.step)))
