"""What is kept of each run of a batch. This work is done by the workers."""

import hashlib
import pickle
import zlib
from dataclasses import dataclass
from typing import Any, ClassVar

from safari.answers.party import Party
from safari.masking import Mask
from safari.trajectory import Labels, Run
from safari.triage.behaviours import Key, behaviours_of
from safari.triage.naming import is_ending


@dataclass(frozen=True)
class Observed:
    """What a worker sends back of a run."""

    keys: bytes  # each behaviour, with the step at which it first shows
    stated: frozenset[Key]  # those that go against a sentence of the instructions
    parties: dict[Key, Party | None]  # of its findings
    run: bytes
    labels: bytes
    reward: float | None
    fingerprint: str  # of its text, so that it is known again under another name
    wording: str  # of its task
    tokens: int | None
    model: str | None
    status: ClassVar[str] = "ok"
    warnings: ClassVar[tuple[str, ...]] = ()

    def to_json(self) -> dict[str, Any]:
        return {}


def observe(run: Run, labels: Labels, mask: Mask) -> Observed:
    masked = mask.run(run)
    digest = hashlib.sha256()
    for step in masked.steps:
        digest.update(step.text.encode(errors="replace"))
    wording = " ".join(masked.task.split())
    if len(wording) > 60:
        wording = f"{wording[:50]}… {hashlib.sha256(wording.encode(errors='replace')).hexdigest()[:8]}"
    token_counts = [step.tokens.input + step.tokens.output for step in run.steps if step.tokens]
    sightings = behaviours_of(run, mask, labels)
    if _was_stopped(run):
        sightings = {key: each for key, each in sightings.items() if not is_ending(key)}
    against_a_rule = (key for key, each in sightings.items() if each.trait and each.trait.rule)
    return Observed(
        keys=pickle.dumps({key: each.step for key, each in sightings.items()}),
        stated=frozenset(key for key in against_a_rule if key[0] in ("state", "argument")),
        parties={key: each.party for key, each in sightings.items() if key[0] == "finding"},
        run=packed(run),
        labels=packed(labels),
        reward=labels.reward,
        fingerprint=digest.hexdigest()[:16],
        wording=wording,
        tokens=sum(token_counts) if token_counts else None,
        model=run.model,
    )


def packed(value: Run | Labels) -> bytes:
    return zlib.compress(pickle.dumps(value), 1)


def _was_stopped(run: Run) -> bool:
    """Whether the user cut into a request's work, so that how it ends is not the agent's doing."""
    if run.request is None or run.scope.stop == len(run.steps):
        return False
    last = run.steps[run.request.end]
    return bool(last.tool_calls or last.results)
