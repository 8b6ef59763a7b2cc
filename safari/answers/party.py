"""Whose fault something is."""

from enum import StrEnum


class Party(StrEnum):
    AGENT = "agent"  # the model's own choices, and the prompt that guides them
    ENVIRONMENT = "environment"  # its tools, its machine and the services that it calls
    PROVIDER = "provider"  # the server that runs the model
    GRADER = "grader"  # what judged the outcome
    TASK = "task"  # a request that is wrong, or that cannot be met
