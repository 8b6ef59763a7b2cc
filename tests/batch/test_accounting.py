"""Every file and run that is named ends as a result, an error or a skip."""

import gzip
import json
import lzma
import random
import shutil
from importlib import import_module
from xml.etree import ElementTree

import pytest

from safari.batch.job import Job
from safari.batch.stream import Batch
from safari.readers.bytes.unpacking import ZSTD_MODULE
from support.logs import CHAT, lines
from support.risk_runs import refund

GATE = ("--fail-above", 0.5)
GOOD = [{"id": name, "messages": refund("clean").messages} for name in "ac"]
BAD = {"id": "b", "messages": refund("stuck").messages}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def statuses(result):
    return [(record["run"]["id"], record["status"]) for record in result.records]


def damage(rng, text):
    at = rng.randrange(1, len(text) - 1)
    emptied = [{"id": "b", "messages": []}, {"id": "b", "error": "crash"}, {"id": "b"}, {}, [], None]
    cut = [text[:at], text[:at] + "\0" * 9 + '"' + text[at:], "\0" * len(text)]
    return rng.choice([*cut, *cut, *map(json.dumps, emptied)])


@pytest.mark.parametrize("seed", range(60))
def test_damaging_any_one_run_of_a_failing_batch_never_passes_the_gate(cli, tmp_path, seed):
    rng = random.Random(seed)
    runs = rng.sample([*GOOD, BAD], 3)
    texts, victim = list(map(json.dumps, runs)), runs.index(BAD) if seed % 5 else rng.randrange(3)
    if seed % 3 == 2:
        packed = rng.choice([gzip, import_module(ZSTD_MODULE)]).compress("\n".join(texts).encode())
        files = {"runs.jsonl.gz": packed[: rng.randrange(len(packed))], "other.json": json.dumps(GOOD[0])}
    else:
        texts[victim] = damage(rng, texts[victim])
        files = (
            {"runs.jsonl": "\n".join(texts)} if seed % 3 else {f"{n}.json": t for n, t in enumerate(texts)}
        )
    assert cli("score", write(tmp_path, files), *GATE, "--quiet").code in (1, 2)


def test_the_batch_of_that_test_fails_only_for_its_bad_run(cli, tmp_path):
    write(tmp_path, {"good.jsonl": lines(*GOOD), "bad.jsonl": lines(BAD)})
    assert [cli("score", tmp_path / name, *GATE).code for name in ("good.jsonl", "bad.jsonl")] == [0, 1]


@pytest.mark.parametrize(
    "lost", [json.dumps(BAD)[:90], '{"id": "b", "messages": []}', '{"id": "b", "error": "x"}']
)
def test_a_lost_run_is_an_error_in_its_place(cli, tmp_path, lost):
    log = write(tmp_path, {"runs.jsonl": lines(GOOD[0]) + lost + "\n" + lines(GOOD[1])}) / "runs.jsonl"
    result = cli("score", log, *GATE, "--json", "--junit", tmp_path / "out.xml")
    assert (result.code, statuses(result)) == (2, [("a", "ok"), ("b", "error"), ("c", "ok")])
    assert "warning" not in result.err
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("errors") == "1"
    followed = cli("score", log, *GATE, "--json", "--follow", "--idle", 0)
    assert (followed.code, statuses(followed)) == (2, statuses(result))


def test_an_empty_run_inside_a_document_is_an_error(cli, tmp_path):
    write(tmp_path, {"all.json": json.dumps({"runs": [*GOOD, {"id": "b", "messages": []}]})})
    assert statuses(cli("score", tmp_path, "--json"))[-1] == ("b", "error")


def test_with_no_gate_damage_inside_a_run_is_a_warning_and_a_summary_is_a_skip(cli, tmp_path):
    chat = lines(*refund("clean").messages)
    write(tmp_path, {"chat.jsonl": chat + '{"role": "us', "runs.jsonl": lines(*GOOD, {"total": 2})})
    result = cli("score", tmp_path, "--json")
    assert result.code == 0 and [len(record["warnings"]) for record in result.records] == [1, 0, 0]
    assert [skip["id"] for skip in result.records[-1]["skipped"]] == ["total"]
    assert "1 record with no run to read" in result.err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.txt", ""),
        ("b.txt", "User: Refund it."),
        ("b.json", "[]"),
        ("b.jsonl.xz", lzma.compress(lines(*CHAT).encode())),
        ("b.jsonl.partial", lines(*CHAT)),
        ("b.jsonl.2.gz", gzip.compress(lines(*CHAT).encode())),
        ("b.jsonl.gz.1", gzip.compress(lines(*CHAT).encode())),
        ("b.jsonl-20260102.gz", gzip.compress(lines(*CHAT).encode())[:12]),
        ("b.out.zst", import_module(ZSTD_MODULE).compress(lines(*CHAT).encode())),
        ("b.log.2.gz", gzip.compress(b"User: Hi\nAssistant: Hello\n")),
        ("b.jsonl.1", lines({"span_id": "s1", "trace_id": "t1", "name": "chat", "attributes": {}})),
        ("b.out", "\ufeff" + lines(*CHAT)),
    ],
    ids=range(12),
)
def test_what_may_be_a_log_stops_a_gate_and_is_otherwise_a_skip(cli, tmp_path, name, content):
    write(tmp_path, {"a.txt": "User: Hi\nAssistant: Hello\n", "a.json": json.dumps(GOOD[0]), name: content})
    gated, plain = cli("score", tmp_path, "--fail-above", 1), cli("score", tmp_path, "--json")
    assert gated.code == 2 and name in gated.err
    assert plain.code == 0 and plain.records[-1]["skipped"][0]["path"].endswith(name)


def test_a_misspelt_header_a_dangling_link_and_an_empty_folder_stop_a_gate(cli, tmp_path):
    rows = write(tmp_path / "rows", {"a.csv": "input,output\nq,a\n", "b.csv": "input,ouput\nq,a\n"})
    (rows / "c.jsonl").symlink_to("gone")
    (tmp_path / "empty").mkdir()
    result = cli("score", rows, tmp_path / "empty", *GATE, "--json")
    errors = [record["error"]["message"] for record in result.records[1:]]
    assert "b.csv" in errors[0] and "input, ouput" in errors[0]
    assert "c.jsonl: cannot be read" in errors[1] and "empty: no runs found" in errors[2]


def test_skips_have_a_name_and_a_reason_but_no_line_unless_asked(cli, tmp_path):
    runs = lines(GOOD[0] | {"passed": True}, BAD, GOOD[1] | {"passed": True})
    folder = write(tmp_path / "logs", {"runs.jsonl": runs, "settings.json": '{"colour": "red"}'})
    result = cli("score", folder, "--only-failed", "--json", "--junit", tmp_path / "out.xml")
    skips = [(skip["id"], skip["kind"]) for skip in result.record["skipped"]]
    assert skips == [("a", "passed"), ("c", "passed"), (None, "not_a_log")]
    cases = ElementTree.parse(tmp_path / "out.xml").findall(".//testcase[skipped]")
    assert len(cases) == 3 and cases[0].get("name").endswith("#a") and "passed" in cases[0][0].get("message")
    listed = cli("score", folder, "--only-failed", "--json", "--list-skipped")
    assert [status for _, status in statuses(listed)] == ["skipped", "ok", "skipped", "skipped"]


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
def test_an_archive_stops_a_gate_until_it_is_excluded(cli, tmp_path, kind):
    folder = write(tmp_path / "logs", {"good.jsonl": lines(*GOOD)})
    packed = shutil.make_archive(folder / "night", kind, write(tmp_path / "night", {"b.jsonl": lines(BAD)}))
    gated = cli("score", folder, "--fail-above", 0.99)
    assert gated.code == 2 and f"{packed}: it is an archive" in gated.err
    assert cli("score", folder).code == 0
    assert cli("score", folder, "--fail-above", 0.99, "--exclude", "night.*").code == 0


def test_doubtful_outcomes_skip_nothing_silently(cli, tmp_path):
    logs = write(tmp_path / "logs", {"x/run.jsonl": lines(*CHAT), "y/run.jsonl": lines(*CHAT)})
    write(
        tmp_path,
        {"labels.csv": "id,passed\nrun,true\n", "r.jsonl": lines(BAD | {"success": True, "reward": 0})},
    )
    ambiguous = cli("score", logs, "--only-failed", "--labels", tmp_path / "labels.csv")
    assert ambiguous.code == 2 and "ambiguous" in ambiguous.err
    kept = cli("score", tmp_path / "r.jsonl", "--only-failed", "--json").record
    assert kept["run"]["passed"] is None and "disagree" in kept["warnings"][0]


def test_follow_gates_every_run_of_a_log(cli, tmp_path):
    log = write(tmp_path, {"runs.jsonl": lines(GOOD[0], BAD, GOOD[1])}) / "runs.jsonl"
    assert cli("score", log, "--follow", "--idle", 0, *GATE).code == 1
    log.write_text(lines(*GOOD) + json.dumps(BAD)[:90])
    assert cli("score", log, "--follow", "--idle", 0, *GATE).code == 2


def test_a_report_replaces_a_report_but_no_log(cli, tmp_path):
    text = "User: Hi\nAssistant: Hello\n"
    logs = write(tmp_path, {"logs/a.txt": text, "elsewhere.md": text}) / "logs"
    for log in (logs / "a.txt", tmp_path / "elsewhere.md"):
        assert cli("score", logs, "--markdown", log).code == 2 and log.read_text() == text
    assert [cli("score", logs, "--markdown", tmp_path / "summary.md").code for _ in "12"] == [0, 0]


def test_log_text_gives_a_ci_service_no_orders(cli, tmp_path):
    said = "x\n::error::a\n  ::stop-commands::b ##[error]c ##vso[task.complete]"
    log = write(tmp_path, {"a.jsonl": lines(CHAT[1], {"role": "assistant", "content": said})}) / "a.jsonl"
    shown, as_json = cli("show", log).out, cli("show", log, "--json")
    assert not any(line.lstrip().startswith("::") for line in shown.splitlines())
    assert "##[" not in shown + as_json.out and "##vso[" not in shown + as_json.out
    assert as_json.record["steps"][1]["text"] == said


def test_running_out_of_memory_is_that_runs_error(log):
    def work(run):
        raise MemoryError

    (outcome,) = Batch([str(log)], Job(work)).outcomes()
    assert outcome.exit_code == 2 and "ran out of memory" in outcome.failure.message


@pytest.mark.parametrize("name", ["investigate", "score"])
def test_a_batch_has_a_line_for_each_run_and_then_its_summary(cli, tmp_path, name):
    log = write(tmp_path, {f"{'long-' * 30}/runs.jsonl": lines(*GOOD, BAD)}) / ("long-" * 30) / "runs.jsonl"
    printed = cli(name, log).out.splitlines()
    assert sorted(line.split(f"{log}#")[1][0] for line in printed[:3]) == ["a", "b", "c"]
    assert any(line.startswith("3 runs") for line in printed[-3:])
    assert cli(name, log, "--run", "b").out.splitlines()[2] in cli(name, log, "--full").out


@pytest.mark.parametrize(
    "config",
    [
        "[tool.safari.score]\nfail-abvoe = 0.1",
        "[tool.safari.score]\nfail-under = 0.1",
        "[tool.safari.score]\nfail-above = true",
        "[tool.safari.scroe]\nfail-above = 0.1",
        "[tool.safari.judge]\nfail-above = 0.1",
    ],
)
def test_a_mistaken_gate_in_the_config_is_a_usage_error(cli, log, tmp_path, monkeypatch, config):
    monkeypatch.chdir(write(tmp_path, {"pyproject.toml": config}))
    result = cli("score", log)
    assert result.code == 2 and "pyproject.toml" in result.err


def test_other_tools_gates_and_a_nearer_pyproject_change_nothing(cli, log, tmp_path, monkeypatch):
    ours = "[tool.coverage.report]\nfail_under = 90\n[tool.safari]\nfail-under = 0.5\nfail-above = 0"
    monkeypatch.chdir(
        write(tmp_path, {"pyproject.toml": ours, "inner/pyproject.toml": "[project]"}) / "inner"
    )
    assert cli("score", log).code == 1
