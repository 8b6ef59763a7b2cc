"""`safari.investigate`."""

from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path

from safari.datasets.labels import LabelTable, read_labels
from safari.errors import InputError, UsageError
from safari.investigation import engine
from safari.investigation.examples import read_examples
from safari.investigation.result import Investigation
from safari.llm.client import connect
from safari.llm.settings import ModelSettings
from safari.loop.transcript import start_transcript
from safari.readers import ReadOptions, read_file, read_paths
from safari.readers.passing_runs import PassingRuns
from safari.readers.single import only_run
from safari.trajectory import LabelledRun, Labels, Run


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
    samples: int = 1,
    examples: str | PathLike[str] | None = None,
    use_grader: bool = False,
    labels: str | PathLike[str] | None = None,
) -> Investigation:
    """Rank the faults in a run. Nothing leaves the machine unless `model` is given."""
    if top < 1:
        raise UsageError("top must be 1 or more")
    if samples < 1:
        raise UsageError("samples must be 1 or more")
    if model is None and (samples > 1 or examples is not None or use_grader):
        raise UsageError("samples, examples and use_grader need a model")
    table = None if labels is None else read_labels(labels)
    shown = () if examples is None else read_examples(fspath(examples), ReadOptions(), table, redact)
    passing: Run | PassingRuns | None
    if isinstance(against, str | PathLike):
        passing = engine.choose_passing(read_paths([against]), str(against))
    else:
        passing = None if against is None else only_run(against)
    options = engine.InvestigationOptions(
        task,
        expected,
        top,
        max_turns,
        redact,
        passing,
        _path(memory),
        _path(transcript),
        None,
        samples,
        shown,
        use_grader,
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
    own = _labels_of(run, table) if use_grader or shown else None
    return engine.investigate(run, options, client, own)


def _labels_of(run: Run, table: LabelTable | None) -> Labels:
    """A run carries no labels, so its file is read again, if it still holds the run."""
    labelled = LabelledRun(run)
    if run.path != "-" and Path(run.path).is_file():
        with suppress(InputError):
            runs = read_file(run.path, ReadOptions())
            labelled = next((e for e in runs if (e.run.sha256, e.run.id) == (run.sha256, run.id)), labelled)
    return (table.with_grader_log(table.apply(labelled)) if table else labelled).labels


def _path(path: str | PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path)
