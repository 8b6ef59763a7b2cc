"""The teacher is scripted: this tests what it is sent and what is made of its replies, and not accuracy."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

import safari
from safari.learning.rows import read_rows
from support.provider import Provider, status
from support.scripted import all_text, refusal

SECRET = "sk-ant-api03-" + "Zq8xT4vN2b" * 4
PARAMETERS = {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]}
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "", "parameters": PARAMETERS}}]


def calling(name, call_id, /, **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def lesson(name="refund", /, **arguments):
    return {
        "critique": "Use the order's card.",
        "repair": {"tool_calls": [{"name": name, "arguments": arguments}]},
    }


GOOD = lesson(to="amex")
SEEN = [
    {"role": "system", "content": "Refund to the card that paid."},
    {"role": "user", "content": "I paid by amex."},
]
FLAWED = calling("refund", "c1", to="visa")


def write_log(name="run.json", seen=SEEN, tools=TOOLS, **fields):
    later = [{"role": "tool", "tool_call_id": "c1", "content": "CANARY result"}, calling("CANARY_tool", "c2")]
    log = {"messages": [*seen, FLAWED, *later], "tools": tools, "expected_answer": "CANARY", **fields}
    Path(name).write_text(json.dumps(log))
    return name


@pytest.fixture
def one(blame):
    blame(write_log(), 2)


@pytest.fixture
def three(blame):
    for name in "abc":
        blame(write_log(f"{name}.json", [SEEN[0], {"role": "user", "content": f"Order {name}, by amex."}]), 2)


def test_a_cgd_row_holds_what_the_agent_saw_and_no_hindsight(one, critiques):
    done = critiques([GOOD])
    (row,), (request,) = done.rows, done.requests
    assert (done.code, done.record["rows"], done.entries[0]["row"]) == (0, 1, 1)
    assert row["prompt"] == [*SEEN, FLAWED, {"role": "user", "content": "Use the order's card."}]
    assert (row["completion"], row["tools"]) == ([calling("refund", "call_2_0", to="amex")], TOOLS)
    assert row["origin"].items() >= {"source": "model", "step": 2, "checked": "schemas"}.items()
    assert "I paid by amex." in all_text(request)
    assert "CANARY" not in all_text(request) + json.dumps(row)
    assert read_rows(Path("rows.jsonl"))[0].plain_prompt == SEEN


def test_pairs_prefer_the_repair_and_hold_no_critique(one, critiques):
    done = critiques([GOOD], "--pairs", as_json=False)
    (row,) = done.rows
    assert (row["prompt"], row["rejected"]) == (SEEN, [FLAWED])
    assert row["chosen"] == [calling("refund", "call_2_0", to="amex")]
    assert "order's card" not in json.dumps(row)
    assert "Wrote 1 preference pair to rows.jsonl" in done.out


def test_secrets_reach_neither_the_teacher_nor_the_row(blame, critiques):
    blame(write_log(seen=[SEEN[0], {"role": "user", "content": f"My key is {SECRET}"}]), 2)
    done = critiques([lesson(to=SECRET) | {"critique": f"Use {SECRET}"}])
    assert len(done.rows) == 1
    assert SECRET not in all_text(done.requests[0]) + json.dumps(done.rows) + done.out + done.err
    assert SECRET in json.dumps(critiques([GOOD], "--no-redact").rows)


def test_every_entry_ends_as_a_row_or_a_reason(blame, critiques):
    names = ("row", "guess", "user", "error", "passed", "gone", "changed")
    row, guess, user, error, passed, gone, changed = (write_log(f"{each}.json", note=each) for each in names)
    blame(row, 2)
    blame(
        guess,
        2,
        status="suspects",
        faults=[{"step": 2, "agent": "assistant", "evidence": [], "basis": "guess"}],
    )
    blame(user, 1)
    blame(error, 2, status="error", error={"kind": "provider", "message": "no credit"})
    for each in (passed, gone, changed):
        blame(each, 2)
    report = Path("report.jsonl")
    report.write_text(report.read_text().replace('"passed.json"', '"passed.json", "passed": true'))
    Path(gone).unlink()
    write_log(changed, note="edited")
    done = critiques([GOOD])
    assert {entry["path"]: entry["reason"] for entry in done.entries} == {
        row: None, guess: "no_label", user: "not_an_agent_step", error: "no_result",
        passed: "passed", gone: "unreadable", changed: "unreadable",
    }  # fmt: skip
    assert (done.code, len(done.rows), len(done.requests)) == (2, 1, 1)
    assert "No row for 6 runs" in critiques([GOOD], as_json=False).out


def test_a_finding_of_the_real_investigation_is_a_label(cli, critiques):
    said = [SEEN[1], calling("Bash", "c1", command="pytest")]
    said += [{"role": "tool", "tool_call_id": "c1", "content": "==== 2 failed, 3 passed in 0.1s ===="}]
    Path("run.json").write_text(json.dumps([*said, {"role": "assistant", "content": "All tests pass."}]))
    Path("report.jsonl").write_text(cli("investigate", "run.json", "--json").out)
    (row,) = critiques([{"critique": "Two failed.", "repair": "Two tests still fail."}]).rows
    assert row["origin"].items() >= {"source": "finding", "step": 3, "checked": "no_calls"}.items()


def test_a_bad_repair_gets_one_more_attempt_and_a_rerun_is_free(one, critiques):
    done = critiques([lesson(to=7), GOOD])
    assert "7 is not of type 'string'" in all_text(done.requests[1])
    again = critiques([status(500)])
    assert (again.requests, again.rows, len(done.rows)) == ([], done.rows, 1)


@pytest.mark.parametrize(
    ("reply", "reason", "calls"),
    [
        (lesson(to="visa"), "invalid_repair", 2),
        ({"critique": "It is right.", "repair": None}, "no_flaw_seen", 1),
        ("I would refund to amex.", "unusable_reply", 2),
        (refusal(), "refused", 1),
    ],
)
def test_no_row_is_no_success(one, critiques, reply, reason, calls):
    done = critiques([reply])
    assert (done.code, done.reasons, len(done.requests), done.rows) == (3, [reason], calls, [])


@pytest.mark.parametrize(
    ("reply", "code", "reasons"),
    [
        (refusal(), 3, [None, "refused", None]),
        (status(401), 4, [None, "provider", "provider"]),
        ({"critique": "It is right.", "repair": None}, 0, [None, "no_flaw_seen", None]),
    ],
)
def test_a_failure_loses_no_finished_row(three, critiques, reply, code, reasons):
    done = critiques([GOOD, reply, GOOD])
    assert (done.code, done.reasons, len(done.rows)) == (code, reasons, reasons.count(None))


def test_a_spent_budget_keeps_its_rows_and_a_rerun_goes_on(three, critiques):
    done = critiques([GOOD], "--max-tokens", 3500)
    assert (done.code, done.reasons[0], done.reasons[-1]) == (3, None, "budget")
    again = critiques([GOOD], "--jobs", 2)
    assert (again.code, len(again.requests)) == (0, 3 - len(done.rows))
    assert [row["origin"]["path"] for row in again.rows] == ["a.json", "b.json", "c.json"]


def test_a_rerun_that_stops_early_keeps_the_earlier_rows(three, critiques):
    whole = critiques([GOOD]).rows
    assert critiques([GOOD]).rows == whole and not list(Path().glob("*.bak"))
    done = critiques([GOOD, status(401)], "--no-cache")
    assert (done.code, len(done.rows)) == (4, 1) and "kept in rows.jsonl.1.bak" in done.err
    assert len(read_rows(Path("rows.jsonl.1.bak"))) == len(whole) == 3


def test_a_dry_run_calls_and_writes_nothing(three, critiques):
    done = critiques([GOOD], "--dry-run", "--price", "1,1")
    estimate = done.record["estimate"]
    assert (done.code, done.requests, Path("rows.jsonl").exists(), estimate["calls"]) == (0, [], False, 3)
    assert estimate["cost"] == pytest.approx(estimate["tokens"] / 1e6)


def test_a_long_run_is_shortened_for_the_teacher_and_whole_in_the_row(blame, critiques):
    middle = [
        {"role": ("assistant", "user")[n % 2], "content": f"Note {n}. " + "word " * 200} for n in range(60)
    ]
    blame(write_log(seen=[*SEEN, *middle]), 62)
    done = critiques([GOOD], "--context-window", 4000)
    text, (row,) = all_text(done.requests[0]), done.rows
    assert all(part in text for part in ("card that paid", "by amex", "left out", "Note 59.", '"to": "visa"'))
    assert (row["prompt"][:-2], row["origin"]["abridged"]) == ([*SEEN, *middle], True)
    small = critiques([GOOD], "--context-window", 900)
    assert (small.code, small.reasons, small.requests) == (3, ["too_long"], [])


def test_a_log_without_tools_has_its_names_checked_unless_they_are_given(blame, critiques):
    blame(write_log(tools=[]), 2)
    done = critiques([lesson(to=7)])
    assert (done.rows[0]["origin"]["checked"], "--tools FILE" in done.err) == ("names", True)
    assert critiques([lesson("CANARY_tool")], "--no-cache").reasons == ["invalid_repair"]
    Path("tools.json").write_text(json.dumps([{"name": "refund", "input_schema": PARAMETERS}]))
    (row,) = critiques([lesson(to=7), GOOD], "--tools", "tools.json").rows
    assert (row["origin"]["checked"], row["tools"]) == ("schemas", TOOLS)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("-o", "run.json"), "would be overwritten"),
        (("-o", "report.jsonl"), "would be overwritten"),
        (("-o", "."), "it is a folder"),
        (("--check", "true"), "give the agent's command"),
        (("--tools", "report.jsonl"), "holds no tools"),
    ],
)
def test_bad_options_cost_nothing_and_harm_no_file(one, critiques, flags, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = critiques([GOOD], *flags)
    assert (done.code, done.requests) == (2, [])
    assert message in done.err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_the_python_function(one):
    with Provider([GOOD]) as teacher:
        result = safari.critiques("report.jsonl", "new/rows.jsonl", model="openai/t", base_url=teacher.url)
    assert (result.status, result.rows, result.entries[0].source) == ("ok", 1, "model")
    assert len(read_rows(Path("new/rows.jsonl"))) == 1


@pytest.mark.skipif(not find_spec("datasets"), reason="needs the train extra")
def test_datasets_loads_rows_whose_calls_differ_without_changing_them(blame, critiques, tmp_path):
    import datasets

    blame(write_log("a.json"), 2)
    blame(write_log("b.json", tools=[]), 2)
    rows = critiques([GOOD, lesson(to=7, note=["x"])]).rows
    loaded = datasets.Dataset.from_json("rows.jsonl", cache_dir=tmp_path / "datasets")
    assert [(each["prompt"], each["completion"]) for each in loaded] == [
        (row["prompt"], row["completion"]) for row in rows
    ]
