import json
import subprocess
import sys

import pytest

from safari.scoring.profile import SHIPPED
from support.risk_runs import Chat, refund

KEY = "sk-" + "Ab3" * 10


@pytest.fixture
def stuck(tmp_path):
    return refund("stuck").write(tmp_path / "stuck.jsonl")


def test_json_has_the_promised_keys(cli, stuck):
    record = cli("score", stuck, "--json").record
    assert (record["status"], record["embedder"], record["profile"]) == ("ok", "lexical", "shipped")
    assert record["signals"] == {"surprisal": False, "repetition": True, "agent_gap": True, "user_gap": True}
    assert [step["step"] for step in record["steps"]] == list(range(record["run"]["steps"]))
    assert (record["risk"], record["tracer"]) == (record["steps"][-1]["risk"], record["steps"][-1]["tracer"])
    assert record["steps"][record["first_alarm_step"]]["risk"] > record["alarm"]["threshold"]


def test_one_run_shows_its_curve_and_episodes(cli, stuck):
    out = cli("score", stuck).out
    assert len(set(out) & set("▁▂▃▄▅▆▇█")) > 2
    assert "lexical vectors · no surprisal, as" in out
    assert "17  handed off while stuck (after the alarm)  transfer_to_human" in out


def test_many_runs_give_a_line_each_with_the_riskiest_first(cli, tmp_path):
    for kind in ("clean", "stuck", "false_claim"):
        refund(kind).write(tmp_path / f"{kind}.jsonl")
    lines = cli("score", tmp_path).out.splitlines()
    assert [line.split(f"{tmp_path}/")[1].split()[0] for line in lines[:3]] == [
        "stuck.jsonl",
        "false_claim.jsonl",
        "clean.jsonl",
    ]
    assert "3 runs · Alarm: 2 · No alarm: 1" in lines


def test_the_gate_trips_only_above_the_limit(cli, stuck):
    risk = cli("score", stuck, "--json").record["risk"]
    tripped = cli("score", stuck, "--json", "--fail-above", risk - 0.01)
    assert (tripped.code, tripped.record["gate_tripped"]) == (1, True)
    assert cli("score", stuck, "--fail-above", risk).code == 0
    assert cli("score", stuck, "--fail-above", 0).code == 1


def test_the_reward_in_a_file_changes_nothing(cli, tmp_path):
    records = []
    for reward in (0, 1):
        path = tmp_path / f"{reward}.json"
        path.write_text(json.dumps([{"task_id": 1, "reward": reward, "traj": refund("stuck").messages}]))
        records.append(cli("score", path, "--json").record | {"run": None})
    assert records[0] == records[1]


def test_log_text_is_masked_and_inert(cli, tmp_path):
    chat = Chat().user("go").call("log_in", {}, f"Error: \x1b[2J[bold] bad key {KEY}")
    path = chat.write(tmp_path / "run.jsonl")
    out = cli("score", path).out
    assert "[bold] bad key sk-***" in out
    assert "\x1b" not in out
    assert KEY not in cli("score", path, "--json").out
    assert KEY in cli("score", path, "--json", "--no-redact").out


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--fail-above", "70"], "from 0 to 1"),
        (["--fail-above", "nan"], "from 0 to 1"),
        (["--false-alarms", "10"], "such as 0.1"),
        (["--k", "2"], "k must be"),
        (["--embedder", "bert"], "unknown embedder 'bert'"),
        (["--profile", "missing.json"], "cannot read the profile"),
        (["--idle", "1"], "needs --follow"),
    ],
)
def test_wrong_options_are_named(cli, stuck, options, complaint):
    finished = cli("score", stuck, *options)
    assert (finished.code, finished.out) == (2, "")
    assert complaint in finished.err


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"feature_version": 99, "weights": {"new": {"weight": 1, "mean": 0}}}, "feature version 99"),
        ({"feature_version": 0}, "feature version 0"),
        ({"safari": "rubric"}, "not one of safari's profile files"),
        ({"intercept": float("nan")}, "$.intercept"),
        ({"intercept": 10**400}, "$.intercept"),
        ({"intercept": True}, "$.intercept"),
        ({"vocabulary": {"tool:a": float("inf")}}, "$.vocabulary"),
        ({"weights": {"length": {"weight": 1e10, "mean": 0}}}, "$.weights"),
        ({"weights": {"mood": {"weight": 1, "mean": 0}}}, "'mood'"),
        ({"training": {}}, "missing required field `runs`"),
        ({"vocabulary": []}, "$.vocabulary"),
        ({"parts": {"embedder": 3}}, "$.parts.embedder"),
        ({"parts": {"embeder": "minilm"}}, "unknown field `embeder`"),
        ({"tracer": {"k": 7}}, "$.tracer.k"),
    ],
)
def test_a_bad_profile_is_refused(cli, stuck, tmp_path, change, complaint):
    path = tmp_path / "profile.json"
    path.write_text(json.dumps(json.loads(SHIPPED.read_text()) | change))
    finished = cli("score", stuck, "--profile", path)
    assert finished.code == 2
    assert complaint in finished.err


def test_a_pickle_is_not_a_profile(cli, stuck, tmp_path):
    (path := tmp_path / "profile.pkl").write_bytes(b"\x80\x04N.")
    assert "profile.pkl is not UTF-8 text" in cli("score", stuck, "--profile", path).err


@pytest.mark.parametrize("command", ["score", "investigate", "--help"])
def test_scipy_is_not_imported(stuck, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "safari", command, stuck]
    imported = subprocess.run(arguments, capture_output=True, text=True, cwd=stuck.parent, check=True).stderr
    assert "safari.cli" in imported
    assert "scipy" not in imported
