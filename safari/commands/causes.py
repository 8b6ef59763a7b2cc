"""`safari causes` and `safari.causes`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from safari.commands.declaring import Flag, PathLike, as_path, with_keywords
from safari.commands.options import (
    PATHS,
    DryRun,
    FindingOptions,
    Jobs,
    LabelOptions,
    MaskOptions,
    ModelOptions,
    Scheduler,
    SessionOptions,
)
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.triage.collection import Collection
    from safari.triage.result import Causes


@dataclass(frozen=True, kw_only=True)
class CausesOptions(ModelOptions, FindingOptions, LabelOptions, SessionOptions, MaskOptions):
    paths: Annotated[PathLike | Iterable[PathLike] | None, PATHS] = field(default=None, kw_only=False)
    save: Annotated[
        PathLike | None, Flag("Add to this list of causes, whose ids and questions are kept.", "FILE")
    ] = None
    pin: Annotated[PathLike | None, Flag("Add the causes' checks to this file of checks.", "FILE")] = None
    baseline: Annotated[PathLike | None, Flag("A list from --save, whose causes are not new.", "FILE")] = None
    fail_on: Annotated[
        Literal["new"] | None, Flag("Exit with 1 on a cause that the baseline lacks.", "new")
    ] = None
    use_grader: Annotated[
        bool,
        Flag("Show a model what the grader or --labels recorded.", names=("--use-grader/--no-use-grader",)),
    ] = True
    sample: Annotated[int, Flag("A model reads at most N failed and N passing runs.", "N", least=1)] = 40
    max_turns: Annotated[int, Flag("The model's turns for each investigation.", "N", least=1)] = 30
    dry_run: DryRun = False
    jobs: Jobs = 1
    scheduler: Scheduler = None

    @cached_property
    def logs(self) -> list[str]:
        """Beside `--sessions`, the paths name sessions that lie elsewhere."""
        from safari.readers.folders import path_names

        if self.paths is not None:
            return path_names(self.paths)
        if not self.wants_sessions:
            raise UsageError("missing argument PATH: name logs or folders of logs, or give --sessions")
        return self.session_logs()


def causes(
    options: CausesOptions,
    on_run: Callable[[str], None] | None = None,
    on_result: "Callable[[Causes, Collection], None] | None" = None,
) -> "Causes":
    """`on_run` is given the path of each run that is finished, and `on_result` the result with its runs."""
    from safari.triage.causes import CausesSettings, find_causes
    from safari.triage.collection import BatchSettings

    if options.dry_run and not options.model:
        raise UsageError("--dry-run needs a model: add --model PROVIDER/NAME")
    if options.fail_on and not options.baseline:
        raise UsageError("--fail-on new needs --baseline FILE, a list from `safari causes --save FILE`")
    if options.wants_sessions and options.labels:
        raise UsageError("with --sessions, your corrections are the outcomes: leave out --labels")
    if options.since is not None and options.paths is not None and not options.sessions:
        raise UsageError("--since limits sessions: add --sessions if PATH holds some")
    batch = BatchSettings(
        reading=options.reading,
        jobs=options.jobs,
        scheduler=options.scheduler,
        mask=options.masking,
        is_gated=options.fail_on is not None,
        by_request=options.wants_sessions,
        since=options.since_time,
        on_run=on_run,
        on_result=on_result,
    )
    settings = CausesSettings(
        model=options.model_settings,
        use_grader=options.use_grader,
        sample=options.sample,
        max_turns=options.max_turns,
        dry_run=options.dry_run,
        baseline=as_path(options.baseline),
        save=as_path(options.save),
        pin=as_path(options.pin),
    )
    return find_causes(options.logs, options.label_table, batch, settings)


@with_keywords(CausesOptions)
def causes_of(options: CausesOptions) -> "Causes":
    """Name the behaviours that set the failed runs in these files and folders apart.

    A run that cannot be read raises nothing: it is in the result's `errors`, and `status` is "incomplete".
    """
    return causes(options)
