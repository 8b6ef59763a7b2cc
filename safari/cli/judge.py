from typing import Annotated

from typer import Option

from safari.cli.output import BatchOutput
from safari.commands import judge as command


def judge(
    options: command.JudgeOptions,
    output: BatchOutput,
    fail_under: Annotated[
        float | None, Option(metavar="X", help="Exit with 1 if a score is under X (0 to 1).")
    ] = None,
) -> None:
    """Answer yes/no questions about runs, or about rows of input and output.

    Needs --model PROVIDER/NAME, or --model local for a small model on the CPU with no key.
    """
    from safari.cli.driver import drive
    from safari.reports.terminal.judge import VerdictsView

    drive(command.judge(options, fail_under), VerdictsView(fail_under), output)
