"""How findings and guesses reach the user and the model. The ranking is fixed here, to test only that."""

from dataclasses import replace

import pytest

from safari.answers.evidence import Evidence
from safari.answers.faults import Ranking
from safari.answers.findings import Finding
from safari.masking import NO_MASK
from safari.mcp_server.session import McpSession
from support.investigations import AGREE, model_flags, solver, write_log
from support.provider import Provider
from support.reports import fault
from support.scripted import call, last_text

QUOTE = Evidence(2, "Total due: 1,400", 11, 27)
FINDING = Finding("odd_total", 3, "Wrote 4,100 for 1,400.", "Copy the total.", (QUOTE,))
GUESSES = tuple(
    fault(n, agent=who, basis="guess") for n, who in [(4, "planner"), (1, "billing"), (0, "user")]
)


@pytest.fixture
def finds(monkeypatch):
    def fix(*findings):
        suspects = (*(fault(one.step, agent="billing", basis="finding") for one in findings), *GUESSES)
        for module in ("investigation.investigator", "mcp_server.session"):
            monkeypatch.setattr(f"safari.{module}.rank", lambda *_, **__: Ranking(suspects, (), findings))

    return fix


def test_a_finding_comes_first_with_its_evidence_and_fix_and_trips_the_gate(cli, log, finds):
    finds(FINDING)
    result = cli("investigate", log, "--fail-on", "finding")
    parts = ["1 finding", "step 3 · odd total", FINDING.summary, QUOTE.quote, FINDING.fix, "steps 4, 1 or 0"]
    assert result.code == 1 and sorted(parts, key=result.out.index) == parts
    assert cli("investigate", log, "--json").record["findings"][0]["kind"] == "odd_total"


def test_with_no_finding_no_report_accuses_a_step(cli, log, finds, tmp_path):
    finds()
    files = {flag: tmp_path / flag for flag in ("junit", "markdown", "html")}
    flags = [part for flag, file in files.items() for part in (f"--{flag}", file)]
    result = cli("investigate", log, "--fail-on", "finding", *flags)
    assert result.code == 0
    for text in result.out, *(file.read_text() for file in files.values()):
        assert "No sign of a fault that code can see" in text and "steps 4, 1 or 0" in text
        assert not any(words in text for words in ("wrong plan", "Went wrong", "Mend it"))


def test_a_batch_counts_runs_by_kind_of_finding_and_never_by_guess(cli, log, finds):
    write_log(log.with_name("second.jsonl"))
    finds(FINDING, replace(FINDING, step=4))
    assert "2  odd total" in cli("investigate", log.parent).out
    finds()
    assert "wrong plan" not in (out := cli("investigate", log.parent).out) and "auses" not in out


def test_a_model_gets_findings_as_facts_and_cannot_clear_them(cli, log, finds):
    finds(FINDING)
    with Provider(solver) as model:
        record = cli("investigate", log, *model_flags(model), "--json").record
    opening = last_text(model.requests[0])
    assert FINDING.summary in opening.split("Facts that code found")[1]
    assert "Went wrong" not in opening and "guess" not in opening.lower()
    assert (record["findings"][0]["step"], record["faults"][0]["basis"]) == (3, "model")
    with Provider([call("submit", faults=[], evidence=[{"step": 4, "quote": "I paid"}]), AGREE]) as model:
        result = cli("investigate", log, *model_flags(model), "--no-cache", "--fail-on", "finding")
    assert result.code == 1 and "1 finding" in result.out and "The model found no fault" in result.out


def test_mcp_gives_findings_apart_from_guesses(log, finds):
    session = McpSession([log.parent], NO_MASK)
    session.call("open_run", {"path": log.name})
    finds(FINDING)
    assert f"Fix: {FINDING.fix}" in (text := session.call("suspects", {})) and "Went wrong" not in text
    finds()
    assert session.call("suspects", {}).startswith("No findings")


def test_verify_checks_the_quotes_of_findings_and_tells_a_new_reading_from_a_new_log(
    cli, log, finds, tmp_path
):
    report = tmp_path / "report.json"
    for step, code in (2, 0), (1, 1):
        finds(replace(FINDING, evidence=(replace(QUOTE, step=step),)))
        report.write_text(cli("investigate", log, "--json").out)
        assert (result := cli("verify", report)).code == code
    assert "the file is unchanged" in result.out and "elsewhere in step 2" in result.out


def test_a_findings_text_stays_inert_in_the_terminal(cli, log, finds):
    text = "[/etc/passwd] [bold]x \x1b]52;c;aGk=\x07 \x9b31m \u202e :smile:"
    finds(Finding("odd_total", 3, text, text, (replace(QUOTE, quote=text),)))
    out = cli("investigate", log).out
    assert out.count("[/etc/passwd] [bold]x") == 3 and not set("\x1b\x07\x9b\u202e😄") & set(out)
