from safari.cli.output import ReportOutput
from safari.cli.triage_output import check_reports, finish, page_writer, watching
from safari.commands import causes as command
from safari.errors import UsageError


def causes(options: command.CausesOptions, output: ReportOutput) -> None:
    """Name the behaviours that set failed runs apart from passing ones."""
    from safari.reports.terminal.causes import print_causes

    if options.dry_run and output.files:
        raise UsageError("--dry-run finds nothing to put in --junit, --markdown or --html")
    paths = options.logs
    check_reports(output, *paths, options.labels, options.baseline, options.save, options.pin)
    with watching(paths, output) as on_run:
        result = command.causes(options, on_run, page_writer(output))
    finish(result, output, lambda: print_causes(result))
