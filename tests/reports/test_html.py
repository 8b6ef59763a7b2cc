"""What holds for the HTML file without a browser, and for all three reports."""

import base64
import gzip
import json
import re
import tracemalloc
from contextlib import closing

import pytest

from safari.reports.html.report import HtmlReport
from safari.reports.junit import JUnitReport
from safari.reports.markdown import MarkdownReport
from support.investigations import EXAMPLES, INVOICE, run_of, write_log
from support.reports import SECRET, fault, investigation, outcome, unreadable, write

KINDS = [JUnitReport, MarkdownReport, HtmlReport]


def packed_runs(path):
    blocks = re.findall(r'octet-stream">([^<]*)<', path.read_text(encoding="utf-8"))
    return [json.loads(gzip.decompress(base64.b64decode(block))) for block in blocks]


@pytest.mark.parametrize("command", ["investigate", "score"])
@pytest.mark.parametrize("flag", ["--redact", "--no-redact"])
def test_secrets_are_masked_unless_asked(cli, tmp_path, command, flag):
    leaky = [{**message, "content": f"{message['content']} {SECRET}"} for message in INVOICE]
    log = write_log(tmp_path / "run.jsonl", [*leaky, {"role": "assistant", "name": SECRET, "content": "Hi"}])
    files = {f"--{kind}": tmp_path / kind for kind in ("junit", "markdown", "html")}
    assert cli(command, log, flag, *(part for pair in files.items() for part in pair)).code == 0
    everything = str([packed_runs(files["--html"]), *(path.read_bytes() for path in files.values())])
    assert (SECRET[4:].lower() in everything.lower()) == (flag == "--no-redact")


@pytest.mark.parametrize("kind", KINDS)
def test_a_secret_in_a_name_is_masked(tmp_path, kind):
    assert SECRET.encode() not in write(kind, tmp_path / "r", [unreadable(name=SECRET)]).read_bytes()


def test_an_investigation_has_the_scorers_curve(cli, tmp_path):
    scored = cli("score", EXAMPLES / "run.jsonl", "--json").record
    cli("investigate", EXAMPLES / "run.jsonl", "--html", tmp_path / "r.html")
    (run,) = packed_runs(tmp_path / "r.html")
    assert run["risks"] == pytest.approx([step["risk"] for step in scored["steps"]], abs=6e-4)
    assert run["lanes"] == ["system", "user", "planner", "billing-agent", "payments-agent", "tools"]


def test_the_quietest_agents_share_a_lane(tmp_path):
    run = run_of(*["Working."] * 30)
    for step in run.steps:
        step.agent = f"agent-{min(step.index, 19)}"
    (page,) = packed_runs(write(HtmlReport, tmp_path / "r.html", [outcome(investigation(fault()), run)]))
    assert page["lanes"][-2:] == ["agent-19", "13 others"]


def test_workers_make_the_same_file(cli, tmp_path):
    logs = [EXAMPLES / "run.jsonl", EXAMPLES / "passing.jsonl"]
    for jobs in "12":
        assert cli("investigate", *logs, "--jobs", jobs, "--html", tmp_path / jobs).code == 0
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("status", ["suspects", "inconclusive"])
def test_what_is_unverified_never_reads_as_a_finding(tmp_path, kind, status):
    def words(status):
        outcomes = [outcome(investigation(fault(), status=status))] * 2
        return write(kind, tmp_path / "r", outcomes).read_text(encoding="utf-8")

    finding = re.compile(r'evidence checked|\bFault\b|\bCauses?\b|class="[^"]*\bbad\b')
    assert finding.search(words("attributed"))
    assert not finding.search(words(status))
    assert ("a guess" if status == "suspects" else "1?") in words(status)


@pytest.mark.parametrize("kind", KINDS)
def test_memory_stays_flat(kind):
    one = outcome(investigation(fault(summary="Wrong. " * 100)))
    with closing(kind("investigate")) as report:
        report.add(one)
        tracemalloc.start()
        try:
            for _ in range(300):
                report.add(one)
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held < 300 * len(one.result.faults[0].summary) / 2
