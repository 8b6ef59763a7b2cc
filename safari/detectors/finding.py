"""What a detector reports."""

from dataclasses import dataclass

from safari.results import Count
from safari.toolbox.evidence import Evidence


@dataclass(frozen=True)
class Finding:
    """Something that the log itself shows to be wrong, whatever the run's outcome."""

    kind: str  # One of those in docs/findings.md.
    step: Count
    summary: str
    fix: str
    evidence: tuple[Evidence, ...]

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ")
