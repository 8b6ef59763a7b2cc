"""The names that `safari` offers. Each engine takes a run, its messages, or a file that holds one."""

from collections.abc import Callable
from functools import wraps
from os import PathLike
from typing import Any, Concatenate, ParamSpec, TypeVar

from safari.answers.evidence import Evidence
from safari.answers.faults import Category, Fault, Rule, RuledOut
from safari.answers.findings import Finding
from safari.bench.curves.api import bench_curves
from safari.bench.curves.result import CurvesBenchmark, CurveScore
from safari.bench.shots.api import bench_shots
from safari.bench.shots.result import ShotsBenchmark, ShotsCell, ShotsEffect, ShotsTest
from safari.checks.api import UnusedCheckWarning, assert_checks
from safari.checks.api import check as _check
from safari.checks.api import pin as _pin
from safari.checks.check import Check
from safari.checks.proposal import Pin, Proposal
from safari.checks.result import CheckResult, Undecided, Violation
from safari.commands.causes import causes_of as causes
from safari.commands.compare import comparison_of as compare
from safari.commands.investigate import investigate_one as investigate
from safari.commands.judge import judge_one as judge
from safari.commands.record import record_one as record
from safari.commands.replay import replay_one as replay
from safari.commands.score import score_one as score
from safari.errors import InputError, ProviderError, SafariError, UsageError
from safari.investigation.causes import Cause
from safari.investigation.comparison import Divergence
from safari.investigation.evaluator import ScoredClaim
from safari.investigation.result import Coverage, Investigation
from safari.judging.rubric import Question, Rubric
from safari.judging.verdicts import Answer, CostEstimate, Judgement
from safari.learning.credit.api import credit
from safari.learning.credit.result import Credits, RunCredit, TaskGroup, TurnCredit
from safari.learning.critiques.api import critiques
from safari.learning.critiques.result import CritiqueEntry, Critiques, CritiquesEstimate, RepairTries
from safari.learning.labels import Label
from safari.learning.synthesis.engine import Synthesis, synthesize
from safari.learning.training.engine import train
from safari.learning.training.options import TrainingSettings
from safari.learning.training.result import LeftOutRow, TokenZones, Training
from safari.llm.usage import Usage
from safari.readers import load
from safari.readers.newest_log import newest_log
from safari.readers.reading import Messages
from safari.readers.single import only_run
from safari.replaying.result import AdviceEffect, Discarded, Drift, Recording, Replay, ReplayEstimate, Trial
from safari.scoring.result import Alarm, CriticalTurn, Episode, RiskResult, StepRisk
from safari.scoring.tracer import Parameters
from safari.toolbox.memory import Memory
from safari.trajectory import Run, Step, TokenCount, ToolCall, ToolDefinition, ToolResult
from safari.triage.compare_result import BehaviourChange, TaskChange, VersionComparison
from safari.triage.paired import PassRate
from safari.triage.result import Behaviour, CauseExample, Causes, RunCount

__all__ = [
    "AdviceEffect",
    "Alarm",
    "Answer",
    "Behaviour",
    "BehaviourChange",
    "Category",
    "Cause",
    "CauseExample",
    "Causes",
    "Check",
    "CheckResult",
    "CostEstimate",
    "Coverage",
    "Credits",
    "CriticalTurn",
    "CritiqueEntry",
    "Critiques",
    "CritiquesEstimate",
    "CurveScore",
    "CurvesBenchmark",
    "Discarded",
    "Divergence",
    "Drift",
    "Episode",
    "Evidence",
    "Fault",
    "Finding",
    "InputError",
    "Investigation",
    "Judgement",
    "Label",
    "LeftOutRow",
    "Memory",
    "Parameters",
    "PassRate",
    "Pin",
    "Proposal",
    "ProviderError",
    "Question",
    "Recording",
    "RepairTries",
    "Replay",
    "ReplayEstimate",
    "RiskResult",
    "Rubric",
    "Rule",
    "RuledOut",
    "Run",
    "RunCount",
    "RunCredit",
    "SafariError",
    "ScoredClaim",
    "ShotsBenchmark",
    "ShotsCell",
    "ShotsEffect",
    "ShotsTest",
    "Step",
    "StepRisk",
    "Synthesis",
    "TaskChange",
    "TaskGroup",
    "TokenCount",
    "TokenZones",
    "ToolCall",
    "ToolDefinition",
    "ToolResult",
    "Training",
    "TrainingSettings",
    "Trial",
    "TurnCredit",
    "Undecided",
    "UnusedCheckWarning",
    "Usage",
    "UsageError",
    "VersionComparison",
    "Violation",
    "assert_checks",
    "bench_curves",
    "bench_shots",
    "causes",
    "check",
    "compare",
    "credit",
    "critiques",
    "investigate",
    "judge",
    "load",
    "newest_log",
    "pin",
    "record",
    "replay",
    "score",
    "synthesize",
    "train",
]

P = ParamSpec("P")
R = TypeVar("R")
Subject = Run | str | PathLike[str] | Messages


def _taking_any_subject(engine: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Subject, P], R]:
    @wraps(engine)
    def call(run: Subject, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return engine(only_run(run), *args, **kwargs)

    return call


check = _taking_any_subject(_check)
pin = _taking_any_subject(_pin)
