"""Files in `v2/`, which commit f1e6217 wrote, still open whole."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.provider import Fault, Provider

V2 = Path(__file__).parent / "v2"
REPORTS = ("report_offline.jsonl", "report_model.jsonl")


class Declining(Provider):
    """The agent's model, which takes any request."""

    def answer(self, path, headers, body):
        message = {"role": "assistant", "content": "I cannot help."}
        return Fault({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


def stored(name):
    return json.loads((V2 / name).read_bytes())


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    """Some commands write to the files that they read."""
    monkeypatch.chdir(shutil.copytree(V2, tmp_path / "v2"))


@pytest.mark.parametrize("profile", stored("risks.json"))
def test_a_profile_gives_the_risks_that_it_gave(profile, cli):
    for before in stored("risks.json")[profile]:
        now = cli("score", *before["log"], "--profile", profile, "--json").record
        assert [step["risk"] for step in now["steps"]] == before["steps"], before["log"]
        assert (now["risk"], now["first_alarm_step"]) == (before["risk"], before["first_alarm_step"])


def test_a_recording_has_the_steps_and_the_outcome_that_it_had(cli):
    before, now = stored("recording_shown.json"), cli("show", "recording.jsonl", "--json").record
    assert (now["task"], now["warnings"]) == (before["task"], [])
    assert {key: now["run"][key] for key in before["run"]} == before["run"]
    for old, new in zip(before["steps"], now["steps"], strict=True):
        for result in new["results"]:
            assert result.pop("is_declined") is False  # a later key
        assert {key: new[key] for key in old} == old


def test_a_recording_is_replayed_and_unfinished_tries_are_resumed(cli):
    """The name of a file of tries depends on the machine, so a first try shows where the stored one goes."""
    with Declining([]) as provider:
        flags = ["--from", 10, "--samples", 3, "--reset", "true", "--cache-dir", "cache", "--json"]
        agent = ["--upstream", provider.url, "--", sys.executable, "agent.py"]
        first = cli("replay", "recording.jsonl", *flags, "--max-replays", 1, *agent).record
        (place,) = Path("cache", "tries").glob("*.json")
        shutil.copyfile("tries.json", place)
        resumed = cli("replay", "recording.jsonl", *flags, *agent).record
    assert (first["replays"], first["discarded"], first["usage"]["calls"]) == (1, [], 1)
    (trial,) = resumed["trials"]
    assert (resumed["resumed"], trial["passed"], trial["total"]) == (3, 2, 3)


def test_checks_catch_the_runs_that_they_were_pinned_from(cli):
    done = cli("check", "logs/checks", "--checks", "checks.toml", "--json")
    broken = {each["run"]["id"]: [one["name"] for one in each["violations"]] for each in done.records}
    assert broken.pop("late") == ["no refund when days_since_delivery from get_order is over 30"]
    assert broken.pop("other-card") == ["refund takes 'to' from get_order"]
    assert (done.code, list(broken.values())) == (1, [[]] * 4)
    assert cli("check", "logs/checks/passed", "--checks", "checks.toml").code == 0


def test_a_list_of_causes_is_a_baseline_and_keeps_its_causes_when_added_to(cli):
    (before,) = stored("causes.json")["causes"]
    done = cli("causes", "logs/deliveries.jsonl", "--baseline", "causes.json", "--fail-on", "new", "--json")
    assert (done.code, [cause["id"] for cause in done.record["causes"]]) == (0, [before["id"]])
    assert cli("causes", "logs/deliveries.jsonl", "--save", "causes.json").code == 0
    (now,) = json.loads(Path("causes.json").read_bytes())["causes"]
    assert [now[key] for key in ("id", "name", "fix")] == [before[key] for key in ("id", "name", "fix")]


@pytest.mark.parametrize("report", REPORTS)
def test_every_quote_of_a_report_verifies(report, cli):
    done = cli("verify", report, "--json")
    assert done.code == 0
    for result, checked in zip(lines_of(report), done.records, strict=True):
        assert checked["quotes"] >= sum(len(fault["evidence"]) for fault in result["faults"]) > 0
        assert (checked["status"], checked["differences"]) == ("ok", [])


@pytest.mark.parametrize(
    ("report", "step", "source"),
    [
        ("report_offline.jsonl", 3, "finding"),
        ("report_model.jsonl", 10, "model"),
        ("report_replay.jsonl", 10, "replay"),
    ],
)
def test_a_report_labels_the_step_that_it_named(report, step, source, cli):
    with Provider([]) as provider:
        flags = ["--model", "openai/test", "--base-url", provider.url, "--dry-run", "--json"]
        first, *_ = cli("learn", "critiques", report, *flags).record["entries"]
    assert (first["step"], first["source"]) == (step, source)


def train(cli, rows, method, *flags):
    pytest.importorskip("trl", reason="needs the train extra")
    small = ["--rank", 1, "--steps", 1, "--max-length", 400, "--json"]
    return cli(
        "learn", "train", rows, "--student", "tiny_model", "--method", method, "-o", "new", *small, *flags
    )


@pytest.mark.parametrize(
    ("rows", "method", "flags"),
    [
        ("rows_cgd.jsonl", "cgd", []),
        ("rows_preference.jsonl", "sft", []),
        ("rows_request.jsonl", "opd", ["--teacher", "tiny_model", "--max-new-tokens", 2]),
    ],
)
def test_every_row_is_trained_on(rows, method, flags, cli):
    done = train(cli, rows, method, *flags).record
    assert (done["rows"], done["left_out"]) == (len(lines_of(rows)), [])


def test_rows_of_credit_are_known_as_such_and_written_again_as_they_were(cli):
    assert "the rows of `learn credit`" in train(cli, "rows_credit.jsonl", "sft").err
    assert cli("learn", "credit", "logs/deliveries.jsonl", "--run", "t0", "-o", "rows_credit.jsonl").code == 0
    assert lines_of("rows_credit.jsonl") == lines_of(V2 / "rows_credit.jsonl")


def test_a_finished_training_is_known_by_its_rows_and_settings(cli):
    flags = ["--method", "cgd", "-o", "training", "--rank", 1, "--steps", 2, "--max-length", 400, "--json"]
    now = cli("learn", "train", "rows_cgd.jsonl", "--student", "invented/tiny", *flags).record
    before = stored("training/safari-training.json")["result"] | {"resumed_from": 2}
    assert {key: now[key] for key in before} == before


def test_a_steering_vector_is_sampled_from_with_its_guarantee(cli):
    pytest.importorskip("transformers", reason="needs the train extra")
    flags = ["--local-model", "tiny_model", "--count", 1, "-o", "rows_request.jsonl", "--json"]
    now = cli("learn", "synthesize", "--vector", "vector.safetensors", *flags).record
    assert (now["built"], now["epsilon"], now["delta"], now["noisy_runs"]) == (False, 3, 1e-6, 64)
    assert len(lines_of("rows_request.jsonl")) == 1


def test_stored_files_are_not_taken_for_logs(cli):
    Path("own").mkdir()
    for pattern in ("profile*", "report_*", "rows_*", "tries.json", "causes.json", "recording.jsonl"):
        for path in Path().glob(pattern):
            shutil.copy(path, "own")
    done = cli("score", "own", "--fail-above", 1, "--json")
    assert (done.code, done.record["run"]["id"]) == (0, "recording")
