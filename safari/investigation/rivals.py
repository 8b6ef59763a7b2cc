"""The chances that a separate call gives to the top steps. weighing.py makes that call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from safari.answers.faults import Fault
from safari.results import Count, Share


@dataclass(frozen=True)
class Chance:
    step: Count
    probability: Share  # that this step is the decisive one


@dataclass(frozen=True)
class Comparison:
    """How a separate call weighed the top steps."""

    steps: tuple[Chance, ...]
    reason: str

    def reranked(self, faults: Sequence[Fault]) -> list[Fault]:
        """Each confidence becomes the mean of the investigator's and this one. A tie keeps the order."""
        chances = {chance.step: chance.probability for chance in self.steps}
        weighed = [replace(one, confidence=(one.confidence + chances.get(one.step, 0)) / 2) for one in faults]
        return sorted(weighed, key=lambda fault: -fault.confidence)
