"""`safari learn synthesize`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from safari.cli.flags.common import AsJson, FieldMap, Format, LabelsFile, Quiet


def synthesize(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="[PATH...]", help="Private logs, or folders of them. Leave out to reuse --vector."),
    ] = None,
    *,
    local_model: Annotated[
        str, Option(metavar="NAME", help="A causal language model: a folder, or a name on Hugging Face.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write the rows.")],
    epsilon: Annotated[
        float | None, Option(metavar="E", help="The privacy to spend on each run. Smaller is more private.")
    ] = None,
    delta: Annotated[float | None, Option(metavar="D", help="The δ of (ε, δ). Default: 1e-6.")] = None,
    count: Annotated[int, Option(min=1, metavar="N", help="How many requests to write.")] = 100,
    vector: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where to save the vector (default: beside the rows), or to read it."),
    ] = None,
    agent: Annotated[
        str | None,
        Option(metavar="TEXT", help='Public words for the prompt, such as "a bank\'s support agent".'),
    ] = None,
    only_failed: Annotated[
        bool, Option("--only-failed", help="Skip runs whose file or --labels says that they passed.")
    ] = False,
    labels: LabelsFile = None,
    format: Format = None,
    field_map: FieldMap = None,
    seed: Annotated[int | None, Option(metavar="N", help="Fixes the sampling, and never the noise.")] = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Write test requests like those in your logs, with differential privacy.

    The unit of privacy is a run. Logs that cannot be read are left out without notice, since a notice would
    tell of them: try the logs with `safari score` first.
    """
    from safari.learning.synthesis import engine
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.progress import progress_as_lines
    from safari.reports.terminal.synthesize import print_synthesis

    with nullcontext() if quiet else progress_as_lines():
        result = engine.synthesize(
            paths or (),
            local_model=local_model,
            output=output,
            count=count,
            epsilon=epsilon,
            delta=delta,
            vector=vector,
            agent=agent,
            only_failed=only_failed,
            labels=labels,
            format=format,
            field_map=field_map,
            seed=seed,
        )
    for warning in () if quiet else result.warnings:
        warn(warning)
    if as_json:
        print_json(result.to_json())
    elif not quiet:
        print_synthesis(new_console(), result)
