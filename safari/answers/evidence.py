"""A passage of the log, or of the grader's output, that backs what safari says."""

from dataclasses import dataclass

from safari.results import Count


@dataclass(frozen=True)
class Evidence:
    """A passage of a step's masked text: `text[start:end] == quote`."""

    step: Count
    quote: str
    start: Count  # in Unicode code points
    end: Count


@dataclass(frozen=True)
class GraderEvidence:
    """A passage of the grader's masked output, which is no step: `output[start:end] == quote`."""

    quote: str
    start: Count
    end: Count
    step: None = None
