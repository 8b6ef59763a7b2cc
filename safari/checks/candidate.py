"""A check that `pin` may propose, and how much it is preferred."""

from dataclasses import dataclass
from enum import IntEnum

from safari.checks.check import Check


class Rank(IntEnum):
    """The order of preference: those that rest least on chance first, then the simplest."""

    FINDING = 0
    SKIPPED_LOOKUP = 1  # must_follow a tool that gives passing calls their values
    STATED_LIMIT = 2  # a number or a value that the instructions name
    SOURCE = 3
    RELATION = 4  # between an argument and a result
    STATED_LOOSELY = 5  # a number in a sentence about the tool, which may be about another of its values
    FLAG = 6
    ORDER = 7
    UNSTATED_ARGUMENT = 8
    UNSTATED_RESULT = 9
    UNUSED_TOOL = 10


@dataclass(frozen=True)
class Candidate:
    check: Check
    rank: Rank
    rule: str = ""  # the sentence of the instructions that it rests on
