import csv
import io
import json
import struct

import pytest

from safari.errors import InputError
from safari.readers import load, read_paths
from safari.readers.formats.harnesses.inspect_archive import zipfile
from support.logs import (
    ANSWER,
    CHAT,
    RESULT,
    TASK,
    assert_refund,
    check_run,
    entries,
    labelled_runs,
    lines,
    run,
    runs,
    said,
)


def test_who_and_when():
    history = [
        {"role": "human", "content": TASK},
        {"role": "Orchestrator (-> WebSurfer)", "content": "Search."},
        {"role": "user", "name": "Checker", "content": ""},
        {"role": "user", "name": "Computer_terminal", "content": "exitcode: 1 (execution failed)"},
    ]
    labels = {
        "ground_truth": "GOLD",
        "mistake_step": "1",
        "mistake_agent": "Orchestrator",
        "mistake_reason": "GOLD",
    }
    (found,) = labelled_runs({"question": TASK, "history": history, **labels}, "runs/7.json")
    assert [(step.role, step.agent) for step in found.run.steps] == [
        ("user", "human"),
        ("assistant", "Orchestrator"),
        ("assistant", "Checker"),
        ("tool", "Computer_terminal"),
    ]
    assert (found.run.id, found.labels.fault_steps, found.labels.expected_answer) == ("7", (1,), "GOLD")
    assert "GOLD" not in repr(found.run)


def tau(task_id, trial, reward):
    task = {"instruction": "GOLD", "actions": [{"name": "cancel", "kwargs": {"id": "GOLD"}}]}
    return {"task_id": task_id, "trial": trial, "reward": reward, "info": {"task": task}, "traj": CHAT}


def test_tau_bench_and_picking_a_run():
    log = [tau(0, 0, 1.0), tau(0, 1, 0.0)]
    first, second = labelled_runs(log)
    assert_refund(first.run, "tau-bench")
    assert (first.labels.passed, second.labels.passed, first.labels.task_key) == (
        True,
        False,
        second.labels.task_key,
    )
    assert first.labels.expected_calls[0].arguments == {"id": "GOLD"} and "GOLD" not in repr(first.run)
    assert run(log, run_id="0-1").id == "0-1"
    with pytest.raises(InputError, match=r"no run has the id '9'\. The ids are: 0-0, 0-1"):
        runs(log, run_id="9")


def test_tau2_bench():
    messages = [
        CHAT[1],
        {"role": "assistant", "tool_calls": [{"id": "c1", "name": "refund", "arguments": {"order": 1042}}]},
        {"id": "c1", "role": "tool", "content": RESULT, "error": True},
        CHAT[4],
    ]
    log = {
        "info": {
            "environment_info": {"domain_name": "retail", "policy": "Be kind."},
            "agent_info": {"llm": "m"},
        },
        "tasks": [{"id": "3", "evaluation_criteria": {"actions": [{"name": "GOLD", "arguments": {}}]}}],
        "simulations": [{"id": "s", "task_id": "3", "messages": messages, "reward_info": {"reward": 0}}],
    }
    (found,) = labelled_runs(log)
    assert_refund(found.run, "tau2-bench")
    assert (
        found.run.instructions == "Be kind." and found.run.steps[2].is_error and "GOLD" not in repr(found.run)
    )
    assert (found.labels.passed, found.labels.task_key, found.labels.agent_model) == (False, "retail/3", "m")


def test_tau2_answers_are_not_taken_from_another_task():
    wrong = {"actions": [{"name": "cancel", "arguments": {}}], "communicate_info": ["4"]}
    checks = {
        "action_checks": [{"action": {"name": "book", "arguments": {}}}],
        "communicate_checks": [{"info": "7"}],
    }
    log = {
        "tasks": [{"id": name, "evaluation_criteria": wrong} for name in "01"],
        "simulations": [
            {"task_id": "0", "messages": CHAT, "reward_info": {"reward": 0}},
            {"task_id": "1", "messages": CHAT, "reward_info": {"reward": 0, **checks}},
        ],
    }
    expected = [
        ([call.name for call in each.labels.expected_calls], each.labels.expected_answer)
        for each in labelled_runs(log)
    ]
    assert expected == [([], None), (["book"], "7")]


INSPECT_CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c1", "function": "refund", "arguments": {"order": 1042}}],
}
INSPECT_RESULT = {"role": "tool", "tool_call_id": "c1", "content": "", "error": {"message": RESULT}}
SAMPLE = {
    "id": 1,
    "epoch": 1,
    "input": TASK,
    "target": "GOLD",
    "messages": [CHAT[1], INSPECT_CALL, INSPECT_RESULT, {"role": "assistant", "content": "attachment://ab"}],
    "attachments": {"ab": ANSWER},
    "scores": {"match": {"value": "I"}, "other": {"value": float("nan")}},
}


def archive(members, zstd=False):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_ZSTANDARD if zstd else zipfile.ZIP_DEFLATED) as file:
        for name, value in members.items():
            file.writestr(name, json.dumps(value))
    return buffer.getvalue()


def test_inspect_as_json():
    (found,) = labelled_runs({"version": 2, "eval": {"task": "refunds", "model": "m"}, "samples": [SAMPLE]})
    assert_refund(found.run, "inspect")
    assert (found.run.id, found.labels.passed, found.labels.expected_answer) == ("1", False, "GOLD")
    assert found.run.steps[2].is_error


@pytest.mark.parametrize("zstd", [False, True])
def test_inspects_archives_even_unfinished(zstd):
    members = {f"samples/1_epoch_{n}.json": {**SAMPLE, "epoch": n} for n in (10, 2)}
    found = runs(archive({"_journal/start.json": {"eval": {}}, **members}, zstd), "log.eval")
    assert [each.id for each in found] == ["1_epoch_2", "1_epoch_10"]
    assert_refund(found[0], "inspect")


def test_inspect_falls_back_on_events_and_stops_before_the_grader():
    def model(count, reply):
        return {
            "event": "model",
            "input": [],
            "input_refs": [[0, count]],
            "output": {"choices": [{"message": reply}]},
        }

    grading = [{"event": "span_begin", "type": "scorers"}, model(1, {"role": "assistant", "content": "GOLD"})]
    events = [model(1, INSPECT_CALL), model(3, CHAT[4]), *grading]
    sample = {**SAMPLE, "messages": [], "events": events, "events_data": {"messages": SAMPLE["messages"]}}
    found = run({"eval": {}, "samples": [{**sample, "error": {"message": "Crashed."}}]})
    assert_refund(found, "inspect")
    assert (found.steps[-1].text, found.steps[-1].is_error) == ("Crashed.", True)


def test_archives_that_cannot_be_read():
    sound = archive({"samples/1_epoch_1.json": SAMPLE})
    huge = bytearray(sound)
    struct.pack_into("<I", huge, sound.index(b"PK\x01\x02") + 24, 2**31)
    for data, cause in (
        (archive({"notes.json": {}}), "not an Inspect log"),
        (sound[:-30], "damaged zip"),
        (sound[:70] + bytes(20) + sound[90:], "damaged member"),
        (bytes(huge), "more than the limit"),
    ):
        with pytest.raises(InputError, match=cause):
            runs(data, "log.eval")


PAIRS = [
    {"input": "Q", "output": "A", "context": "C", "scores": {"fluency": 3}},
    {"id": "x", "input": "Q", "output": ""},
]


def test_pairs_as_lines_a_list_and_csv():
    first, second = labelled_runs(lines(*PAIRS))
    assert [(step.agent, step.text) for step in first.run.steps] == [
        ("input", "Q"),
        ("context", "C"),
        ("output", "A"),
    ]
    assert (first.run.id, second.run.id, first.run.task, first.run.format) == ("0", "x", "Q", "pairs")
    assert first.labels.ratings == {"fluency": 3} and first.labels.task_key == second.labels.task_key
    table = "Results\nID;Input;Output;Context\r\n;Q;A;C\r\n\r\nx;Q;;\r\n"
    for other in (runs(PAIRS), runs(table, "pairs.csv")):
        assert [(each.id, said(each)) for each in other] == [
            (each.run.id, said(each.run)) for each in (first, second)
        ]


@pytest.mark.parametrize(
    ("log", "name", "cause"),
    [
        (lines(PAIRS[0], {"input": "Q"}, PAIRS[0]), "p.jsonl", "line 2 has no 'output'"),
        ("input,output\nQ,A\nQ,yes, it is\nQ,A\n", "p.csv", "line 3 has more cells"),
    ],
)
def test_a_bad_pair_neither_shifts_the_others_nor_vanishes(log, name, cause):
    first, bad, last = entries(log, name)
    assert (first.run.id, last.run.id) == ("0", "2") and cause in bad.message
    with pytest.raises(InputError, match=cause):
        runs(log, name)


def test_every_public_log_gives_its_calls_errors_and_needle(public_data):
    with (public_data / "logs" / "expected.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert rows
    for row in rows:
        found = load(public_data / "logs" / row["file"])
        steps = [step for each in found for step in each.steps]
        for each in found:
            check_run(each)
        assert sum(len(step.tool_calls) for step in steps) == int(row["tool_calls"]), row["file"]
        errors = sum(result.is_error for step in steps for result in step.results)
        is_running = "still running" in " ".join(row.values())  # which OpenHands flags, but is no error
        assert errors == int(row["error_results"]) - is_running, row["file"]
        assert any(row["needle"] in step.text for step in steps), row["file"]


def test_who_and_whens_steps_are_the_elements_of_its_history(public_data):
    for found in read_paths([public_data / "attribution" / "whowhen"]):
        with open(found.run.path, encoding="utf-8") as file:  # noqa: PTH123
            history = json.load(file)["history"]
        assert len(found.run.steps) == len(history)
        assert found.labels.passed is False
