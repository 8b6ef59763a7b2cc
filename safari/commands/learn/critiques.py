"""`safari learn critiques` and `safari.critiques`."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.agent import COMMAND, Command, RerunOptions
from safari.commands.declaring import Flag, PathLike, as_path, with_keywords
from safari.commands.options import DryRun, FormatOptions, MaskOptions, ModelOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.learning.critiques.result import Critiques
    from safari.replaying.settings import ReplaySettings
    from safari.suites.suite import Agent

_NEED_A_COMMAND = ("samples", "check", "reset", "upstream")


@dataclass(frozen=True, kw_only=True)
class TryOptions(RerunOptions):
    section = "Agent"

    samples: Annotated[
        int | None, Flag("Tries with each repair, and as many without. Default: 10.", "K", least=1)
    ] = None
    max_replays: Annotated[int | None, Flag("The most tries in all.", "N", least=1)] = None
    try_timeout: Annotated[
        float, Flag("A longer try is ended, and does not count.", "SECONDS", least=0.01)
    ] = 1800.0


@dataclass(frozen=True, kw_only=True)
class CritiquesOptions(ModelOptions, TryOptions, FormatOptions, MaskOptions):
    report: Annotated[
        PathLike,
        Flag("The output of `investigate --json` or `replay --find --json`.", "REPORT", is_argument=True),
    ] = field(kw_only=False)
    output: Annotated[PathLike, Flag("The rows to write, as JSON lines.", "FILE", ("-o", "--output"))] = (
        field(default="rows.jsonl", kw_only=False)
    )
    command: Annotated[Command | None, COMMAND] = None
    pairs: Annotated[bool, Flag("Write preference pairs, and not CGD rows.")] = False
    tools: Annotated[
        PathLike | None, Flag("The agent's tools in JSON, for logs that declare none.", "FILE")
    ] = None
    root: Annotated[
        PathLike | None, Flag("Where the report's paths start. Default: here, or beside it.", "DIR")
    ] = None
    jobs: Annotated[int, Flag("Steps at once; with a command, tries at once.", "N", least=1)] = 1
    dry_run: DryRun = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _NEED_A_COMMAND:
            if not self.has_agent and getattr(self, name) is not None:
                raise UsageError(f"--{name} is for replaying the repairs: give the agent's command after --")

    @property
    def has_agent(self) -> bool:
        return self.command is not None or self.suite is not None


def critiques(options: CritiquesOptions) -> "Critiques":
    from safari.answers.reports import Reports
    from safari.investigation.verify import Logs
    from safari.judging.engine import open_writer
    from safari.learning.critiques.engine import CritiquesSettings, read_tool_file, write_critiques
    from safari.readers import ReadOptions

    report = Path(options.report)
    agent = options.agent(options.command) if options.has_agent else None
    if agent:
        agent.servers()  # a bad one is refused before the teacher is paid
    settings = CritiquesSettings(
        teacher=open_writer(options.model_settings, "writing critiques"),
        output=Path(options.output),
        kind="preference" if options.pairs else "cgd",
        tools=read_tool_file(Path(options.tools)) if options.tools else (),
        command=agent.command if agent else None,
        replay=_replay_settings(options, agent),
        jobs=options.jobs,
        dry_run=options.dry_run,
        mask=options.masking,
    )
    folders = [Path(options.root)] if options.root else [Path(), report.parent]
    logs = Logs(folders, ReadOptions(format=options.format, field_map=options.field_map))
    return write_critiques(Reports([report]), logs, settings)


@with_keywords(CritiquesOptions)
def critique_steps(options: CritiquesOptions) -> "Critiques":
    """Write a training row to `output` for each step that a saved report blames.

    An entry that fails raises nothing, so that no other is lost: see its `reason`, and the result's `status`.
    With `command`, the agent's tools really run again in every try: use a test environment, and `reset`.
    """
    return critiques(options)


def _replay_settings(options: CritiquesOptions, agent: "Agent | None") -> "ReplaySettings":
    from safari.replaying.settings import ReplaySettings

    settings = ReplaySettings(
        mask=options.masking,
        samples=options.samples,
        max_replays=options.max_replays or sys.maxsize,
        max_cost=options.max_cost,
        jobs=options.jobs,
        timeout=options.try_timeout,
        cache=options.cache,
        cache_dir=as_path(options.cache_dir),
    )
    return agent.replayed_with(settings) if agent else settings
