"""`safari.critiques`."""

import sys
from pathlib import Path

from safari.investigation.verify import Logs
from safari.judging.engine import open_writer
from safari.learning.critiques.engine import CritiquesOptions, write_critiques
from safari.learning.critiques.result import Critiques
from safari.llm.settings import ModelSettings
from safari.masking import Mask
from safari.readers import ReadOptions
from safari.readers.folders import PathLike
from safari.replaying.processes import Command
from safari.replaying.settings import ReplaySettings


def critiques(
    report: PathLike,
    output: PathLike,
    *,
    model: str,
    pairs: bool = False,
    tools: PathLike | None = None,
    root: PathLike | None = None,
    format: str | None = None,
    field_map: str | None = None,
    command: Command | None = None,
    samples: int | None = None,
    max_replays: int | None = None,
    try_timeout: float = ReplaySettings.timeout,
    upstream: str | None = None,
    check: str | None = None,
    reset: str | None = None,
    base_url: str | None = None,
    context_window: int | None = None,
    timeout: float = ModelSettings.timeout,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_output_tokens: int | None = None,
    price: tuple[float, float] | None = None,
    cache: bool = True,
    cache_dir: PathLike | None = None,
    jobs: int = 1,
    dry_run: bool = False,
    redact: bool = True,
) -> Critiques:
    """Write a training row to `output` for each step that a saved report blames.

    An entry that fails raises nothing, so that no other is lost: see its `reason`, and the result's `status`.
    With `command`, the agent's tools really run again in every try: use a test environment, and `reset`.
    """
    folder = None if cache_dir is None else Path(cache_dir)
    limits = timeout, max_tokens, max_cost, cache, folder, max_output_tokens, price
    client = open_writer(ModelSettings(model, base_url, context_window, *limits), "writing critiques")
    replay = ReplaySettings(
        mask=Mask(is_on=redact),
        samples=samples,
        max_replays=sys.maxsize if max_replays is None else max_replays,
        max_cost=max_cost,
        jobs=jobs,
        timeout=try_timeout,
        upstream=upstream,
        check=check,
        reset=reset,
        cache=cache,
        cache_dir=folder,
    )
    options = CritiquesOptions(
        Path(output),
        "preference" if pairs else "cgd",
        Path(tools) if tools else None,
        command,
        replay,
        dry_run,
    )
    logs = Logs([Path(root)] if root else [Path(), Path(report).parent], ReadOptions(format, field_map))
    return write_critiques(Path(report), logs, client, options)
