from pathlib import Path

import pytest

import safari
from safari.answers.reports import Reports
from safari.errors import InputError
from support.investigations import INVOICE, write_log
from support.saved_results import attributed, offline, replayed, save


def ranked(tmp_path, run, *records):
    steps = Reports([save(tmp_path / "report.json", *records)]).ranked_steps(run)
    return [(each.step, each.basis) for each in steps]


def test_steps_keep_their_rank_and_basis(tmp_path, invoice_run):
    report = offline(invoice_run)
    steps = Reports([save(tmp_path / "report.json", report)]).ranked_steps(invoice_run)
    assert steps[0].basis == "finding"
    assert [(each.step, each.basis, each.confidence) for each in steps] == [
        (fault["step"], fault["basis"], fault["confidence"]) for fault in report["faults"]
    ]


def test_the_surest_result_leads(tmp_path, invoice_run):
    records = replayed(invoice_run, 1), attributed(invoice_run, 4), offline(invoice_run)
    assert ranked(tmp_path, invoice_run, *records)[:3] == [(1, "replay"), (4, "model"), (3, "finding")]


def test_a_lead_is_a_guess(tmp_path, invoice_run):
    assert ranked(tmp_path, invoice_run, replayed(invoice_run, 1, "inconclusive")) == [(1, "guess")]
    assert ranked(tmp_path, invoice_run, attributed(invoice_run, 4, verified=False)) == [(4, "guess")]


def test_a_report_about_another_run_is_refused(tmp_path, invoice_run):
    (other,) = safari.load(write_log(tmp_path / "other.jsonl", INVOICE[:3]))
    with pytest.raises(InputError, match=r"is about .*other\.jsonl .* and not about"):
        ranked(tmp_path, invoice_run, offline(other))


def test_a_changed_log_is_refused(tmp_path, invoice_run):
    report = offline(invoice_run)
    (changed,) = safari.load(write_log(Path(invoice_run.path), INVOICE[:4]))
    with pytest.raises(InputError, match="has changed since"):
        ranked(tmp_path, changed, report)


def test_a_step_outside_the_run_is_refused(tmp_path, invoice_run):
    with pytest.raises(InputError, match="names step 50"):
        ranked(tmp_path, invoice_run, replayed(invoice_run, 50))


def test_a_log_is_found_beside_its_report(tmp_path):
    log = write_log(tmp_path / "logs" / "invoice.jsonl")
    report = offline(safari.load(log)[0])
    report["run"]["path"] = "logs/invoice.jsonl"
    reports = Reports([save(tmp_path / "report.json", report, report)])
    assert [reports.log_of(info) for info in reports.runs] == [log]
    log.unlink()
    with pytest.raises(InputError, match="name the log too"):
        reports.log_of(reports.runs[0])
