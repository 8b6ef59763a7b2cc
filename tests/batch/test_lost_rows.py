"""A harness writes a crashed or retried run in many ways. None of them may pass a gate."""

import json
import shlex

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
    [rows("ticket")[0], {"ticket": "c", "outcome": "agent died"}, rows("ticket")[1]],
    {"done": rows("ticket"), "gave_up": [{"ticket": "c"}]},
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
    {"results": rows("id"), "errors": []},
    {"results": rows("id"), "config": {"model": "m"}, "tags": ["nightly"], "total": 2},
    {"results": rows("id", subagents=[{"messages": CHAT[:1]}])},
    {"passed": rows("id"), "failed": []},
    {"passed": rows("id")[:1], "failed": rows("id")[1:]},
    keyed(version=1),
    {"results": rows("id"), "meta": {"tags": []}},
    {"results": rows("id"), "summary": {"worst": rows("id")[:1]}},
    [{"id": name, "state": {"messages": CHAT}, "checkpoints": [{"messages": CHAT[:1]}]} for name in "ab"],
]
NO_RUNS = [
    [{"model": "m", "suite_id": "s", "started": "today"}, *rows("sample_id")],
    [*rows("sample_id"), {"total": 2, "status": "failed", "errors": 0}],
    [*rows("sample_id"), "done"],
    {"results": rows("id"), "errors": [{"id": "a", "error": "A tool was slow"}]},
    {"results": rows("id"), "config": {"examples": [{"messages": CHAT[:1]}]}},
    {"results": [{"model_name": "m"}, *rows("id")]},
    keyed(**{"notes [old]": None}),
]


@pytest.mark.parametrize("content", LOST, ids=range(len(LOST)))
def test_the_third_run_is_an_error(cli, tmp_path, content):
    result = scored(cli, tmp_path, content)
    assert result.code == 2 and sorted(each["status"] for each in result.records) == ["error", "ok", "ok"]


@pytest.mark.parametrize("content", WHOLE, ids=range(len(WHOLE)))
def test_a_documents_own_fields_stop_no_gate(cli, tmp_path, content):
    result = scored(cli, tmp_path, content)
    assert result.code == 0 and [each["status"] for each in result.records] == ["ok", "ok"]


@pytest.mark.parametrize("content", NO_RUNS, ids=range(len(NO_RUNS)))
def test_any_other_record_stops_a_gate_until_it_is_excluded_as_the_error_says(cli, tmp_path, content):
    stopped = scored(cli, tmp_path, content)
    (message,) = [each["error"]["message"] for each in stopped.records if each["status"] == "error"]
    advice = shlex.split(message[message.index("--exclude") :])
    passed = scored(cli, tmp_path, content, *advice)
    assert (stopped.code, passed.code, len(passed.records)) == (2, 0, 2)
    ungated = cli("score", tmp_path, "--json")
    assert ungated.code == 0 and sum(len(each.get("skipped", [])) for each in ungated.records) == 1


@pytest.mark.parametrize(
    "error",
    ["wait " * 35 + "postgres://app_user:Tr0mb0ne9x@db/main", "password=Tr0mb0ne9x: Tr0mb0ne9x is old"],
)
def test_the_error_of_a_crashed_run_gives_no_secret_away(cli, tmp_path, error):
    result = scored(cli, tmp_path, [*rows("id"), {"id": "c", "error": error}])
    assert "its error is" in result.out and "Tr0m" not in result.out + result.err
