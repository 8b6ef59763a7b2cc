"""MLflow, the current exports of LangSmith and Langfuse, tables, and pages given together."""

import csv
import gzip
import io
import json
import sqlite3
import sys
from contextlib import closing

import pytest

import safari
from safari.batch.job import Job
from safari.errors import InputError
from safari.readers import find_files, read_paths
from safari.readers.folders import other_pages_of
from support.logs import ANSWER, CHAT, RESULT, TASK, assert_refund, labelled_runs, lines, run, said

# Kind, name, input and output of each span of the refund.
SPANS = [
    ("agent", "clerk", {"question": TASK}, {"output": ANSWER}),
    ("llm", "chat", {"messages": CHAT[:2]}, CHAT[2]),
    ("tool", "refund", {"order": 1042}, {"output": RESULT}),
    ("llm", "chat", {"messages": CHAT[:4]}, CHAT[4]),
]


def spans(trace="t"):
    for n, (kind, name, given, returned) in enumerate(SPANS):
        yield (
            f"{trace}{n}",
            f"{trace}0" if n else None,
            10 + n,
            11 + n if n else 20,
            kind,
            name,
            given,
            returned,
        )


def langfuse(trace="t"):
    types = {"agent": "AGENT", "llm": "GENERATION", "tool": "TOOL"}
    keys = ("id", "parentObservationId", "startTime", "endTime", "type", "name", "input", "output")
    rows = [
        (*head, types[kind], name, json.dumps(i), json.dumps(o)) for *head, kind, name, i, o in spans(trace)
    ]
    return [{"traceId": trace, **dict(zip(keys, row, strict=True))} for row in reversed(rows)]


def langsmith():
    keys = ("id", "parent_run_ids", "start_time", "end_time", "run_type", "name", "inputs", "outputs")
    rows = [
        (name, [parent] if parent else [], start, end, kind.replace("agent", "chain").upper(), *rest)
        for name, parent, start, end, kind, *rest in spans()
    ]
    return [{"trace_id": "t", **dict(zip(keys, row, strict=True))} for row in rows]


def mlflow():
    listed = []
    for span_id, parent, start, end, kind, name, given, returned in spans():
        values = {
            "spanType": kind.upper(),
            "spanInputs": given,
            "spanOutputs": returned,
            "traceRequestId": "tr-1",
        }
        listed.append(
            {"span_id": span_id, "parent_span_id": parent, "name": name}
            | {"start_time_unix_nano": start, "end_time_unix_nano": end}
            | {"status": {"code": "STATUS_CODE_ERROR" if kind == "tool" else "STATUS_CODE_OK"}}
            | {"attributes": {f"mlflow.{key}": json.dumps(value) for key, value in values.items()}}
        )
    return {"info": {"trace_id": "tr-1"}, "data": {"spans": listed}}


def table(rows, nested=json.dumps):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(
        {k: nested(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows
    )
    return text.getvalue()


def parquet(rows):
    arrow, writer = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    data = io.BytesIO()
    writer.write_table(rows if isinstance(rows, arrow.Table) else arrow.Table.from_pylist(rows), data)
    return data.getvalue()


@pytest.mark.parametrize(
    ("format", "log"),
    [
        ("mlflow", mlflow()),
        ("mlflow", mlflow()["data"]),
        ("mlflow", table([{"trace_id": "tr-1", "trace": mlflow()}])),
        ("mlflow", table([{"trace_id": "tr-1", **mlflow()["data"]}], repr)),
        ("langfuse", {"data": langfuse(), "meta": {}}),
        ("langfuse", table(langfuse())),
        ("langsmith", lines(*langsmith())),
        ("langsmith", {"items": langsmith(), "next_cursor": None}),
        ("langsmith", table(langsmith())),
        ("langsmith", table(langsmith(), repr)),
        ("openai-chat", table([{"id": "a", "messages": CHAT}])),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_an_export_is_one_run(format, log, is_named):
    assert_refund(run(log, format=format if is_named else None, strict=True), format)


def test_an_unknown_type_of_observation_is_named():
    rows = [{**row, "type": "GENERATION."} if n == 1 else row for n, row in enumerate(langfuse())]
    assert any("unknown type 'GENERATION.'" in warning for warning in run(table(rows)).warnings)
    with pytest.raises(InputError, match="unknown type"):
        run(table(rows), strict=True)


def test_errors_are_marked():
    rows = [{**row, "status": "ERROR" if row["name"] == "refund" else "SUCCESS"} for row in langsmith()]
    for log in (rows, mlflow()):
        assert [step.agent for step in run(log).steps if step.is_error] == ["refund"]


def test_a_chat_flattened_into_one_prompt_is_not_repeated():
    rows, called = langsmith(), "[{'name': 'refund', 'args': {}, 'type': 'tool_call'}]"
    rows[1]["inputs"] = {"prompts": [f"Human: {TASK}"]}
    rows[3]["inputs"] = {"prompts": [f"Human: {TASK}\nAI: {called}\nTool: {RESULT}"]}
    assert_refund(run(rows), "langsmith")


def test_an_export_without_content_says_which_fields_to_ask_for():
    with pytest.raises(InputError, match="fields=core,basic,io,metadata"):
        run({"data": [{**row, "input": None, "output": None} for row in langfuse()]})
    with pytest.raises(InputError, match=r"selects=.*INPUTS"):
        run({"items": [{**row, "inputs": None, "outputs": None} for row in langsmith()]})


def test_a_table_of_spans_can_still_be_read_as_pairs():
    assert len(labelled_runs(table(langfuse()), "rows.csv", format="pairs")) == 4


@pytest.mark.parametrize("messages", [CHAT, json.dumps(CHAT), [json.dumps(each) for each in CHAT]])
def test_parquet_rows_are_runs(messages):
    rows = [{"instance_id": name, "messages": messages, "resolved": name == "a"} for name in "ab"]
    found = labelled_runs(parquet(rows), "runs.parquet", format="parquet", strict=True)
    assert [(each.run.id, each.labels.passed) for each in found] == [("a", True), ("b", False)]
    assert_refund(found[1].run, "openai-chat")


def test_parquet_leaves_out_the_nulls_that_a_shared_schema_adds():
    calls = [{"id": name, "function": {"name": "f", "arguments": {name: 1}}} for name in "ab"]
    found = run(parquet([{"messages": [CHAT[1], {"role": "assistant", "tool_calls": calls}]}]))
    assert [made.arguments for made in found.steps[1].tool_calls] == [{"a": 1}, {"b": 1}]


def test_parquet_with_a_list_for_each_field_of_the_messages():
    found = run(parquet([{"conversations": {"from": ["human", "gpt"], "value": [TASK, ANSWER]}}]))
    assert said(found) == [("user", TASK), ("assistant", ANSWER)]


def test_parquet_holds_spans_with_times_in_nanoseconds():
    arrow = pytest.importorskip("pyarrow")
    rows = arrow.Table.from_pylist(langfuse())
    for name in ("startTime", "endTime"):
        times = arrow.array([n * 10**9 + 1 for n in rows[name].to_pylist()], arrow.timestamp("ns"))
        rows = rows.drop_columns(name).append_column(name, times)
    assert_refund(run(parquet(rows)), "langfuse")


def test_an_output_that_is_json_stays_as_written():
    assert run(parquet([{"input": "Total?", "output": '{"a":1}'}])).steps[1].text == '{"a":1}'


def test_cut_parquet_and_a_missing_extra_name_their_cause(monkeypatch):
    data = parquet([{"messages": CHAT}])
    with pytest.raises(InputError, match="damaged or cut Parquet"):
        run(data[:-20])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"pip install '\.\[parquet\]'"):
        run(data)


def test_another_database_is_no_log(tmp_path):
    with closing(sqlite3.connect(tmp_path / "notes.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    with pytest.raises(InputError, match="not one of Google ADK, MLflow or OpenCode"):
        safari.load(tmp_path / "notes.db")


def page(rows, cursor=None):
    return json.dumps({"data": rows, "meta": {"cursor": cursor} if cursor else {}})


def write(folder, *pages):
    paths = [folder / f"page{number}.json" for number in range(9, 9 + len(pages))]
    for path, content in zip(paths, pages, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths


ROWS, RUNS = langfuse(), langsmith()


@pytest.mark.parametrize(
    ("format", "pages"),
    [
        ("langfuse", [page(ROWS[:1], "a"), page(ROWS[1:3], "b"), page(ROWS[3:])]),
        ("langfuse", [page(ROWS[:1], "a"), page(ROWS[1:], "b"), page([])]),
        ("langfuse", [gzip.compress(page(ROWS[:2], "a").encode()), page(ROWS[2:])]),
        ("langfuse", [table(ROWS[:2]), table(ROWS[2:])]),
        ("langsmith", [json.dumps({"items": RUNS[:2], "next_cursor": "a"}), json.dumps({"items": RUNS[2:]})]),
        ("langsmith", [lines(*RUNS[:2]), lines(*RUNS[2:])]),
        (
            "openai-chat",
            [
                json.dumps({"data": CHAT[:3], "has_more": True}),
                json.dumps({"data": CHAT[3:], "has_more": False}),
            ],
        ),
    ],
)
def test_pages_given_together_make_one_run(tmp_path, format, pages):
    paths = write(tmp_path, *pages)
    (found,) = safari.load(tmp_path, strict=True)
    assert_refund(found, format)
    assert [each.run for each in read_paths(paths[::-1])] == [found]
    assert [ready.run for file in find_files(paths) for ready in Job(len).read(file)] == [found]
    assert safari.load(paths, strict=True) == [found]
    assert other_pages_of(found.path) == tuple(map(str, paths[1:]))


def test_pages_that_end_with_a_trace_are_one_export(tmp_path):
    write(tmp_path, page(langfuse("a"), "x"), page(langfuse("b")))
    assert [(each.id, each.warnings) for each in safari.load(tmp_path)] == [("a", []), ("b", [])]


def test_another_export_does_not_hide_a_missing_page(tmp_path):
    write(tmp_path, page(ROWS[:1], "x"), page(ROWS[1:2], "y"), page(langfuse("b")))
    whole, cut = sorted(safari.load(tmp_path), key=lambda each: each.id)
    assert "pages of this export are missing" in cut.warnings[0] and not whole.warnings


def test_copies_and_whole_exports_stay_apart(tmp_path):
    paths = write(tmp_path, page(ROWS), page(ROWS), page(langfuse("b")))
    assert sorted(each.path for each in safari.load(tmp_path)) == sorted(map(str, paths))
