"""A harness writes a crashed or retried run in many ways. None of them may pass a gate."""

import gzip
import json

import pytest

from support.logs import CHAT, lines

GATE = ("--fail-above", 1)


def rows(key, **more):
    return [{key: name, **more, "messages": CHAT} for name in "ab"]


def keyed(**more):
    return {"a": {"messages": CHAT}, "b": {"messages": CHAT}, **more}


def scored(cli, tmp_path, content, *flags):
    path = tmp_path / ("runs.jsonl" if isinstance(content, list) else "runs.json")
    path.write_text(lines(*content) if isinstance(content, list) else json.dumps(content))
    return cli("score", path, *GATE, "--json", *flags)


LOST = [
    *([*rows(key), {key: "c", "seconds": 600}] for key in ("sample_id", "runId", "test", "name")),
    [{"sample_id": "c"}, *rows("sample_id")],
    [*rows("id"), {"status": "crashed"}],
    [*rows("id"), {"error_message": "Timeout after 600 s"}],
    [*rows("id"), {"conversations": []}],
    {"results": [*rows("sample_id"), {"sample_id": "c"}]},
    {"results": rows("id"), "errors": [{"id": "c", "error": "Timeout"}]},
    {"runs": rows("id"), "retries": {"a": [{"messages": CHAT[:1]}]}},
    {"results": rows("id"), "errors": [{"test": "c", "message": "Timeout"}]},
    keyed(c={"status": "crashed"}),
    keyed(c=None),
    keyed(order_status=None),
    {"a": CHAT, "b": CHAT, "order_status": []},
    {"monday": [CHAT, []], "tuesday": [CHAT]},
    {"monday": [[]], "tuesday": [CHAT, CHAT]},
]
WHOLE = [
    [{"model": "m", "suite_id": "s", "started": "today"}, *rows("sample_id", model="m", suite_id="s")],
    [*rows("sample_id", status="done"), {"total": 2, "status": "failed", "errors": 0}],
    {"results": rows("id"), "errors": [{"id": "a", "error": "A tool was slow"}]},
    {"results": rows("id"), "errors": []},
    {"results": rows("id"), "config": {"examples": [{"messages": CHAT[:1]}]}},
    {"results": rows("id", subagents=[{"messages": CHAT[:1]}])},
    {"passed": rows("id"), "failed": []},
    {"passed": rows("id")[:1], "failed": rows("id")[1:]},
    keyed(error=None, summary=None),
    {"results": rows("id"), "meta": {"tags": []}},
    {"results": [{"model_name": "m"}, *rows("id")], "errors": [{"name": "RateLimitError", "count": 3}]},
    [*rows("name"), {"name": "nightly", "total": 2}],
    {"results": rows("id"), "summary": {"worst": rows("id")[:1]}},
    {"results": rows("id"), "failures": [{"id": "a", "input": "What is 2 + 2?", "got": "3"}]},
    [{"id": name, "state": {"messages": CHAT}, "checkpoints": [{"messages": CHAT[:1]}]} for name in "ab"],
    [{"conversations": 2}, *rows("id"), {"total": 2, "error_message": None}],
    [*rows("name"), {"type": "summary", "name": "nightly"}],
    [*rows("sample_id"), {"sample_id": "a", "score": 1}],
]


@pytest.mark.parametrize("content", LOST, ids=range(len(LOST)))
def test_the_third_run_is_an_error(cli, tmp_path, content):
    result = scored(cli, tmp_path, content)
    assert result.code == 2 and sorted(each["status"] for each in result.records) == ["error", "ok", "ok"]


@pytest.mark.parametrize("content", WHOLE, ids=range(len(WHOLE)))
def test_headers_summaries_and_settings_are_no_runs(cli, tmp_path, content):
    result = scored(cli, tmp_path, content)
    assert result.code == 0 and [each["status"] for each in result.records] == ["ok", "ok"]


def test_what_may_as_well_be_no_run_is_a_warning_without_a_gate(cli, tmp_path):
    (path := tmp_path / "runs.json").write_text(json.dumps(keyed(notes=None)))
    result = cli("score", path, "--json")
    assert result.code == 0 and len(result.records) == 2 and "skipped record notes" in result.out


def test_packed_files_that_are_no_logs_stop_no_gate(cli, tmp_path):
    (tmp_path / "runs.jsonl").write_text(lines(*rows("id")))
    others = {"server.log.2.gz": b"[12:00] started\n", "dump.sql.gz": b"CREATE TABLE a;"}
    for name, content in (others | {"metrics.jsonl.1.gz": b'{"loss": 1}\n', "runs.jsonl.1.gz": b""}).items():
        (tmp_path / name).write_bytes(gzip.compress(content))
    assert cli("score", tmp_path, *GATE).code == 0


@pytest.mark.parametrize(
    "error",
    ["wait " * 35 + "postgres://app_user:Tr0mb0ne9x@db/main", "password=Tr0mb0ne9x: Tr0mb0ne9x is old"],
)
def test_the_error_of_a_crashed_run_gives_no_secret_away(cli, tmp_path, error):
    result = scored(cli, tmp_path, [*rows("id"), {"id": "c", "error": error}])
    assert "its error is" in result.out and "Tr0m" not in result.out + result.err
