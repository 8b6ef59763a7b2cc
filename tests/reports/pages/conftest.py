import pytest

from safari.reports.html.report import HtmlReport
from support.browser import chromium, find_chromium
from support.reports import write


@pytest.fixture(scope="package")
def browser():
    if not find_chromium():
        pytest.skip("the browser tests need chromium on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def report(tmp_path):
    return lambda *outcomes: write(HtmlReport, tmp_path / "report.html", outcomes)
