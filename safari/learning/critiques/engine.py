"""From each blamed step of a report to a training row: ask the teacher, check its repair, write the row."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from safari.answers.reports import Reports
from safari.errors import InputError, ProviderError, UsageError
from safari.investigation.verify import Logs
from safari.learning.critiques.checking import BadRepair, check_repair
from safari.learning.critiques.context import Context, context_of
from safari.learning.critiques.replays import Replays, plan_for
from safari.learning.critiques.result import (
    UNFINISHED,
    CritiqueEntry,
    Critiques,
    CritiquesEstimate,
    NoRow,
    Reason,
)
from safari.learning.critiques.teacher import read_lesson, request_for
from safari.learning.labels import blame_of, reported_runs
from safari.learning.rows import RowKind, RowWriter, cgd_row, preference_row
from safari.llm.client import Client
from safari.llm.messages import BudgetSpent, ContextOverflow, Tokens
from safari.llm.structured import Unusable, ask_and_correct
from safari.llm.usage import Usage
from safari.masking import Mask
from safari.readers.bytes.parsing import embedded
from safari.readers.messages.model_calls import read_tools
from safari.readers.values import Json
from safari.replaying.plan import Plan
from safari.replaying.settings import ReplaySettings
from safari.results import RunInfo
from safari.storage import read_text, reserved
from safari.trajectory import Run, ToolDefinition

_ATTEMPTS = 2  # at a valid repair
_USUAL_REPLY = 500  # tokens
_NO_TOOLS = (
    "a log declares no tools, so its repairs can call only those that it has named so far, "
    "and their arguments are not checked: give the schemas with --tools FILE"
)
_Subject = tuple[RunInfo, Run | InputError]


@dataclass(frozen=True, kw_only=True)
class CritiquesSettings:
    teacher: Client
    output: Path
    kind: RowKind
    tools: tuple[ToolDefinition, ...]  # for logs that declare none
    command: list[str] | None  # the agent; without it, no repair is replayed
    replay: ReplaySettings
    jobs: int
    dry_run: bool
    mask: Mask


def write_critiques(reports: Reports, logs: Logs, settings: CritiquesSettings) -> Critiques:
    if not reports.runs and not reports.without_result:
        raise InputError(f"{reports.paths[0]} holds no results")
    work, entries = _Work(reports, settings), []
    with reserved(settings.output):
        writer = RowWriter(settings.output, settings.kind, private=not settings.mask.is_on)
        for entry, row in work.on_all(logs):
            entry.row = writer.add(row) if row else None
            entries.append(entry)
        work.warnings += writer.finish(is_complete=not any(entry.reason in UNFINISHED for entry in entries))
    for info, why in reports.without_result:
        detail = settings.mask(why)
        entries.append(CritiqueEntry(info.path, info.id, info.task_id, reason="no_result", detail=detail))
    return Critiques(
        output=str(settings.output) if writer.rows else None,
        kind=settings.kind,
        entries=entries,
        replays=work.replays.made,
        usage=work.usage,
        estimate=work.estimate if settings.dry_run else None,
        warnings=work.warnings,
    )


class _Work:
    def __init__(self, reports: Reports, settings: CritiquesSettings) -> None:
        self._reports, self._client, self._settings = reports, settings.teacher, settings
        self.usage, self.estimate = Usage(), CritiquesEstimate()
        self.replays = Replays(self._client, self.usage)
        self.warnings: list[str] = []
        self._stop: NoRow | None = None  # what would end every later replay too

    def on_all(self, logs: Logs) -> Iterator[tuple[CritiqueEntry, Json | None]]:
        """In the report's order. With a command, `jobs` counts one repair's tries and not the entries."""
        runs, jobs = reported_runs(self._reports, logs), self._settings.jobs
        if jobs == 1 or self._settings.command or self._settings.dry_run:
            yield from map(self._on_one, runs)
            return
        with ThreadPoolExecutor(jobs) as pool:
            while some := list(islice(runs, 4 * jobs)):  # not all, which would hold every log in memory
                yield from pool.map(self._on_one, some)

    def _on_one(self, subject: _Subject) -> tuple[CritiqueEntry, Json | None]:
        info, run = subject
        entry = CritiqueEntry(info.path, info.id, info.task_id)
        mask = self._settings.mask.knowing(run) if isinstance(run, Run) else self._settings.mask
        try:
            return entry, self._row(entry, info, run, mask)
        except NoRow as no_row:
            entry.reason, entry.detail = no_row.reason, mask(str(no_row))
        except tuple(_REASONS) as error:
            reason = next(reason for kind, reason in _REASONS.items() if isinstance(error, kind))
            entry.reason, entry.detail = reason, mask(str(error))
            if self._settings.command and reason in ("provider", "stopped"):
                self._stop = NoRow(reason, entry.detail)
        return entry, None

    def _row(self, entry: CritiqueEntry, info: RunInfo, run: Run | InputError, mask: Mask) -> Json | None:
        """Fills in `entry` as far as it gets. None in a dry run."""
        if info.passed:
            raise NoRow("passed", "the run passed")
        if not info.graded:
            raise NoRow("no_label", f"the run was not graded: {info.outcome_reason}")
        if isinstance(run, InputError):
            raise run
        context, settings = self._context(entry, run, mask), self._settings
        if self._stop:
            raise self._stop
        plan = (
            plan_for(run, info, context.step, settings.command, settings.replay) if settings.command else None
        )
        if settings.dry_run:
            self._add_to_estimate(entry, context, plan)
            return None
        logging.getLogger("safari.progress").info("%s, step %s: asking the teacher", info.name, context.step)
        if plan:
            self.replays.check_room(plan.settings)
        critique, repair = self._valid_lesson(entry, context, mask)
        if plan:
            entry.replay = tries = self.replays.compare(plan, repair)
            if not tries.works:
                logged = f", and {tries.logged_passed} of {tries.logged_total} with the logged reply"
                said = f"{tries.repair_passed} of {tries.repair_total} tries pass with the repair"
                raise NoRow("did_not_work", said + (logged if tries.logged_total else ""))
        if settings.kind == "cgd":
            row = cgd_row(context.seen, context.flawed, critique, repair, context.tools)
        else:
            row = preference_row(context.seen, context.flawed, repair, context.tools)
        origin = {key: value for key, value in asdict(entry).items() if key in _ON_THE_ROW}
        origin |= {"teacher": self._client.settings.model, "recorded": context.is_recorded}
        return row | {"origin": mask.json(origin) | {"sha256": run.sha256}}

    def _context(self, entry: CritiqueEntry, run: Run, mask: Mask) -> Context:
        """Of the label, only the step goes further: its explanation was written with hindsight."""
        blame = blame_of(run, self._reports, mask)
        self.warnings += blame.warnings
        if not (label := blame.label):
            raise NoRow("unreadable" if blame.warnings else "no_label", str(blame.why_not))
        entry.step, entry.source = label.step, label.source
        if not (context := context_of(run, label.step, mask, self._settings.tools)):
            raise NoRow("not_an_agent_step", "the blamed step is not a reply of the agent")
        entry.step = context.step
        if not context.seen:
            raise NoRow("no_prompt", "the log holds nothing that the agent saw before this step")
        if not context.tools and "tool_calls" in context.flawed and _NO_TOOLS not in self.warnings:
            self.warnings.append(_NO_TOOLS)
        return context

    def _valid_lesson(self, entry: CritiqueEntry, context: Context, mask: Mask) -> tuple[str, Json]:
        """A reply with a bad repair is cached like any other, so that a rerun is free."""
        rejected = None
        has_tools = bool(context.tools) or any("tool_calls" in one for one in (*context.seen, context.flawed))
        read = partial(read_lesson, step=context.step, has_tools=has_tools)
        for _ in range(_ATTEMPTS):
            request, entry.abridged = request_for(context, self._client, rejected)
            lesson = ask_and_correct(self._client, request, self.usage, read)
            if isinstance(lesson, Unusable):
                raise NoRow("refused" if lesson.cause == "refusal" else "unusable_reply", lesson.problem)
            entry.critique, repair = mask(lesson.critique), mask.json(lesson.repair)
            if repair is None:
                raise NoRow("no_flaw_seen", "the teacher sees no flaw in what the agent could see")
            try:
                entry.checked = check_repair(repair, context)
                return entry.critique, repair
            except BadRepair as flaw:
                rejected = repair, str(flaw)
        assert rejected
        raise NoRow("invalid_repair", rejected[1])

    def _add_to_estimate(self, entry: CritiqueEntry, context: Context, plan: Plan | None) -> None:
        client, estimate = self._client, self.estimate
        request, entry.abridged = request_for(context, client, None)
        if (size := client.size(request)) + request.max_output_tokens > client.window:
            raise ContextOverflow(f"a prompt of {size:,} tokens and its reply do not fit --context-window")
        estimate.calls += 1
        estimate.add(size + _USUAL_REPLY, client.price(Tokens(size, _USUAL_REPLY)))
        if plan:
            side = plan.estimate()
            for _ in ("with the repair", "with the logged reply"):
                estimate.replays += side.replays
                estimate.add(side.tokens, side.cost)


_REASONS: dict[type[Exception], Reason] = {
    InputError: "unreadable",
    ContextOverflow: "too_long",
    BudgetSpent: "budget",
    ProviderError: "provider",
    UsageError: "stopped",  # such as a --reset that fails
}
_ON_THE_ROW = ("path", "id", "task_id", "step", "source", "checked", "abridged", "replay")


def read_tool_file(path: Path) -> tuple[ToolDefinition, ...]:
    if not (tools := tuple(read_tools(embedded(read_text(path))))):
        raise InputError(
            f"{path} holds no tools: it must be a JSON list of them, as a request to a model has"
        )
    return tools
