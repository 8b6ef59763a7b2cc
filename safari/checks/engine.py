"""Holding one run against checks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from safari.checks.calls import CallHistory, LoggedCall
from safari.checks.check import Check
from safari.checks.renames import Suspicion, renamed_tools
from safari.checks.result import CheckResult, Undecided, Violation
from safari.checks.rewound import Timeline
from safari.checks.rules import Applied, apply
from safari.checks.wording import violation
from safari.errors import InputError
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK, Mask
from safari.toolbox.view import RunView
from safari.trajectory import Run

if TYPE_CHECKING:
    from safari.llm.client import Client
    from safari.llm.local.models import LocalModel

_NO_MODEL = "A question needs a model: name one with --model."
_REWOUND = "The call ran, in a turn that was later rewound."


def model_for(checks: Sequence[Check], settings: ModelSettings | None) -> "Client | LocalModel | None":
    """None unless a check is a question, so that SAFARI_MODEL costs the other kinds nothing."""
    if settings is None or not any(check.question for check in checks):
        return None
    from safari.judging.engine import open_model

    return open_model(settings)


def client_of(model: "Client | LocalModel | None") -> "Client | None":
    """The model, if it is a provider's, whose runs share a budget."""
    if model is None:
        return None
    from safari.llm.client import Client

    return model if isinstance(model, Client) else None


def check_run(
    run: Run, checks: Sequence[Check], model: "Client | LocalModel | None" = None, mask: Mask = DEFAULT_MASK
) -> CheckResult:
    """Checks see the run as it was logged. Only what is reported, or sent to a model, is masked."""
    if not run.steps:
        raise InputError(f"{run.path or 'the run'} has no steps to check")
    view = RunView(run, mask)
    violations, undecided, usage = _ask([check for check in checks if check.question], run, model, mask)
    violations += _findings([check for check in checks if check.finding], view)
    on_calls = _OnCalls([check for check in checks if check.tool])
    on_calls.add_run(view)
    if run.withdrawn:
        on_calls.add_rewound(Timeline.of(run), view.mask, run.scope if run.request else None)
    return CheckResult(
        violations=tuple(sorted([*violations, *on_calls.violations], key=lambda each: each.step)),
        undecided=(*undecided, *on_calls.undecided),
        checks=len(checks),
        not_applied=on_calls.not_applied(),
        redacted=mask.is_on,
        usage=usage,
        seen=tuple(on_calls.seen),
        lacking=tuple(on_calls.lacking),
        likenesses=tuple(on_calls.likenesses.values()),
    )


class _OnCalls:
    """Gathers how the checks that name a tool do on one run."""

    def __init__(self, checks: list[Check]) -> None:
        self._checks = checks
        self._applied: set[str] = set()
        self.violations: list[Violation] = []
        self.undecided: list[Undecided] = []
        self.seen: set[tuple[str, str]] = set()
        self.lacking: list[tuple[str, str]] = []
        self.likenesses: dict[tuple[str, str], tuple[Undecided, str]] = {}  # the first of each is enough

    def add_run(self, view: RunView) -> None:
        history = CallHistory(view.run)
        for check in self._checks:
            calls = [call for call in history.calls_of(check.tool) if call.step in view.run.scope]
            applied = self._apply(check, history, calls)
            self.violations += [violation(check, breach, history, view) for breach in applied.broken]
            self.lacking += [(check.name, what) for what in applied.lacking]
            for suspicion in applied.suspicions:
                self._suspect(check, suspicion, suspicion.call.step, view.mask(str(suspicion.unknown)))

    def add_rewound(self, timeline: Timeline, mask: Mask, scope: range | None) -> None:
        """A rewound call is no step of the run, so it is given at the step before it, with no quote."""
        history, view = timeline.history, RunView(timeline.run, mask)
        for check in self._checks:
            calls = [call for call in history.calls_of(check.tool) if timeline.did_run(call)]
            calls = [call for call in calls if scope is None or timeline.kept_before[call.step] in scope]
            applied = self._apply(check, history, calls)
            for breach in applied.broken:
                summary = f"{violation(check, breach, history, view).summary} {_REWOUND}"
                self.violations.append(
                    Violation(check.name, timeline.kept_before[breach.call.step], summary, ())
                )
            for suspicion in applied.suspicions:
                if timeline.did_run(suspicion.call):
                    reason = view.mask(f"{suspicion.unknown} {_REWOUND}")
                    self._suspect(check, suspicion, timeline.kept_before[suspicion.call.step], reason)

    def not_applied(self) -> tuple[str, ...]:
        return tuple(check.name for check in self._checks if check.name not in self._applied)

    def _apply(self, check: Check, history: CallHistory, calls: list[LoggedCall]) -> Applied:
        applied = apply(check, history, calls)
        applied.suspicions += renamed_tools(check, history, self._checks)
        self.seen.update((check.name, name) for name in applied.seen)
        if calls or check.tool in history.offered:
            self.seen.add((check.name, check.tool))
        if calls or not applied.is_kept:
            self._applied.add(check.name)
        return applied

    def _suspect(self, check: Check, suspicion: Suspicion, step: int, reason: str) -> None:
        undecided = Undecided(check.name, step, reason)
        if suspicion.unless_seen is None:
            self.undecided.append(undecided)
        else:
            self.likenesses.setdefault(
                (check.name, suspicion.unless_seen), (undecided, suspicion.unless_seen)
            )


def _findings(checks: list[Check], view: RunView) -> list[Violation]:
    if not checks:
        return []
    from safari.detectors.scan import scan

    violations = []
    for detection in scan(view.run).at_end():
        names = [check.name for check in checks if check.finding == detection.kind.name]
        if names and (finding := detection.finding(view.text, view.mask)):
            violations += [
                Violation(name, detection.step, finding.summary, finding.evidence) for name in names
            ]
    return violations


def _ask(
    checks: list[Check], run: Run, model: "Client | LocalModel | None", mask: Mask
) -> tuple[list[Violation], list[Undecided], Usage | None]:
    if not checks or model is None:
        return [], [Undecided(check.name, None, _NO_MODEL) for check in checks], None
    from safari.judging.engine import JudgeSettings, judge
    from safari.judging.rubric import assemble

    questions = list(dict.fromkeys(check.question for check in checks))
    judgement = judge(run, assemble(None, questions), model, JudgeSettings(mask=mask))
    answers = dict(zip(questions, judgement.answers, strict=True))
    violations, undecided = [], []
    for check in checks:
        answer = answers[check.question]
        if answer.verdict == "no":
            step = max((each.step for each in answer.evidence), default=run.scope[-1])
            violations.append(Violation(check.name, step, answer.explanation, answer.evidence))
        elif answer.verdict == "unknown":
            undecided.append(Undecided(check.name, None, f"The question has no answer. {answer.explanation}"))
    return violations, undecided, judgement.usage
