"""`safari.record` and `safari.replay`."""

from os import PathLike
from pathlib import Path

from safari.errors import ProviderError, UsageError
from safari.masking import Mask
from safari.replaying.options import ReplayOptions
from safari.replaying.plan import Plan
from safari.replaying.processes import Command, checked_command, run_to_end
from safari.replaying.result import Recording, Replay, ReplayEstimate
from safari.trajectory import Run


def record(
    command: Command, output: str | PathLike[str], *, upstream: str | None = None, check: str | None = None
) -> Recording:
    """Run an agent once, and write its calls to the model to `output`."""
    words = checked_command(command)
    from safari.replaying import recorder  # it needs the extra, which is now known to be there

    return run_to_end(recorder.record(words, Path(output), upstream, check))


def replay(
    run: Run,
    command: Command,
    *,
    from_step: int | None = None,
    find: bool = False,
    advice: str | None = None,
    samples: int | None = None,
    max_replays: int = ReplayOptions.max_replays,
    max_cost: float | None = None,
    jobs: int = 1,
    timeout: float = ReplayOptions.timeout,
    upstream: str | None = None,
    check: str | None = None,
    reset: str | None = None,
    output: str | PathLike[str] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    context_window: int | None = None,
    cache: bool = True,
    cache_dir: str | PathLike[str] | None = None,
    dry_run: bool = False,
    redact: bool = True,
) -> Replay | ReplayEstimate:
    """Run an agent again from a step, or find the step that decides the run.

    The agent's tools really run again in every try: use a test environment, and `reset`.
    """
    if find == (from_step is not None):
        raise UsageError("give either from_step=N or find=True")
    folder = None if cache_dir is None else Path(cache_dir)
    options = ReplayOptions(
        from_step, advice, samples, max_replays, max_cost, jobs, timeout, upstream, check, reset,
        None if output is None else Path(output), cache, folder, Mask(is_on=redact),
    )  # fmt: skip
    plan = Plan.checked(run, command, options)
    if dry_run:
        return plan.estimate()
    result = plan.carry_out(options.settings_of(model, base_url, context_window) if model else None)
    if result.provider_failure:
        raise ProviderError(result.provider_failure)
    return result
