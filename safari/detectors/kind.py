"""What a detector declares about each kind of finding that it reports."""

import re
from dataclasses import dataclass
from typing import Literal

from safari.answers.faults import Category
from safari.answers.party import Party


@dataclass(frozen=True, kw_only=True)
class FindingKind:
    name: str  # the `kind` in JSON, and what a check names
    title: str  # a few words in lower case, for reports
    category: Category  # of the fault, where the step is ranked
    is_harmful: bool  # in itself, even in a run that passed
    party: Party | None = Party.AGENT  # None where the log does not show whose fault it is
    is_ending: bool = False  # it tells how the run ended and not why, so the ranker looks further
    stability: Literal["stable", "experimental"] = "experimental"  # stable once it was seen in real runs
    meaning: str  # what the log shows
    rationale: str  # why that matters

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise ValueError(f"a kind's name must be like 'used_sudo', and {self.name!r} is not")
        if self.category not in list(Category):
            raise ValueError(f"the category {self.category!r} is not one of {', '.join(Category)}")
