"""`safari fix` and `safari.fix`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.agent import RerunOptions
from safari.commands.declaring import Flag, PathLike, as_list, as_path, with_keywords
from safari.commands.options import MaskOptions, ModelOptions
from safari.errors import UsageError
from safari.replaying.settings import ReplaySettings

if TYPE_CHECKING:
    from safari.fixing.engine import FixPlan
    from safari.fixing.result import Fix
    from safari.suites.runner import TaskRun
    from safari.suites.suite import Suite

_RUNS = Flag(
    "Recordings of the suite. Default: run it first.", "[RUNS]...", typed_as=list[str], is_argument=True
)


@dataclass(frozen=True, kw_only=True)
class _Limits(RerunOptions):
    section = "Limits"

    max_replays: Annotated[int, Flag("The most runs of the agent in all.", "N", least=1)] = 300
    max_length: Annotated[
        int | None, Flag("Of the edited prompt. Default: double, or 500 more.", "CHARACTERS", least=1)
    ] = None
    try_timeout: Annotated[float, Flag("A longer run is ended, and fails.", "SECONDS", least=0.01)] = (
        ReplaySettings.timeout
    )
    jobs: Annotated[int, Flag("Runs at once. Each has its number in SAFARI_JOB.", "N", least=1)] = 1
    dry_run: Annotated[bool, Flag("Estimate runs and cost; run nothing.")] = False


@dataclass(frozen=True, kw_only=True)
class FixOptions(_Limits, ModelOptions, MaskOptions):
    runs: Annotated[PathLike | Iterable[PathLike], _RUNS] = field(default=(), kw_only=False)
    edits: Annotated[
        str | Sequence[str],
        Flag("Test your own lines. Repeatable.", "TEXT", ("--try",), typed_as=list[str], only_typed=True),
    ] = ()
    output: Annotated[PathLike | None, Flag("The patch. Default: fix.patch", "FILE", ("-o", "--output"))] = (
        None
    )
    pin: Annotated[PathLike | None, Flag("Add checks that keep the faults away to this file.", "FILE")] = None
    keep: Annotated[PathLike | None, Flag("Keep the runs in this new folder.", "DIR")] = None


def fix(options: FixOptions) -> "FixPlan":
    """Nothing runs, and nothing is paid for, until the plan is carried out."""
    from safari.fixing.edits import Edit, Prompt
    from safari.fixing.engine import FixPlan
    from safari.fixing.patch import PromptFile
    from safari.judging.engine import open_writer
    from safari.optimizing.editing import length_cap

    if (suite := options.loaded_suite) is None:
        raise UsageError("give --suite FILE, which says how to run and grade the agent: see docs/fix.md")
    texts = dict.fromkeys(text.replace("\r\n", "\n").strip() for text in as_list(options.edits))
    if "" in texts:
        raise UsageError("--try is empty")
    if model := options.model_settings:
        open_writer(model, "proposing edits")  # a bad name is refused before the agent runs
    elif not texts:
        raise UsageError("give --model PROVIDER/NAME to have edits proposed, or your own with --try TEXT")
    _check_destinations(options, suite)
    prompt = Prompt.read(suite.prompt)
    runs, warnings = _given_runs(options, suite)
    if options.output and not suite.prompt:
        warnings.append(f"{suite.path} names no prompt, so the lines are printed and no patch is written")
    return FixPlan(
        agent=options.agent(),
        tasks=suite.tasks,
        prompt=prompt,
        prompt_file=PromptFile(suite.prompt) if suite.prompt else None,
        runs=runs,
        own_edits=[Edit(text, is_users=True) for text in texts],
        model=model,
        mask=options.masking,
        max_replays=options.max_replays,
        max_cost=options.max_cost,
        max_length=options.max_length or length_cap(prompt.text),
        jobs=options.jobs,
        timeout=options.try_timeout,
        output=as_path(options.output),
        pin=as_path(options.pin),
        keep=as_path(options.keep),
        warnings=tuple(warnings),
    )


@with_keywords(FixOptions)
def fix_agent(options: FixOptions) -> "Fix":
    """Find edits to an agent's prompt that are shown to raise its pass rate on `suite`, and write a patch.

    The agent's tools really run, up to `max_replays` times: use a test environment, and the suite's reset.
    """
    plan = fix(options)
    return plan.dry_run() if options.dry_run else plan.carry_out()


def _check_destinations(options: FixOptions, suite: "Suite") -> None:
    from safari.checks.file import existing_checks
    from safari.commands.destinations import check_output
    from safari.fixing.patch import HEADING
    from safari.storage import check_writable

    output = as_path(options.output)
    if suite.prompt:
        check_output(output or Path("fix.patch"), [suite.path, suite.prompt, options.pin])
    if output and output.is_file() and not HEADING.encode().startswith(output.read_bytes()[: len(HEADING)]):
        raise UsageError(f"{output} is no patch of safari's, and would be overwritten: name another file")
    if pin := as_path(options.pin):
        check_writable(pin)
        existing_checks(pin)
    if keep := as_path(options.keep):
        check_writable(keep / "before" / "run.jsonl")
        if keep.exists() and any(keep.iterdir()):
            raise UsageError(f"--keep needs a new folder, and {keep} is not empty")


def _given_runs(options: FixOptions, suite: "Suite") -> tuple[list["TaskRun"], list[str]]:
    """With warnings."""
    from safari.readers import ReadOptions
    from safari.readers.loading import read_paths
    from safari.suites.runner import TaskRun

    if not (paths := as_list(options.runs)):
        return [], []
    runs, strays = [], 0
    for logged in read_paths(paths, ReadOptions()):
        run, labels = logged.run, logged.labels
        if run.shares_file or not Path(run.path).is_file():
            raise UsageError(f"{run.path} is no file of one run, as `safari record --suite` writes them")
        if task := suite.task_of(logged):
            runs.append(
                TaskRun(task, Path(run.path), labels.passed, labels.outcome_reason or "it has no outcome")
            )
        strays += task is None
    if not runs:
        raise UsageError(f"no run in {', '.join(paths)} is of a task in {suite.path}")
    return runs, [f"runs of tasks that {suite.path} lacks are left out: {strays}"] if strays else []
