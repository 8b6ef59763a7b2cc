"""The pages of `causes` and `compare`."""

from safari import __version__
from safari.reports.html.report import _read, _templates
from safari.reports.summary import causes, compare
from safari.triage.compare_result import VersionComparison
from safari.triage.result import Causes


def triage_page(result: Causes | VersionComparison) -> str:
    return _templates.get_template(f"{result.safari}.html").render(
        result=result,
        causes=causes,
        compare=compare,
        version=__version__,
        style=_read("page.css", "triage.css"),
    )
