"""What holds for the HTML file without a browser, and for all three reports."""

import html
import re
import tracemalloc
from contextlib import closing
from dataclasses import replace

import pytest

from safari.answers.evidence import GraderEvidence
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.reports.html import run_links
from safari.reports.html.report import HtmlReport
from safari.reports.junit import JUnitReport
from safari.reports.markdown import MarkdownReport
from support.investigations import EXAMPLES, INVOICE, run_of, write_log
from support.nightly import calling, write_runs
from support.reports import SECRET, fault, investigation, outcome, packed_runs, unreadable, write

KINDS = [JUnitReport, MarkdownReport, HtmlReport]


@pytest.mark.parametrize("command", ["investigate", "score"])
@pytest.mark.parametrize("flag", ["--redact", "--no-redact"])
def test_secrets_are_masked_unless_asked(cli, tmp_path, command, flag):
    leaky = [{**message, "content": f"{message['content']} {SECRET}"} for message in INVOICE]
    log = write_log(tmp_path / "run.jsonl", [*leaky, {"role": "assistant", "name": SECRET, "content": "Hi"}])
    files = {f"--{kind}": tmp_path / kind for kind in ("junit", "markdown", "html")}
    assert cli(command, log, flag, *(part for pair in files.items() for part in pair)).code == 0
    everything = str([packed_runs(files["--html"]), *(path.read_bytes() for path in files.values())])
    assert (SECRET[4:].lower() in everything.lower()) == (flag == "--no-redact")


@pytest.mark.parametrize("command", ["causes", "compare"])
def test_the_runs_and_grader_logs_behind_a_result_are_masked(cli, tmp_path, command):
    edit = ("Write", {"file_path": f"{SECRET}.py", "content": f"KEY = '{SECRET}'"}, "Written.")
    runs = write_runs(tmp_path / "runs.jsonl", [calling([edit], n % 2 == 0, f"t{n}") for n in range(4)])
    (tmp_path / "graded.txt").write_text(f"1 failed, with {SECRET}")
    (tmp_path / "labels.csv").write_text("id,grader_log\nr1,graded.txt\n")
    paths, page = [runs] * (1 + (command == "compare")), tmp_path / "r.html"
    cli(command, *paths, "--labels", tmp_path / "labels.csv", "--html", page)
    packed = packed_runs(page)
    assert any(run["grader"].startswith("1 failed") for run in packed) and all(run["edits"] for run in packed)
    assert SECRET[4:] not in str(packed) + page.read_text(encoding="utf-8")


def test_a_page_too_small_for_all_runs_keeps_the_failed_ones_and_has_no_dead_link(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(run_links, "MOST_RUNS", 5)
    runs = [calling(["drop_a" if n >= 12 else "get_a"], n < 12) for n in range(20)]
    cli("causes", write_runs(tmp_path / "runs.jsonl", runs), "--html", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    held = set(re.findall(r'<article id="run-(\d+)', text))
    assert len(held) == 5 and min(map(int, held)) > 12 and set(re.findall(r'href="#run-(\d+)', text)) == held
    assert "15 runs cannot be opened" in text


@pytest.mark.parametrize("kind", KINDS)
def test_whose_fault_it_is_the_graders_words_and_the_answer(tmp_path, kind):
    said = (GraderEvidence("no pytest", 0, 9),)
    found = Finding("loop", 0, "No test ran.", "Install it.", (), Party.ENVIRONMENT, said)
    proof = {"party": Party.GRADER, "party_evidence": (GraderEvidence("no network", 0, 10),)}
    excused = outcome(investigation(status="not_the_agent", findings=(found,), answer="All sound", **proof))
    excused = replace(excused, run=replace(excused.run, graded=False, outcome_reason="the verifier broke"))
    path = write(kind, tmp_path / "r", [excused, outcome(investigation(fault(showed_at=7)))])
    text = re.sub("</?(?:a|b|span)\\b[^>]*>", "", html.unescape(path.read_text(encoding="utf-8")))
    told = ["Not the agent", "The fault is the grader's", "no network", "All sound", "at step 7"]
    for words in [*told, "the environment's fault", "no pytest", "Not graded: the verifier broke"]:
        assert words in text


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_that_leaves_the_gate_undecided_says_so(tmp_path, kind):
    for is_undecided in (True, False):
        outcomes = [outcome(investigation(status="no_fault"), gate_undecided=is_undecided)] * 2
        text = write(kind, tmp_path / "r", outcomes).read_text(encoding="utf-8")
        assert bool(re.search("(?i)gate (is )?undecided", text)) == is_undecided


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
        basis = "guess" if status == "suspects" else "model"
        outcomes = [outcome(investigation(fault(basis=basis), status=status))] * 2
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
