"""The mark by which a session is known again after its log has grown."""

import hashlib
from dataclasses import dataclass

from safari.results import Count
from safari.trajectory import Run


@dataclass(frozen=True)
class Settled:
    """The steps before the agent's last turn, which later turns leave as they are."""

    steps: Count
    sha256: str  # of their speakers and texts

    @classmethod
    def of(cls, run: Run) -> "Settled":
        last_turn = next((step.index for step in reversed(run.steps) if step.role == "assistant"), 0)
        return cls(last_turn, _digest(run, last_turn))

    def opens(self, run: Run) -> bool:
        return len(run.steps) >= self.steps and _digest(run, self.steps) == self.sha256


def _digest(run: Run, steps: int) -> str:
    digest = hashlib.sha256()
    for step in run.steps[:steps]:
        digest.update(ascii((step.agent, step.text)).encode())
    return digest.hexdigest()
