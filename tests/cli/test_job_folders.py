"""The commands on a job's folder."""

import json

import pytest

from support.jobs import NO_RUNNER, atif, harbor_trial, write

SECRET = "ghp_" + "a1B2" * 9


def test_a_clean_job_passes_a_gate_and_one_with_a_trial_that_was_not_graded_does_not(cli, tmp_path):
    job = tmp_path / "job"
    harbor_trial(job, "a", 1)
    write(job / "result.json", {"n_total_trials": 1})
    assert cli("score", job, "--fail-above", "0.999").code == 0
    harbor_trial(job, "b", 0, output=NO_RUNNER)
    assert cli("score", job, "--fail-above", "0.999").code == 3
    assert cli("score", job, "--fail-above", "0.999", "--exclude", "b__*").code == 0


def test_a_trial_that_never_started_is_named_and_gets_no_score(cli, tmp_path):
    folder = harbor_trial(tmp_path, "a", None, log=False, raised=("RuntimeError", f"No image for {SECRET}"))
    result = cli("score", folder, "--json")
    run = result.record["run"]
    assert (result.code, run["id"], run["passed"], run["graded"]) == (2, "a__x1", None, False)
    assert run["outcome_reason"].startswith("the trial never started: RuntimeError")
    assert SECRET not in result.out


@pytest.mark.parametrize("holder", ["party_evidence", "grader_evidence"])
def test_verify_checks_quotes_of_the_graders_output(cli, tmp_path, holder):
    folder = harbor_trial(tmp_path, "a", 0, output=NO_RUNNER)
    record = cli("investigate", folder, "--json").record
    for quote, code in (("curl", 0), ("wget", 1)):
        quotes = [{"step": None, "quote": quote, "start": 0, "end": 4}]
        finding = {"step": 0, "evidence": [], "grader_evidence": quotes}
        added = {holder: quotes} if holder == "party_evidence" else {"findings": [finding]}
        assert cli("verify", write(tmp_path / "report.json", json.dumps(record | added))).code == code


def test_verify_asks_for_the_labels_that_name_the_graders_output(cli, tmp_path):
    log = write(tmp_path / "run.json", atif())
    write(tmp_path / "out.txt", NO_RUNNER)
    labels = write(tmp_path / "labels.csv", "id,passed,grader_log\nrun.json,false,out.txt\n")
    record = cli("investigate", log, "--json").record
    quotes = [{"step": None, "quote": "curl", "start": 0, "end": 4}]
    report = write(tmp_path / "report.json", record | {"party_evidence": quotes})
    assert "--labels" in cli("verify", report, "--json").record["differences"][0]
    assert cli("verify", report, "--labels", labels).code == 0


def test_investigate_names_the_grader_and_its_report_verifies(cli, tmp_path):
    job = tmp_path / "job"
    harbor_trial(job, "a", 0, output=NO_RUNNER.replace("pytest:", f"{SECRET} pytest:"))
    result = cli("investigate", job, "--json")
    assert (result.record["party"], result.record["findings"][0]["kind"]) == ("grader", "no_test_ran")
    assert SECRET not in result.out
    assert cli("verify", write(tmp_path / "report.json", result.out)).code == 0
    assert cli("investigate", job, "--json", "--no-use-grader").record["findings"] == []


def test_a_trial_with_no_log_has_no_suspects(cli, tmp_path):
    folder = harbor_trial(tmp_path, "a", None, log=False, raised=("RuntimeError", "No image."))
    record = cli("investigate", folder, "--json").record
    assert (record["status"], record["party"], record["faults"]) == ("inconclusive", "environment", [])
