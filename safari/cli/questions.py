import sys

from safari.cli.output import JsonOutput
from safari.commands import questions as command


def questions(options: command.QuestionsOptions, shown: JsonOutput) -> None:
    """Write a rubric of yes/no questions for a task, to edit and commit."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.optimize import print_rubric

    made, file = command.questions(options), options.output_file
    for warning in made.warnings:
        warn(warning)
    if shown.as_json:
        print_json(made.to_json(str(file) if file else None))
    elif file:
        print_rubric(new_console(), made, file)
    else:
        sys.stdout.write(made.rubric.to_text())
