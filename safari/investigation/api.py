"""`safari.investigate`."""

from os import PathLike
from pathlib import Path

from safari.errors import UsageError
from safari.investigation import engine
from safari.investigation.result import Investigation
from safari.llm.client import connect
from safari.llm.settings import ModelSettings
from safari.loop.transcript import start_transcript
from safari.readers import read_paths
from safari.readers.passing_runs import PassingRuns
from safari.readers.single import only_run
from safari.trajectory import Run


def investigate(
    run: Run,
    *,
    model: str | None = None,
    task: str | None = None,
    expected: str | None = None,
    against: Run | str | PathLike[str] | None = None,
    top: int = 3,
    base_url: str | None = None,
    context_window: int | None = None,
    timeout: float = ModelSettings.timeout,
    max_turns: int = 30,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    cache: bool = True,
    cache_dir: str | PathLike[str] | None = None,
    memory: str | PathLike[str] | None = None,
    transcript: str | PathLike[str] | None = None,
    redact: bool = True,
    max_output_tokens: int | None = None,
    price: tuple[float, float] | None = None,
) -> Investigation:
    """Rank the faults in a run. Nothing leaves the machine unless `model` is given."""
    if top < 1:
        raise UsageError("top must be 1 or more")
    passing: Run | PassingRuns | None
    if isinstance(against, str | PathLike):
        passing = engine.choose_passing(read_paths([against]), str(against))
    else:
        passing = None if against is None else only_run(against)
    options = engine.InvestigationOptions(
        task, expected, top, max_turns, redact, passing, _path(memory), _path(transcript)
    )
    if model is None:
        return engine.investigate(run, options)
    client = connect(
        ModelSettings(
            model,
            base_url,
            context_window,
            timeout,
            max_tokens,
            max_cost,
            cache,
            _path(cache_dir),
            max_output_tokens=max_output_tokens,
            price=price,
        )
    )
    if options.transcript:
        start_transcript(options.transcript)
    return engine.investigate(run, options, client)


def _path(path: str | PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path)
