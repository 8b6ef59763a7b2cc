"""`safari.bench_shots`: the command's options as keywords."""

from collections.abc import Sequence
from pathlib import Path

from safari.bench.shots.material import Rows, read_material
from safari.bench.shots.measure import ShotsOptions, Study
from safari.bench.shots.result import ShotsBenchmark
from safari.judging.engine import open_writer
from safari.llm.settings import ModelSettings
from safari.masking import Mask


def bench_shots(
    first: Rows,
    second: Rows,
    probes: Rows,
    *,
    model: str,
    match: str | None = None,
    question: str | None = None,
    system: str = "",
    counts: Sequence[int] | None = None,
    calls: int = ShotsOptions.calls,
    seed: int = 0,
    concurrency: int = ShotsOptions.concurrency,
    redact: bool = True,
    dry_run: bool = False,
    base_url: str | None = None,
    context_window: int | None = None,
    timeout: float = ModelSettings.timeout,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_output_tokens: int | None = None,
    price: tuple[float, float] | None = None,
    cache: bool = True,
    cache_dir: str | Path | None = None,
) -> ShotsBenchmark:
    """Measure how two kinds of example in the prompt change how often `model` shows a behaviour.

    `first` and `second` are files or rows of `input` and `output`. `probes` need only an `input`, and may be
    strings. A reply shows the behaviour if it has the regex `match`, or if `question` about it gets a yes.
    `system` is the system prompt's text. Raises ProviderError if the provider fails and no answer comes.
    """
    options = ShotsOptions(match, question, counts, calls, seed, concurrency, Mask(is_on=redact))
    settings = ModelSettings(
        model=model,
        base_url=base_url,
        context_window=context_window,
        timeout=timeout,
        max_tokens=max_tokens,
        max_cost=max_cost,
        cache=cache,
        cache_dir=None if cache_dir is None else Path(cache_dir),
        max_output_tokens=max_output_tokens,
        price=price,
    )
    client = open_writer(settings, "bench_shots")
    study = Study(read_material(first, second, probes, system, Mask(is_on=redact)), client, options)
    return study.estimate() if dry_run else study.run()
