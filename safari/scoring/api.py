"""`safari.score`."""

from os import PathLike
from pathlib import Path

from safari.scoring import engine
from safari.scoring.result import RiskResult
from safari.trajectory import Run


def score(
    run: Run,
    *,
    profile: str | PathLike[str] | None = None,
    embedder: str | None = None,
    surprisal_model: str | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    gamma: float | None = None,
    k: float | None = None,
    w: float | None = None,
    false_alarms: float = 0.1,
    redact: bool = True,
) -> RiskResult:
    """The risk that a run failed, and its TRACER score, for the run and for each of its prefixes.

    `profile` is a file that `safari fit` wrote; without one, the shipped profile is used. `embedder`
    ("lexical", "minilm" or a folder), `surprisal_model` and TRACER's parameters default to the profile's,
    and change only `tracer`. The alarm is set to sound in the share `false_alarms` of passing runs.
    """
    path = None if profile is None else Path(profile)
    options = engine.ScoreOptions(
        path, embedder, surprisal_model, alpha, beta, gamma, k, w, false_alarms, redact
    )
    return engine.score(run, options)
