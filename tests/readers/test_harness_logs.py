"""Logs as proxies, evaluation harnesses and `cat` leave them."""

import json

import pytest

from safari.errors import InputError
from safari.readers import read_paths

ASK, SAY = {"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}
REPLY = {"object": "chat.completion", "choices": [{"message": SAY}]}


@pytest.fixture
def read(tmp_path):
    def runs(*records, name="log.jsonl"):
        lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return list(read_paths([tmp_path / name]))

    return runs


def texts(labelled):
    return [step.text for step in labelled.run.steps]


def test_a_line_of_labels_keeps_its_place_and_shows_none(read):
    (one,) = read(ASK, SAY, {"reward": 0, "ground_truth": "GOLD"})
    assert texts(one) == ["q", "a", "[outcome]"]
    assert (one.labels.passed, one.labels.expected_answer) == (False, "GOLD")


def test_expected_messages_are_no_run(read):
    (one,) = read({"transcript": [ASK, SAY], "expected_output": [{"role": "assistant", "content": "GOLD"}]})
    assert texts(one) == ["q", "a"]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [ASK], "response": "a"},
        {"messages": [ASK], "output": "a"},
        {"messages": [ASK, SAY], "response": "a"},
        {"prompt": [ASK], "completion": [SAY], "answer": "GOLD"},
    ],
)
def test_an_answer_beside_the_messages_is_read_once(read, record):
    assert [texts(one) for one in read(record, record)] == [["q", "a"]] * 2


def test_an_api_error_is_a_step_and_its_retry_the_same_run(read):
    request = {"model": "m", "messages": [ASK]}
    failure = {"request": request, "response": {"error": {"message": "rate limit"}}}
    (one,) = read(failure, {"request": request, "response": REPLY})
    assert [step.is_error for step in one.run.steps] == [False, True, False] and "rate limit" in texts(one)[1]
    (failed,) = read({"object": "response", "error": {"message": "blew up"}, "input": [ASK], "output": []})
    assert "blew up" in texts(failed)[1]


def test_a_moving_cache_marker_does_not_split_a_run(read):
    marked = {"role": "user", "content": [{"type": "text", "text": "q", "cache_control": {}}]}
    exchanges = (
        {"request": {"messages": sent}, "response": REPLY} for sent in ([marked], [ASK, SAY, marked])
    )
    assert [texts(one) for one in read(*exchanges)] == [["q", "a", "q", "a"]]


def claude(session, uuid, parent, message, **fields):
    return {
        "sessionId": session,
        "uuid": uuid,
        "parentUuid": parent,
        "type": message["role"],
        "message": message,
    } | fields


def test_joined_sessions_are_apart_and_resumed_ones_together(read):
    lines = [claude("one", "1", None, ASK), claude("resumed", "2", "1", SAY), claude("two", "3", None, ASK)]
    assert [(one.run.id, texts(one)) for one in read(*lines)] == [("one", ["q", "a"]), ("two", ["q"])]
    said = {"type": "response_item", "payload": {"type": "message", **ASK}}
    metas = [{"type": "session_meta", "payload": {"id": name}} for name in ("one", "two")]
    assert [one.run.id for one in read(metas[0], said, metas[1], said)] == ["one", "two"]


def test_a_subagent_is_read_once_or_missed_aloud(read, tmp_path):
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "done"}]}
    lines = [claude("log", "1", None, ASK), claude("log", "2", "1", result, toolUseResult={"agentId": "x"})]
    assert "agent-x.jsonl" in read(*lines)[0].run.warnings[0]
    (folder := tmp_path / "log" / "subagents").mkdir(parents=True)
    (folder / "agent-x.jsonl").write_text(json.dumps(claude("log", "9", None, SAY, isSidechain=True)))
    assert [texts(one) for one in read_paths([tmp_path])] == [["q", "a", "done"]]


def test_a_stray_quote_swallows_no_row(read):
    with pytest.raises(InputError, match=r"line 2.*stray quote"):
        read("input,output", 'a,"x', "b,B", 'c,"C"', name="rows.csv")
    rows = read("input\toutput", 'a\t"Hello" he said', 'b\t"open', 'c\t5"', name="rows.tsv")
    assert [texts(row)[-1] for row in rows] == ['"Hello" he said', '"open', '5"']


def test_a_damaged_row_is_an_error(read):
    row = {"input": "q", "output": "a"}
    with pytest.raises(InputError, match="line 2 is damaged"):
        read(row, '{"input": "q", "out', row)


def test_an_output_that_a_rows_messages_leave_out_is_a_warning(read):
    (other,) = read({"input": "q", "output": "a later answer", "messages": [ASK, SAY]})
    (same,) = read({"input": "q", "output": "a", "messages": [ASK, SAY]})
    assert "--format pairs" in other.run.warnings[0] and not same.run.warnings


def test_an_input_of_plain_text_is_a_step_though_no_model_is_named(read):
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a"}]}
    (logged,) = read({"request": {"input": "q"}, "response": {"object": "response", "output": [reply]}})
    assert texts(logged) == ["q", "a"]


def test_inspect_logprobs_are_kept_from_a_sample_without_events(read):
    choice = {"message": SAY, "logprobs": {"content": [{"token": "a", "logprob": -2}]}}
    sample = {"id": 1, "messages": [ASK, SAY], "output": {"choices": [choice]}}
    (logged,) = read({"eval": {}, "samples": [sample]})
    assert logged.run.steps[1].logprobs == (("a", -2),)


def test_a_trace_with_tools_but_no_messages_asks_about_content_capture(read):
    def span(operation):
        attributes = {"gen_ai.operation.name": operation, "gen_ai.tool.name": "refund"}
        return {"trace_id": "t", "span_id": operation, "name": operation, "attributes": attributes}

    (logged,) = read(span("chat"), span("execute_tool"))
    assert "content capture" in logged.run.warnings[0]
