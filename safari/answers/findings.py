"""What code alone can show to be wrong."""

from dataclasses import dataclass

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.party import Party
from safari.results import Count


@dataclass(frozen=True)
class Finding:
    """Something that the log itself shows to be wrong, whatever the run's outcome."""

    kind: str  # One of those in docs/findings.md.
    step: Count
    summary: str
    fix: str
    evidence: tuple[Evidence, ...]
    party: Party | None = None  # null where the log does not show whose fault it is
    grader_evidence: tuple[GraderEvidence, ...] = ()
