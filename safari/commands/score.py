"""`safari score` and `safari.score`."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, Options, PathLike, as_path, with_keywords
from safari.commands.options import PATHS, BatchOptions, FindingOptions, LastOptions, Runs

if TYPE_CHECKING:
    from safari.batch.stream import Batch
    from safari.scoring.engine import ScoreSettings
    from safari.scoring.result import RiskResult

ProfileFile = Annotated[PathLike | None, Flag("A profile from safari fit. Default: the shipped one.", "FILE")]
FalseAlarms = Annotated[float, Flag("The share of passing runs that may raise the alarm.", "SHARE")]
Embedder = Annotated[
    str | None, Flag("lexical (the default), minilm, or a folder with an ONNX model.", "NAME")
]
SurprisalModel = Annotated[str | None, Flag("A small local language model, in place of logprobs.", "NAME")]


@dataclass(frozen=True, kw_only=True)
class TracerOptions(Options):
    """These default to the profile's, and change only `tracer`."""

    section = "TRACER"

    embedder: Embedder = None
    surprisal_model: SurprisalModel = None
    alpha: Annotated[float | None, Flag("The weight of repetition (1).", "X")] = None
    beta: Annotated[float | None, Flag("The weight of the agent gap (1).", "X")] = None
    gamma: Annotated[float | None, Flag("The weight of the user gap (1).", "X")] = None
    k: Annotated[float | None, Flag("The share of turns in its tail (0.1).", "X")] = None
    w: Annotated[float | None, Flag("The weight of its worst turn (0.1).", "X")] = None
    raw_tracer: Annotated[bool, Flag("The paper's formula, with no scale from passing runs.")] = False


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(TracerOptions, FindingOptions, LastOptions, BatchOptions):
    run: Annotated[Runs | None, PATHS] = field(default=None, kw_only=False)
    profile: ProfileFile = None
    false_alarms: FalseAlarms = 0.1

    def settings(self) -> "ScoreSettings":
        """Checked and loaded, so that a wrong option is one error, before any log is read."""
        from safari.scoring.engine import ScoreSettings

        settings = ScoreSettings(
            profile=as_path(self.profile),
            embedder=self.embedder,
            surprisal_model=self.surprisal_model,
            alpha=self.alpha,
            beta=self.beta,
            gamma=self.gamma,
            k=self.k,
            w=self.w,
            raw_tracer=self.raw_tracer,
            false_alarms=self.false_alarms,
            mask=self.masking,
        )
        profile, _, _ = settings.resolve()
        return replace(settings, loaded=profile) if self.profile else settings


def score(options: ScoreOptions, fail_above: float | None = None) -> "Batch[RiskResult]":
    from safari.scoring import engine

    runs = options.given_or_last(options.run)
    gate = None if fail_above is None else lambda result: result.risk > fail_above
    return options.batch(runs, partial(engine.score, options=options.settings()), gate=gate)


@with_keywords(ScoreOptions)
def score_one(options: ScoreOptions) -> "RiskResult":
    """The risk that a run failed, and its TRACER score, for the run and for each of its prefixes."""
    return score(options).only_result()
