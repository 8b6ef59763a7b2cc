"""The tasks and conditions, apart from the engine so that the command's help loads quickly."""

from enum import StrEnum


class Task(StrEnum):
    RECOGNITION = "recognition"
    DIFFERENTIATION = "differentiation"
    GENERATION = "generation"


class Condition(StrEnum):
    CLEAN = "clean"
    NOISE = "noise"
    SCALING = "scaling"
    GAPS = "gaps"
    BLIND = "blind"  # the series is withheld, to show what the descriptions alone give away


USUAL_CONDITIONS = (Condition.CLEAN, Condition.NOISE, Condition.SCALING, Condition.GAPS)
