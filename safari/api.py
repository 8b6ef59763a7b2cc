"""The names that `safari` offers. Each engine takes a run, or the path of a file that holds one."""

from collections.abc import Callable, Mapping
from functools import wraps
from os import PathLike
from typing import Any, Concatenate, ParamSpec, TypeVar

from safari.errors import InputError, ProviderError, SafariError, UsageError
from safari.investigation.api import investigate as _investigate
from safari.investigation.causes import Cause
from safari.investigation.comparison import Divergence, Parting
from safari.investigation.evaluator import ScoredClaim
from safari.investigation.result import Coverage, Investigation
from safari.judging.api import judge as _judge
from safari.judging.rubric import Question, Rubric
from safari.judging.verdicts import Answer, CostEstimate, Judgement
from safari.llm.usage import Usage
from safari.ranking.faults import Category, Fault, RuledOut
from safari.readers import load
from safari.readers.single import only_run
from safari.scoring.api import score as _score
from safari.scoring.result import Alarm, CriticalTurn, Episode, RiskResult, StepRisk
from safari.scoring.tracer import Parameters
from safari.toolbox.evidence import Evidence
from safari.toolbox.memory import Memory
from safari.trajectory import Run, Step, ToolCall, ToolResult

__all__ = [
    "Alarm", "Answer", "Category", "Cause", "CostEstimate", "Coverage", "CriticalTurn", "Divergence",
    "Episode", "Evidence", "Fault", "InputError", "Investigation", "Judgement", "Memory", "Parameters",
    "Parting", "ProviderError", "Question", "RiskResult", "Rubric", "RuledOut", "Run", "SafariError",
    "ScoredClaim", "Step", "StepRisk", "ToolCall", "ToolResult", "Usage", "UsageError", "investigate",
    "judge", "load", "score",
]  # fmt: skip

P = ParamSpec("P")
R = TypeVar("R")
Subject = Run | str | PathLike[str] | Mapping[str, str]  # a mapping is one of judge's pairs


def _taking_paths(
    engine: Callable[Concatenate[Any, P], R], *, pairs: bool = False
) -> Callable[Concatenate[Subject, P], R]:
    @wraps(engine)
    def call(run: Subject, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return engine(run if pairs and isinstance(run, Mapping) else only_run(run), *args, **kwargs)

    return call


investigate = _taking_paths(_investigate)
score = _taking_paths(_score)
judge = _taking_paths(_judge, pairs=True)
