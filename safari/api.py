"""The names that `safari` offers. Each engine takes a run, its messages, or a file that holds one."""

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.faults import Category, Fault, Rule, RuledOut
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.bench.curves.result import CurvesBenchmark, CurveScore
from safari.bench.shots.result import ShotsBenchmark, ShotsCell, ShotsEffect, ShotsTest
from safari.checks.check import Check
from safari.checks.proposal import Pin, Proposal
from safari.checks.result import CheckResult, Undecided, Violation
from safari.commands.bench.curves import bench_curves
from safari.commands.bench.shots import bench_shots
from safari.commands.causes import causes_of as causes
from safari.commands.check import UnusedCheckWarning, assert_checks
from safari.commands.check import check_one as check
from safari.commands.compare import comparison_of as compare
from safari.commands.fix import fix_agent as fix
from safari.commands.investigate import investigate_one as investigate
from safari.commands.judge import judge_one as judge
from safari.commands.learn.credit import credit_runs as credit
from safari.commands.learn.critiques import critique_steps as critiques
from safari.commands.learn.synthesize import synthesize_requests as synthesize
from safari.commands.learn.train import train_adapter as train
from safari.commands.pin import pin_one as pin
from safari.commands.record import record_one as record
from safari.commands.replay import replay_one as replay
from safari.commands.score import score_one as score
from safari.errors import InputError, ProviderError, SafariError, UsageError
from safari.fixing.result import Fix, FixEstimate, TriedEdit
from safari.investigation.causes import Cause
from safari.investigation.comparison import Divergence
from safari.investigation.evaluator import ScoredClaim
from safari.investigation.result import Coverage, Investigation
from safari.judging.rubric import Question, Rubric
from safari.judging.verdicts import Answer, CostEstimate, Judgement
from safari.learning.credit.result import Credits, RunCredit, TaskGroup, TurnCredit
from safari.learning.critiques.result import CritiqueEntry, Critiques, CritiquesEstimate, RepairTries
from safari.learning.labels import Label
from safari.learning.synthesis.engine import Synthesis
from safari.learning.training.options import TrainingSettings
from safari.learning.training.result import LeftOutRow, TokenZones, Training
from safari.llm.usage import Usage
from safari.readers import load
from safari.readers.newest_log import newest_log
from safari.replaying.result import (
    AdviceEffect,
    Discarded,
    Drift,
    IgnoredDifference,
    Recording,
    Replay,
    ReplayEstimate,
    Trial,
)
from safari.scoring.result import Alarm, CriticalTurn, Episode, RequestRisk, RiskResult, StepRisk
from safari.scoring.tracer import Parameters
from safari.suites.result import SuiteRecording, SuiteRun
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
    "Fix",
    "FixEstimate",
    "GraderEvidence",
    "IgnoredDifference",
    "InputError",
    "Investigation",
    "Judgement",
    "Label",
    "LeftOutRow",
    "Memory",
    "Parameters",
    "Party",
    "PassRate",
    "Pin",
    "Proposal",
    "ProviderError",
    "Question",
    "Recording",
    "RepairTries",
    "Replay",
    "ReplayEstimate",
    "RequestRisk",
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
    "SuiteRecording",
    "SuiteRun",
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
    "TriedEdit",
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
    "fix",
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
