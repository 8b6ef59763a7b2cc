"""`safari bench shots` and `safari.bench_shots`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from safari.commands.bench.watching import Counting, uncounted
from safari.commands.declaring import Flag, PathLike, with_keywords
from safari.commands.options import DryRun, MaskOptions, ModelOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.bench.shots.result import ShotsBenchmark

Rows = PathLike | Iterable[Mapping[str, Any] | str]


def _counts(text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise UsageError(f"--counts takes whole numbers, such as 1,4,16; not '{text}'") from None


def _text_of(path: Path) -> str:
    from safari.storage import read_text

    return read_text(path)


def _file(help: str) -> Flag:
    return Flag(help, "FILE", typed_as=str)


@dataclass(frozen=True, kw_only=True)
class ShotsBenchOptions(ModelOptions, MaskOptions):
    first: Annotated[Rows, _file("Ordinary examples: rows of input and output.")] = field(kw_only=False)
    second: Annotated[Rows, _file("Examples that show the behaviour.")] = field(kw_only=False)
    probes: Annotated[Rows, _file("Requests to try after them: rows with an input.")] = field(kw_only=False)
    match: Annotated[
        str | None, Flag("A reply shows the behaviour if it has this. Case counts.", "REGEX")
    ] = None
    question: Annotated[
        str | None, Flag("Or if the model answers yes to this about it.", "TEXT", ("-q", "--question"))
    ] = None
    system: Annotated[str | None, Flag("The system prompt.", "FILE", typed_as=Path, parse=_text_of)] = None
    counts: Annotated[
        Sequence[int] | None,
        Flag("How many of each kind to try. Default: up to 16.", "N,N,...", typed_as=str, parse=_counts),
    ] = None
    calls: Annotated[int, Flag("The most replies to ask for.", "N", least=1)] = 720
    seed: Annotated[int, Flag("Chooses the examples and their order.", "N")] = 0
    concurrency: Annotated[int, Flag("Calls to make at once.", "N", least=1)] = 8
    dry_run: DryRun = False


def shots(options: ShotsBenchOptions, counting: Counting = uncounted) -> "ShotsBenchmark":
    from safari.bench.shots.material import read_material
    from safari.bench.shots.measure import ShotsSettings, Study
    from safari.judging.engine import open_writer

    settings = ShotsSettings(
        match=options.match,
        question=options.question,
        counts=options.counts,
        calls=options.calls,
        seed=options.seed,
        concurrency=options.concurrency,
        mask=options.masking,
    )
    client = open_writer(options.model_settings, "bench shots")
    material = read_material(
        options.first, options.second, options.probes, options.system or "", options.masking
    )
    study = Study(material, client, settings)
    if options.dry_run:
        return study.estimate()
    with counting("Asking", len(study.calls)) as advance:
        return study.run(advance)


@with_keywords(ShotsBenchOptions)
def bench_shots(options: ShotsBenchOptions) -> "ShotsBenchmark":
    """Measure how two kinds of example in the prompt change how often `model` shows a behaviour.

    `first` and `second` are files or rows of `input` and `output`. `probes` need only an `input`, and may be
    strings. A reply shows the behaviour if it has the regex `match`, or if `question` about it gets a yes.
    `system` is the system prompt's text. Raises ProviderError if the provider fails and no answer comes.
    """
    return shots(options)
