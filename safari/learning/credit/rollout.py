"""What is kept of a run until all the runs of its task are read."""

import pickle
import zlib
from dataclasses import dataclass
from typing import Any, ClassVar

from safari.learning.labels import Blame, agent_turns
from safari.trajectory import Labels, Run


@dataclass(frozen=True, kw_only=True)
class Rollout:
    reward: float | None
    turns: list[tuple[int, int]]  # the first and last step of each
    blame: Blame
    model: str | None
    packed: bytes  # the run, where its text will be needed
    status: ClassVar[str] = "ok"

    @classmethod
    def of(cls, run: Run, labels: Labels, blame: Blame, *, keeps_text: bool) -> "Rollout":
        reward = labels.reward
        if reward is None and labels.passed is not None:
            reward = float(labels.passed)
        return cls(
            reward=reward,
            turns=[(turn[0].index, turn[-1].index) for turn in agent_turns(run)],
            blame=blame,
            model=labels.agent_model or run.model,
            packed=zlib.compress(pickle.dumps(run), 1) if keeps_text else b"",
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.blame.warnings

    def to_json(self) -> dict[str, Any]:
        return {}

    def run(self) -> Run:
        found: Run = pickle.loads(zlib.decompress(self.packed))
        return found

    def turn_at(self, step: int) -> int | None:
        """The index of the turn that holds a step."""
        return next((index for index, (first, last) in enumerate(self.turns) if first <= step <= last), None)
