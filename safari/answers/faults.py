"""Faults and their evidence, as both engines report them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.results import Count, Share


class Category(StrEnum):
    UNCLEAR_REQUEST = "unclear_request"
    WRONG_PLAN = "wrong_plan"
    BROKE_INSTRUCTIONS = "broke_instructions"
    UNSUPPORTED_CLAIM = "unsupported_claim"
    MISREAD_TOOL_OUTPUT = "misread_tool_output"
    BAD_TOOL_CALL = "bad_tool_call"
    BAD_CODE = "bad_code"
    REASONING_ERROR = "reasoning_error"
    IGNORED_ERROR = "ignored_error"
    LOOP = "loop"
    GAVE_UP = "gave_up"
    TOOL_FAILURE = "tool_failure"
    OTHER = "other"


@dataclass(frozen=True)
class Rule:
    """The standing instruction that was broken, as a passage of the run's instructions or system prompt."""

    quote: str
    start: Count
    end: Count


@dataclass(frozen=True)
class Fault:
    step: Count
    source_id: str | None
    agent: str
    category: Category
    confidence: Share
    summary: str
    fix: str
    evidence: tuple[Evidence, ...]
    led_to: tuple[Count, ...] = ()  # later steps that inherit the fault
    tool: str | None = None  # the tool at fault or misused, if any
    last_step: Count | None = None  # set where the fault is a stretch of steps
    verified: bool = False  # its quotes were found and an evaluator accepted its claims
    basis: Literal["finding", "guess", "model"] = (
        "model"  # shown by code, a place to look, or a model's answer
    )
    rule: Rule | None = None
    party: Party | None = None
    showed_at: Count | None = None  # the step in which its harm first became visible
    grader_evidence: tuple[GraderEvidence, ...] = ()


@dataclass(frozen=True)
class RuledOut:
    step: Count
    reason: str


@dataclass(frozen=True)
class Ranking:
    """The offline ranker's answer."""

    suspects: tuple[Fault, ...]
    ruled_out: tuple[RuledOut, ...] = ()
    findings: tuple[Finding, ...] = ()
