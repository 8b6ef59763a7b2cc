"""`safari learn synthesize` and `safari.synthesize`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, PathLike, as_list, as_path, with_keywords
from safari.commands.options import PATHS, FormatOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.learning.synthesis.engine import BuildSettings, Synthesis


@dataclass(frozen=True, kw_only=True)
class SynthesizeOptions(FormatOptions):
    """Without --strict or --run, under which one run could decide whether others are read."""

    paths: Annotated[
        PathLike | Iterable[PathLike],
        replace(PATHS, help="Private logs, or folders of them. Leave out to reuse --vector."),
    ] = field(default=(), kw_only=False)
    local_model: Annotated[
        PathLike, Flag("A causal language model: a folder, or a name on Hugging Face.", "NAME", typed_as=str)
    ]
    output: Annotated[PathLike, Flag("Where to write the rows.", "FILE", ("-o", "--output"))]
    epsilon: Annotated[
        float | None, Flag("The privacy to spend on each run. Smaller is more private.", "E")
    ] = None
    delta: Annotated[float | None, Flag("The δ of (ε, δ). Default: 1e-6.", "D")] = None
    count: Annotated[int, Flag("How many requests to write.", "N", least=1)] = 100
    vector: Annotated[
        PathLike | None, Flag("Where to save the vector (default: beside the rows), or to read it.", "FILE")
    ] = None
    agent: Annotated[
        str | None, Flag('Public words for the prompt, such as "a bank\'s support agent".', "TEXT")
    ] = None
    only_failed: Annotated[bool, Flag("Skip runs whose file or --labels says that they passed.")] = False
    labels: Annotated[PathLike | None, Flag("Outcomes by run: id, with passed, task and others.", "CSV")] = (
        None
    )
    seed: Annotated[int | None, Flag("Fixes the sampling, and never the noise.", "N")] = None


def synthesize(options: SynthesizeOptions) -> "Synthesis":
    from safari.learning.synthesis import engine

    settings = engine.SynthesisSettings(
        model=fspath(options.local_model),
        output=Path(options.output),
        vector=_vector_path(options),
        count=options.count,
        seed=options.seed,
    )
    return engine.synthesize(settings, _build_settings(options))


@with_keywords(SynthesizeOptions)
def synthesize_requests(options: SynthesizeOptions) -> "Synthesis":
    """Write `count` requests like those that open the runs in `paths`, with differential privacy.

    The vector is saved to `vector`, by default beside `output`. With no `paths`, it is read from there.
    """
    return synthesize(options)


def _vector_path(options: SynthesizeOptions) -> Path:
    if options.vector is not None:
        return Path(options.vector)
    rows = Path(options.output)
    if rows.is_dir():
        raise UsageError(f"cannot write {rows}: it is a folder")
    if str(rows).startswith("/dev/") or (rows.exists() and not rows.is_file()):
        raise UsageError(f"the vector cannot be saved beside {rows}: name its file with --vector")
    return rows.with_suffix(".safetensors")


def _build_settings(options: SynthesizeOptions) -> "BuildSettings | None":
    """None where a saved vector is used."""
    from safari.learning.synthesis.engine import DEFAULT_AGENT, BuildSettings
    from safari.learning.synthesis.privacy import DEFAULT_DELTA
    from safari.readers import ReadOptions

    paths = as_list(options.paths)
    if not paths:
        if options.vector is None:
            raise UsageError("name the logs to build a vector from, or a saved one with --vector")
        for_building = (options.epsilon, options.delta, options.agent, options.labels)
        if options.only_failed or any(each is not None for each in for_building):
            raise UsageError(
                "--epsilon, --delta, --agent, --only-failed and --labels are for building a vector "
                "from logs, and cannot change a saved one"
            )
        return None
    if options.epsilon is None:
        raise UsageError("give --epsilon, such as 3: a smaller one is more private, and adds more noise")
    return BuildSettings(
        paths=paths,
        reading=ReadOptions(format=options.format, field_map=options.field_map),
        labels=as_path(options.labels),
        only_failed=options.only_failed,
        epsilon=options.epsilon,
        delta=DEFAULT_DELTA if options.delta is None else options.delta,
        agent=options.agent or DEFAULT_AGENT,
    )
