"""From a fault to the simplest check that the failing run breaks at its step and the passing runs keep."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from safari.checks.calls import CallHistory
from safari.checks.candidates import CallContrast, Candidate, Rank, never_called
from safari.checks.check import Check
from safari.checks.engine import check_run
from safari.checks.expressions import parse
from safari.checks.fields import Situation, mask_for, situations
from safari.checks.file import append_check, existing_checks
from safari.checks.passing import ReferenceRuns
from safari.checks.policy import Policy
from safari.checks.proposal import Pin, Proposal
from safari.checks.result import Violation
from safari.checks.trials import NEAR_MISS, OnPassing, try_on_passing
from safari.detectors.scan import findings_of
from safari.errors import InputError, UsageError
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK, Mask
from safari.text.excerpts import one_line
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun

if TYPE_CHECKING:
    from safari.llm.client import Client

_SAMPLE = 100  # passing calls of a tool that suggest candidates; all of them then test these
_MOST_PROPOSALS = 4
_MODEL_ROUNDS = 2
_FEW_RUNS = 3
_EVERY_CALL = "`true`"


@dataclass(frozen=True, kw_only=True)
class PinSettings:
    output: Path | None = None
    name: str | None = None
    choose: int = 1
    mask: Mask = DEFAULT_MASK


def client_for(settings: ModelSettings | None) -> "Client | None":
    if settings is None:
        return None
    from safari.judging.engine import open_writer

    return open_writer(settings, "proposing a check")


def pin(
    failing: LabelledRun,
    step: int,
    passing: ReferenceRuns,
    settings: PinSettings,
    client: "Client | None" = None,
) -> Pin:
    view = RunView(failing.run, settings.mask)
    if not view.has(step):
        raise UsageError(view.no_such_step(step))
    if settings.output:
        existing_checks(settings.output)  # a file that cannot be added to is an error before any work
    search = _Search(view, step, failing.labels.task_key, passing, client)
    result = search.offline()
    if client and not result.proposals:
        result = search.with_model(client, result)
    result = replace(result, warnings=tuple(passing.warnings))
    return _saved(result, settings) if result.proposals else result


def _saved(result: Pin, settings: PinSettings) -> Pin:
    proposals = list(result.proposals)
    if not 1 <= settings.choose <= len(proposals):
        raise UsageError(
            f"--choose is {settings.choose}, and the checks found are numbered 1 to {len(proposals)}"
        )
    choice = settings.choose - 1
    chosen = proposals[choice]
    check = replace(chosen.check, name=(settings.name or chosen.check.name).strip())
    added = False
    if settings.output:
        check, added = append_check(settings.output, check, chosen.rule and f"Rule: {chosen.rule}")
    proposals[choice] = replace(chosen, check=check, violation=replace(chosen.violation, name=check.name))
    output = str(settings.output) if settings.output else None
    return replace(result, proposals=tuple(proposals), choice=choice, output=output, added=added)


class _Search:
    def __init__(
        self, view: RunView, step: int, task: str | None, passing: ReferenceRuns, client: "Client | None"
    ) -> None:
        self._view, self._step, self._task = view, step, task
        self._passing, self._client, self._usage = passing, client, Usage()
        self._mask = passing.mask
        self._file_mask = mask_for(view.run, self._mask)
        history = CallHistory(view.run)
        self._calls = history.calls_at(step)
        self._wrong = [Situation.of(call, history, self._file_mask) for call in self._calls]
        self._has_same_task = task is None  # with no ids, the user knows best
        self._right = self._sample()
        in_view = chain(self._wrong, *self._right.values())
        self._secrets = {secret for situation in in_view for secret in situation.secrets()}

    def offline(self) -> Pin:
        distinct: dict[Check, Candidate] = {}
        for candidate in sorted(self._candidates(), key=lambda each: each.rank):
            distinct.setdefault(candidate.check.rule, candidate)
        caught = []
        for candidate in distinct.values():
            if self._can_be_kept(candidate.check):
                violation = self._violation(candidate.check)
                if isinstance(violation, Violation):
                    caught.append((candidate, violation))
        tallies = self._try([candidate.check for candidate, _ in caught])
        tried = []
        for (candidate, violation), tally in zip(caught, tallies, strict=True):
            rule = one_line(self._file_mask(candidate.rule), 200)
            tried.append(Proposal(candidate.check, violation, tally, rule, _caution(candidate, tally)))
        return self._result(tried)

    def with_model(self, client: "Client", offline: Pin) -> Pin:
        from safari.checks.suggesting import NoSuggestion, suggest

        rejected: list[tuple[str, str]] = []
        reason = "None of the checks that the model proposed tells this step from the passing runs."
        for _ in range(_MODEL_ROUNDS):
            try:
                checks = suggest(self._view, self._step, self._right, rejected, client, self._usage)
            except NoSuggestion as error:
                reason = f"No check was found offline, and the model gave none: {error}"
                break
            # A question is paid for in every passing run, so it is tried only if nothing else holds.
            free = [check for check in checks if not check.question]
            questions = [check for check in checks if check.question]
            for group in (free, questions):
                result = self._result(self._verified(group, rejected))
                if result.proposals:
                    return replace(result, usage=self._usage)
        return replace(offline, reason=self._view.mask(reason), usage=self._usage)

    def _verified(self, checks: list[Check], rejected: list[tuple[str, str]]) -> list[Proposal]:
        """Adds each check that fails to `rejected`, with why."""
        caught = []
        for check in checks:
            outcome = self._violation(check) if self._can_be_kept(check) else "It holds a secret."
            if isinstance(outcome, Violation):
                caught.append((check, outcome))
            else:
                rejected.append((str(check.to_table()), outcome))
        tallies = self._try([check for check, _ in caught])
        tried = [
            Proposal(*each, tally, caution=_few(tally)) for each, tally in zip(caught, tallies, strict=True)
        ]
        why = "A passing run breaks it, or it cannot be worked out for one."
        rejected += [(str(each.check.to_table()), why) for each in tried if each.passing.broken]
        return tried

    def _sample(self) -> dict[str, list[Situation]]:
        tools = frozenset(call.tool for call in self._calls)
        right: dict[str, list[Situation]] = defaultdict(list)
        runs = 0
        with closing(self._passing.map(partial(situations, tools=tools, mask=self._mask))) as found:
            for info, by_tool in found:
                runs += 1
                self._has_same_task |= info.task_key in (self._task, None)
                for tool, own in by_tool.items():
                    right[tool] += own[: _SAMPLE - len(right[tool])]
                if all(len(right[tool]) == _SAMPLE for tool in tools):
                    break
        if not runs:
            raise InputError("--passing has no passing run: each is marked as failed, or is the failing run")
        return right

    def _candidates(self) -> Iterator[Candidate]:
        for finding in findings_of(self._view.run, self._view.mask):
            if finding.step == self._step:
                check = Check.against_finding(finding.kind)
                # must_come_from says the same as this kind, and of which tool.
                is_broad = finding.kind == "unsourced_value"
                yield Candidate(check, Rank.FLAG if is_broad else Rank.FINDING)
        policy = Policy.of(self._view.run)
        for call, wrong in zip(self._calls, self._wrong, strict=True):
            if right := self._right[call.tool]:
                for candidate in CallContrast(wrong, right, policy).candidates():
                    yield candidate
                    if with_guard := candidate.check.with_guard():
                        yield replace(candidate, check=with_guard)
            elif self._has_same_task:  # runs of other tasks may simply have had no need of the tool
                yield Candidate(never_called(call.tool), Rank.UNUSED_TOOL)

    def _can_be_kept(self, check: Check) -> bool:
        return check.can_be_kept(self._file_mask, self._secrets)

    def _violation(self, check: Check) -> Violation | str:
        """How the failing run breaks the check at the step, or why it does not."""
        result = check_run(self._view.run, [check], self._client, self._mask)
        self._usage.add(result.usage or Usage())
        for each in result.violations:
            is_quoted = check.question and any(quote.step == self._step for quote in each.evidence)
            if each.step == self._step or is_quoted:
                return each
        if result.undecided:
            return result.undecided[0].reason
        return "The failed run does not break it at that step."

    def _try(self, checks: list[Check]) -> list[OnPassing]:
        if not checks:
            return []
        return try_on_passing(checks, self._passing, self._client, self._usage, self._mask)

    def _result(self, tried: list[Proposal]) -> Pin:
        if kept := [each for each in tried if not each.passing.broken]:
            kept = [each for each in kept if each.check.never != _EVERY_CALL] or kept  # a last resort
            best: dict[object, Proposal] = {}
            for each in kept:
                best.setdefault(_subject(each.check), each)
            return Pin(self._step, tuple(best.values())[:_MOST_PROPOSALS], redacted=self._mask.is_on)
        close = (each for each in tried if each.passing.broken <= min(NEAR_MISS, each.passing.applied / 4))
        return Pin(
            self._step, near_miss=next(close, None), reason=self._why_none(), redacted=self._mask.is_on
        )

    def _why_none(self) -> str:
        if self._calls:
            tools = self._view.mask(" and ".join(dict.fromkeys(call.tool for call in self._calls)))
            if not any(self._right.values()):
                return f"No passing run calls {tools} or has this task: give --passing some that do."
            return (
                f"Nothing that code can test sets the call of {tools} apart from those of the passing runs."
            )
        results = self._view.run.steps[self._step].results
        if made_at := [each.call_step for each in results if each.call_step is not None]:
            return f"Step {self._step} is a tool's result. For its call, give --step {made_at[0]}."
        return f"Step {self._step} calls no tool, and has no finding that the passing runs lack."


def _subject(check: Check) -> object:
    """Equal for conditions on the same fields, such as two limits on one amount."""
    is_on_fields = check.never and "contains(" not in check.never
    return (
        (check.tool, parse(check.never).reads) if is_on_fields else (check.kind, check.name, check.argument)
    )


def _caution(candidate: Candidate, tally: OnPassing) -> str:
    if candidate.rank is Rank.UNUSED_TOOL:
        return "No passing run calls this tool. Forbid it only for tasks that never need it."
    if candidate.rank in (Rank.UNSTATED_ARGUMENT, Rank.UNSTATED_RESULT):
        return "It is fitted to these runs, as the instructions state no such limit or value. Review it."
    return "" if candidate.rule and tally.applied > 1 else _few(tally)


def _few(tally: OnPassing) -> str:
    if tally.applied >= _FEW_RUNS:
        return ""
    return "Few passing runs could have broken it, so it may fit by chance."
