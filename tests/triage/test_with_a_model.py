"""`safari causes` with a scripted model, which tests the plumbing and never accuracy."""

import json
import runpy
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

import safari
from support.investigations import command, model_flags
from support.nightly import CARD, LATE, analyst, fits_schema, refund_run, two_bugs, write_runs
from support.provider import Provider, status
from support.scripted import refusal


@pytest.fixture
def night(tmp_path):
    return write_runs(tmp_path / "night.jsonl", two_bugs(10, 20))


def by_model(record, part="causes"):
    return {each["name"]: each for each in record[part] if each["basis"] == "model"}


def test_faults_are_grouped_counted_on_both_sides_and_free_the_next_night(cli, night, tmp_path):
    with Provider(analyst) as provider:
        flags = ("causes", night, *model_flags(provider), "--save", tmp_path / "causes.json", "--json")
        first = cli(*flags, "--jobs", 2)
        asked = len(provider.requests)
        again = cli(*flags)
        assert len(provider.requests) == asked and not provider.rejections
    found = by_model(first.record)
    late = found[LATE["name"]]
    assert (
        first.code == 0 and fits_schema("causes", first.record) and set(found) == {LATE["name"], CARD["name"]}
    )
    assert (late["failed"], late["passed"]) == ({"count": 10, "total": 20}, {"count": 0, "total": 20})
    assert late["rule"]["quote"] == "only within 30 days" and late["examples"][0]["step"] == 4
    assert "over 30" in late["also"][0] and len(first.record["causes"]) == 2
    assert [record["model"]["investigated"] for record in (first.record, again.record)] == [10, 0]
    assert by_model(again.record) == found


def test_the_runs_that_suggested_a_behaviour_are_no_evidence_for_it(cli, tmp_path):
    path = write_runs(tmp_path / "night.jsonl", two_bugs(1, 12))
    with Provider(analyst) as provider:
        record = cli("causes", path, *model_flags(provider), "--json").record
    leads = by_model(record, "leads")
    assert not record["causes"] and [each["p_adjusted"] for each in leads.values()] == [1, 1]


def test_without_outcomes_two_bugs_are_counted_apart(cli, tmp_path):
    path = write_runs(tmp_path / "night.jsonl", [{"messages": run["messages"]} for run in two_bugs(1, 0)])
    with Provider(analyst) as provider:
        found = by_model(cli("causes", path, *model_flags(provider), "--json").record)
    assert [each["unlabelled"] for each in found.values()] == [{"count": 1, "total": 2}] * 2


def test_a_large_batch_is_sampled_and_a_dry_run_sends_nothing(cli, night):
    with Provider(analyst) as provider:
        estimate = cli("causes", night, *model_flags(provider), "--sample", 4, "--dry-run", "--json").record
        assert not provider.requests and fits_schema("causes", estimate)
        record = cli("causes", night, *model_flags(provider), "--sample", 4, "--json").record
    usage, expected = record["model"]["usage"], estimate["estimate"]
    assert record["model"]["judged"] == expected["judged"] == 8
    assert expected["min_tokens"] / 2 < usage["input_tokens"] < expected["max_tokens"]


def test_many_trials_of_one_task_do_not_fill_the_sample(cli, tmp_path):
    runs = [refund_run(n, slips=True) | {"task_id": f"task-{n % 3}"} for n in range(12) if n % 3 < 2]
    with Provider(analyst) as provider:
        flags = write_runs(tmp_path / "night.jsonl", runs), *model_flags(provider), "--sample", 4, "--json"
        record = cli("causes", *flags).record
    found = by_model(record) | by_model(record, "shared") | by_model(record, "leads")
    assert [found[each["name"]]["failed"] for each in (LATE, CARD)] == [{"count": 2, "total": 4}] * 2


def test_the_python_function_takes_a_price_and_an_output_cap(night):
    with Provider(analyst) as provider:
        options = {"model": "openai/test", "base_url": provider.url, "context_window": 32_000, "sample": 4}
        result = safari.causes(night, **options, price=(1, 1), max_output_tokens=1234)
    usage = result.to_json()["model"]["usage"]
    assert usage["cost"] == pytest.approx((usage["input_tokens"] + usage["output_tokens"]) / 1e6)
    assert all("1234" in json.dumps(body) for body in provider.bodies)


def test_one_budget_covers_all_stages_and_running_out_is_inconclusive(cli, night):
    with Provider(analyst) as provider:
        done = cli("causes", night, *model_flags(provider), "--max-tokens", 40_000, "--json")
    usage = done.record["model"]["usage"]
    assert (done.code, done.record["status"]) == (3, "inconclusive")
    assert 0 < usage["input_tokens"] + usage["output_tokens"] <= 40_000


@pytest.mark.parametrize("stage", ["careful judge", '{"behaviours"'])
def test_a_refusal_is_never_a_count(cli, night, stage):
    with Provider(lambda request: refusal() if stage in request.system else analyst(request)) as provider:
        done = cli("causes", night, *model_flags(provider), "--sample", 3, "--json")
    assert done.code == 3 and not by_model(done.record)
    assert all(each["failed"]["total"] == 0 for each in by_model(done.record, "leads").values())


def test_a_refused_key_stops_early(cli, night):
    with Provider(lambda request: status(401)) as provider:
        done = cli("causes", night, *model_flags(provider))
    assert done.code == 4 and len(provider.bodies) <= 3 and "Nothing" not in done.out


def test_compare_counts_saved_questions_on_both_sides(cli, tmp_path):
    old, new = (
        write_runs(tmp_path / f"{s}.jsonl", [refund_run(3 * n, s) for n in range(3)]) for s in (False, True)
    )
    with Provider(analyst) as provider:
        cli("causes", new, *model_flags(provider), "--save", tmp_path / "causes.json")
        done = cli(
            "compare", old, new, "--causes", tmp_path / "causes.json", *model_flags(provider), "--json"
        )
    change = done.record["causes"][0]
    assert (change["name"], change["old"]["count"], change["new"]["count"]) == (LATE["name"], 0, 3)
    assert "only a model can count" in cli("compare", old, new, "--causes", tmp_path / "causes.json").err


@pytest.mark.skipif(not find_spec("distributed"), reason="needs the dask extra")
def test_a_cluster_gives_the_same_causes_and_usage(cli, tmp_path):
    helpers = runpy.run_path(str(Path(__file__).parents[1] / "batch" / "test_cluster.py"))
    path, cluster = write_runs(tmp_path / "night.jsonl", two_bugs(1, 2)), helpers["LocalCluster"](tmp_path)
    try:
        cluster.add_worker()
        with Provider(analyst) as provider:
            flags = ("causes", path, *model_flags(provider), "--max-tokens", 10**6, "--no-cache", "--json")
            done = subprocess.run(command(*flags, "--scheduler", cluster.address), capture_output=True)
            assert json.loads(done.stdout) == cli(*flags).record
    finally:
        helpers["stop"](cluster.processes)
