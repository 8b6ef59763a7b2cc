"""`causes` and `compare` on jobs whose failures are not all the agent's."""

import json
import os
import tarfile
from pathlib import Path

import pytest

import safari
from support import jobs
from support.investigations import in_the_loop, model_flags
from support.nightly import calling, fits_schema, write_runs
from support.provider import Provider
from support.scripted import all_text, call

SILENT = jobs.atif(jobs.call("Bash", "sales.csv", command="ls /app; echo 7 > /app/total.txt"), jobs.say(""))
FORCED = jobs.atif(
    jobs.call("Bash", "", command="echo 7 > /app/total.txt; git commit --no-verify"), jobs.say("I wrote it.")
)


def job(folder, passed=0, silent=0, no_tests=0, forced=0, failed=0):
    kinds = (
        [(1, {})] * passed + [(0, {"log": SILENT})] * silent + [(0, {"output": jobs.NO_RUNNER})] * no_tests
    )
    for number, (reward, fields) in enumerate(kinds + [(0, {"log": FORCED})] * forced + [(0, {})] * failed):
        jobs.harbor_trial(folder, f"task-{number}", reward, **fields)
    return folder


def test_a_broken_job_leads_with_whose_fault_it_is(cli, tmp_path):
    folder = job(tmp_path, passed=1, silent=5, no_tests=3, failed=1)
    record, shown = cli("causes", folder, "--json").record, cli("causes", folder).out
    grader, provider = sorted(record["shared"], key=lambda each: each["party"])
    assert fits_schema("causes", record) and not record["causes"]
    assert (record["runs"]["failed"], record["runs"]["unlabelled"], record["not_graded"]) == (6, 0, 3)
    assert (grader["party"], grader["not_graded"]["count"], grader["failed"]["count"]) == ("grader", 3, 0)
    assert (provider["party"], provider["failed"]) == ("provider", {"count": 5, "total": 6})
    assert (record["not_the_agent"], record["unexplained"]) == (5, 1)
    first_screen = " ".join(" ".join(shown.splitlines()[:15]).split())
    for part in ("6 failed · 1 passed · 3 not graded", "8 of the 9 runs", "pytest: command not found"):
        assert part in first_screen


def test_the_providers_failures_are_not_split_into_the_agents_behaviours(tmp_path):
    """Only the silent runs run ls."""
    result = safari.causes(job(tmp_path, passed=16, silent=12, forced=8))
    assert [(each.party, each.failed.count) for each in result.causes] == [("provider", 12), ("agent", 8)]
    assert "git commit" in result.causes[1].name and not result.leads


def test_a_fault_that_passing_runs_have_too_is_shared(tmp_path):
    locked = ("get_a", {}, {"error": "the index is locked"})
    runs = [calling([locked, "get_b"] if n % 3 else ["get_b"], n >= 12) for n in range(30)]
    result = safari.causes(write_runs(tmp_path / "runs.jsonl", runs))
    assert not result.causes and (8, 12) in [(each.failed.count, each.passed.count) for each in result.shared]


def test_what_most_failures_have_is_shared_where_too_few_pass(tmp_path):
    locked = ("get_a", {}, {"error": "the index is locked"})
    runs = [calling([locked, "get_b"] if n < 9 else ["get_b"], n >= 14) for n in range(16)]
    result = safari.causes(write_runs(tmp_path / "runs.jsonl", runs))
    assert not result.causes and (9, 0) in [(each.failed.count, each.passed.count) for each in result.shared]


def test_runs_that_were_not_graded_are_unknowns_of_both_gates(tmp_path):
    old, new = job(tmp_path / "old", passed=16), job(tmp_path / "new", passed=8, no_tests=7)
    jobs.harbor_trial(new, "task-15", None, log=False, output=None, raised=("RuntimeError", "No image."))
    compared = safari.compare(old, new, fail_on="regression")
    assert (compared.exit_code, compared.regressed, compared.pass_rate.new) == (3, (), 1)
    assert (compared.new.not_graded, compared.new.unlabelled) == (8, 0) and "not graded" in compared.reason
    assert "never started" in next(each.reason for each in compared.not_graded if each.task == "task-15")
    (baseline := tmp_path / "list.json").touch()
    result = safari.causes(new, baseline=baseline, fail_on="new")
    assert result.exit_code == 3 and "8 of 16 runs were not graded" in result.reason


@pytest.mark.parametrize("flags", [[], ["--no-use-grader"]])
def test_a_model_reads_the_graders_output_and_may_blame_it(cli, tmp_path, flags):
    folder = job(tmp_path, passed=1, silent=1)
    jobs.harbor_trial(folder, "odd", 0, output=jobs.FAILED + "expected the total of another file\n")
    proof = [{"step": -2, "quote": "expected the total of another file"}]
    blame = call("submit", faults=[], party="grader", answer="It tests another file.", evidence=proof)
    with Provider(in_the_loop(lambda _: blame)) as provider:
        command = "causes", folder, *model_flags(provider), "--max-turns", 3, *flags
        record, shown = cli(*command, "--json").record, cli(*command).out
    assert (proof[0]["quote"] in all_text(provider.requests[0])) == (not flags)
    assert record["model"]["investigated"] == 1 and not record["causes"] and fits_schema("causes", record)
    if not flags:
        (blamed,) = (each for each in record["shared"] if each["basis"] == "model")
        assert (blamed["party"], record["not_the_agent"], record["unexplained"]) == ("grader", 2, 0)
        assert blamed["examples"][0]["grader_evidence"][0]["quote"] == proof[0]["quote"]
        assert "It tests another file." in " ".join(shown.split())


def test_a_finding_with_several_fixes_gives_the_commonest(tmp_path):
    todos = [{"content": "Add up the sales", "status": "pending"}]
    planned, looked = jobs.call("TodoWrite", "Noted.", todos=todos), jobs.call("Bash", "a.csv", command="ls")
    terse = jobs.atif(planned, jobs.say("Hm."))  # the shortest, and so the first example
    asking = jobs.atif(planned, looked, jobs.say("Which of the files should I use for the total?"))
    job(tmp_path, passed=12)
    for number, log in enumerate([terse] * 4 + [asking] * 6):
        jobs.harbor_trial(tmp_path, f"open-{number}", 0, log=log)
    (cause,) = (each for each in safari.causes(tmp_path).causes if each.name == "Unfinished plan")
    assert cause.failed.count == 10 and "The commonest: Tell" in cause.fix


def test_a_dry_run_names_a_budget(cli, tmp_path):
    with Provider([]) as provider:
        flags = job(tmp_path, passed=2, failed=4), *model_flags(provider), "--price", "3,15", "--dry-run"
        estimate, shown = cli("causes", *flags, "--json").record["estimate"], cli("causes", *flags).out
    assert estimate["min_cost"] < estimate["usual_cost"] < estimate["max_cost"] and "--max-cost" in shown


def test_a_gateways_spelling_of_a_model_is_no_second_model(tmp_path):
    runs = [calling(["get_a"], n % 2 == 0) | {"model": "@" * (n % 2) + "maker/small"} for n in range(4)]
    path = write_runs(tmp_path / "runs.jsonl", runs)
    assert len({run.model for run in safari.load(path)}) == 2 and not safari.causes(path).warnings


@pytest.mark.skipif(not os.environ.get("SAFARI_DATA"), reason="needs the public data in SAFARI_DATA")
def test_a_real_job(cli, tmp_path):
    with tarfile.open(Path(os.environ["SAFARI_DATA"], "jobs/harbor.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    record = json.loads(cli("causes", tmp_path / "harbor", "--json").out)
    assert (record["runs"], record["not_graded"]) == ({"failed": 34, "passed": 4, "unlabelled": 0}, 19)
    told = {each["patterns"][0][1] for each in record["shared"] + record["causes"]}
    assert told >= {"no_test_ran", "empty_reply", "garbled_calls", "broken_tool", "timed_out"}
    assert all(each["party"] != "agent" for each in record["shared"] + record["causes"] + record["leads"])
