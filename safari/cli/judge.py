from safari.cli.output import BatchOutput
from safari.commands import judge as command


def judge(options: command.JudgeOptions, output: BatchOutput) -> None:
    """Answer yes/no questions about runs, or about rows of input and output.

    Needs --model PROVIDER/NAME, or --model local for a small model on the CPU with no key.
    """
    from safari.cli.driver import drive
    from safari.reports.terminal.judge import VerdictsView

    drive(command.judge(options), VerdictsView(), output)
