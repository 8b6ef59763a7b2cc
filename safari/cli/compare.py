from safari.cli.output import ReportOutput
from safari.cli.triage_output import check_reports, finish, page_writer, watching
from safari.commands import compare as command


def compare(options: command.CompareOptions, output: ReportOutput) -> None:
    """Compare two versions of an agent, task by task."""
    from safari.reports.terminal.compare import print_comparison

    paths = [options.old, options.new]
    check_reports(output, *paths, options.labels, options.old_labels, options.new_labels, options.causes)
    with watching(paths, output) as on_run:
        result = command.compare(options, on_run, page_writer(output))
    finish(result, output, lambda: print_comparison(result))
