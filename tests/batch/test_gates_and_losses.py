"""Lost content and stray files stop a gate. What lost nothing, and what is accounted for, does not."""

import json

import pytest

import safari
from safari.batch.job import Job
from safari.batch.sources import sources_of
from safari.batch.stream import Batch
from safari.datasets.labels import read_labels
from safari.errors import InputError
from safari.readers import ReadOptions
from support.logs import CHAT, lines, run

GATE = ("--fail-above", 1)
WHOLE = lines(*CHAT)
REPLY = {"choices": [{"message": {"role": "assistant", "content": "Done."}}]}
RECORDED = [
    {"format": "safari-recording", "format_version": 1},
    {"type": "request", "call": 0, "time": 1, "api": "chat", "body": {"messages": CHAT[:2]}},
    {"type": "reply", "call": 0, "time": 2, "status": 200, "body": REPLY},
]


def claude(name, parent, role, content, **more):
    message = {"role": role, "content": content}
    return {"type": role, "uuid": name, "parentUuid": parent, "sessionId": "s", "message": message, **more}


def called(tool, **result_fields):
    call = {"type": "tool_use", "id": "t1", "name": tool, "input": {"amount": 900}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "ok"}
    return [claude("4", "3", "assistant", [call]), claude("5", "4", "user", [result], **result_fields)]


OPENING = [
    claude("1", None, "user", "Hello"),
    claude("2", "1", "assistant", "Hello to you"),
    claude("3", "2", "user", "Refund it"),
]
REWOUND = lines(
    *OPENING, *called("refund"), claude("6", "2", "user", "Wait"), claude("7", "6", "assistant", "OK")
)
CUT = {
    "a damaged line": WHOLE.replace('"refund"', '"refund', 1),
    "a cut run": WHOLE[:-20],
    "a recording with no end": lines(*RECORDED),
    "a missing subagent": lines(*OPENING, *called("Task", toolUseResult={"agentId": "x1"})),
    "a missing page": json.dumps({"data": CHAT, "has_more": True}),
    "a misreading": lines(*CHAT[:2], {"role": "fn_outputs_result", "content": "ok"}, CHAT[-1]),
}
SOUND = {
    "a title": "Run of 3 May\n" + WHOLE,
    "a footer": WHOLE + "Done in 3 s\n",
    "a rewound turn": REWOUND,
    "agents with odd names": lines(
        {"role": "planner", "content": "Go"}, {"role": "coder", "content": "Done"}
    ),
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder


@pytest.mark.parametrize("name", CUT)
def test_lost_content_is_a_warning_but_an_error_under_a_gate_or_strict(cli, tmp_path, name):
    log = write(tmp_path, {"run.jsonl": CUT[name]}) / "run.jsonl"
    plain = cli("score", log, "--json")
    assert plain.code == 0 and plain.record["warnings"]
    for flags in (GATE, ["--strict"], [*GATE, "--follow", "--idle", 0]):
        assert cli("score", log, *flags).code == 2, flags


@pytest.mark.parametrize("name", SOUND)
def test_a_warning_that_lost_nothing_stops_no_gate(cli, tmp_path, name):
    result = cli("score", write(tmp_path, {"run.jsonl": SOUND[name]}), *GATE, "--json")
    assert result.code == 0 and result.record["warnings"]


def test_a_loaded_run_still_knows_that_it_is_cut(tmp_path):
    (cut,) = safari.load(write(tmp_path, {"run.jsonl": CUT["a cut run"]}))
    (outcome,) = Batch(sources_of(cut, ReadOptions()), Job(safari.score), is_gated=True).outcomes()
    assert "not read whole" in outcome.failure.message


def test_only_the_run_that_lost_content_is_an_error(cli, tmp_path):
    goes_on = {
        "request": {"model": "m", "previous_response_id": "gone", "messages": CHAT[:2]},
        "response": REPLY,
    }
    write(tmp_path, {"runs.jsonl": lines({"messages": CHAT}, goes_on, {"messages": CHAT[1:]})})
    assert [each["status"] for each in cli("score", tmp_path, *GATE, "--json").records] == [
        "ok",
        "error",
        "ok",
    ]


def test_the_calls_of_a_rewound_turn_are_kept_with_their_results():
    found = run(REWOUND)
    (call,) = [call for step in found.withdrawn for call in step.tool_calls]
    assert (call.arguments, found.withdrawn[call.result_step].text) == ({"amount": 900}, "ok")
    assert not any(step.tool_calls for step in found.steps)


@pytest.mark.parametrize(
    "stray", ["config.json", "notes.txt", ".late.jsonl", ".old/late.jsonl", "a/b/run.out"]
)
def test_a_stray_file_stops_a_gate_until_it_is_excluded(cli, tmp_path, stray):
    write(tmp_path, {"run.jsonl": WHOLE, stray: '{"colour": "red"}'})
    stopped = cli("score", tmp_path, *GATE)
    name = stray.split("/")[0]
    assert stopped.code == 2 and f"--exclude {tmp_path / name}" in stopped.err
    excluded = cli("score", tmp_path, *GATE, "--exclude", name, "--json")
    skips = [skip["kind"] for skip in excluded.record["skipped"]]
    assert (excluded.code, skips) == (0, ["excluded"])


def test_pictures_safaris_own_files_and_those_of_the_command_stop_no_gate(cli, tmp_path):
    files = {"run.jsonl": WHOLE, "run.jsonl.bak": WHOLE, "page.png": "x", "README.md": "x", ".git/HEAD": "x"}
    write(
        tmp_path,
        files | {"labels.csv": "id,passed,grader_log\nrun,false,tests.log\n", "tests.log": "1 failed"},
    )
    write(tmp_path, {"report.jsonl": cli("score", tmp_path / "run.jsonl", "--json").out})
    assert cli("score", tmp_path, *GATE, "--labels", tmp_path / "labels.csv").code == 0
    assert cli("score", tmp_path, *GATE).code == 2


def test_excluding_everything_passes_no_gate(cli, tmp_path):
    write(tmp_path, {"run.jsonl": WHOLE})
    for given in (tmp_path, tmp_path / "run.jsonl"):
        result = cli("score", given, *GATE, "--exclude", "*.jsonl")
        assert result.code == 2 and "no runs found" in result.err


def test_load_raises_for_a_lost_run_and_takes_exclude(tmp_path):
    runs = lines({"id": "a", "messages": CHAT}, {"id": "b", "error": "Timeout"}, {"total": 1})
    write(tmp_path, {"runs.jsonl": runs, "other.jsonl": WHOLE})
    with pytest.raises(InputError, match="run b holds no messages; its error is: Timeout"):
        safari.load(tmp_path)
    (found,) = safari.load(tmp_path, exclude=["other.*", "runs.jsonl#b"])
    assert found.id == "a" and "record 2 holds no messages" in found.warnings[0]


def test_sources_keep_their_order(tmp_path):
    write(tmp_path, {"a.jsonl": WHOLE, "c.jsonl": WHOLE})
    sources = sources_of([tmp_path / "a.jsonl", run(WHOLE, "b.jsonl"), tmp_path / "c.jsonl"], ReadOptions())
    assert [each.run.id for each in Batch(sources, Job(safari.score)).outcomes()] == ["a", "b", "c"]


def test_odd_spaces_in_a_labels_task_make_no_other_task(tmp_path):
    write(tmp_path, {"labels.csv": "id,task\na,red boots\nb,red\xa0boots\nc,red  boots\n"})
    assert {row.task for row in read_labels(tmp_path / "labels.csv").rows.values()} == {"red boots"}
