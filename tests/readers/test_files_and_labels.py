import gzip
import hashlib
import io
import json
import pickle
import sys

import pytest

from safari.datasets.labels import read_labels
from safari.errors import InputError
from safari.readers import ReadOptions, entries_in, find_files, load, read_file, read_paths
from safari.readers.folders import list_files
from safari.trajectory import Skipped
from support.logs import CHAT, labelled_runs, lines

LOG = lines(*CHAT).encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_folder_is_searched_in_order_and_strays_are_passed_over(tmp_path):
    strays = {
        ".hidden.jsonl": LOG,
        "config.json": '{"retries": 3}',
        "empty-list.json": "[]",
        "labels.csv": "id,passed\na,true\n",
        "notes.txt": "Note: nothing here.\nTodo: more.\n",
        "profile.json": '{"safari": "profile", "messages": [{"role": "user", "content": "x"}]}',
        "report.jsonl": '{"schema_version": 1, "run": {}, "status": "ok"}',
        "staff.json": '[{"name": "Ann", "role": "admin"}]',
    }
    write(
        tmp_path,
        {"b.traj.json.gz": gzip.compress(LOG), "a/z.jsonl": LOG, "picture.png": b"\x89PNG", **strays},
    )
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [each.run.id for each in read_paths([tmp_path])] == ["z", "b"]
    found = [entry for file in list_files([tmp_path]) for entry in entries_in(file, ReadOptions())]
    assert [each.run.path for each in found if isinstance(each, Skipped)] == [
        str(tmp_path / n) for n in strays
    ]
    assert pickle.loads(pickle.dumps(next(find_files([tmp_path])))).named is False
    with pytest.raises(InputError, match="safari wrote"):
        load(tmp_path / "report.jsonl")


def test_what_a_folder_search_refuses(tmp_path):
    with pytest.raises(InputError, match="no runs found"):
        load(tmp_path)
    with pytest.raises(InputError, match="cannot be read: No such file"):
        load(tmp_path / "missing.json")
    write(tmp_path, {"a.jsonl": LOG, "b.jsonl": LOG})
    assert [run.id for run in load(tmp_path, run_id="b")] == ["b"]
    with pytest.raises(InputError, match="The ids are: a, b"):
        load(tmp_path, run_id="c")
    write(tmp_path, {"c.json": '{"messages": ['})
    with pytest.raises(InputError, match=r"c\.json, line 1"):
        load(tmp_path)


def test_standard_input_may_be_packed(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(LOG))))
    (run,) = load("-")
    assert (run.id, run.path, len(run.steps)) == ("stdin", "-", 5)


def test_the_hash_is_of_the_files_bytes(tmp_path):
    write(tmp_path, {"a.gz": (data := gzip.compress(LOG))})
    (found,) = read_file(tmp_path / "a.gz", ReadOptions())
    assert found.run.sha256 == hashlib.sha256(data).hexdigest()


def table(tmp_path, text):
    write(tmp_path, {"labels.csv": text})
    return read_labels(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "name", ["r1", "a.traj.json", "a", "runs/a.traj.json", "./runs/a", "runs\\a.traj.json", "a#r1"]
)
def test_a_label_finds_its_run(tmp_path, name):
    labels = table(tmp_path, f"id,passed,step,agent,task\n{name},FAIL,3,clerk,t\nother,1,,,\n")
    (found,) = labelled_runs(json.dumps({"id": "r1", "messages": CHAT}), "runs/a.traj.json")
    got = labels.apply(found).labels
    assert (got.passed, got.fault_steps, got.fault_agent, got.task_key) == (False, (3,), "clerk", "t")
    assert [(row.id, row.line) for row in labels.unmatched()] == [("other", 3)]


def test_a_path_tells_files_of_one_name_apart(tmp_path):
    labels = table(tmp_path, "id,passed\na,true\nbad/a.json,false\n")
    assert [
        labels.apply(*labelled_runs(LOG, f"{folder}/a.json")).labels.passed for folder in ("good", "bad")
    ] == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffID;Passed\r\na;Pass\r\n;\r\nb;0\r\n",
        'Outcomes\n"passed"\t"id"\n1.0\t a \nno\tb\n'.encode("utf-16"),
    ],
)
def test_labels_as_spreadsheets_save_them(tmp_path, text):
    assert {name: row.passed for name, row in table(tmp_path, text).rows.items()} == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,ok\na,true\n", "line 1: labels need a header"),
        ("id,passed\n", "no labels"),
        ("id,passed\na,true\nb,maybe\n", "line 3: passed is 'maybe'"),
        ("id,step\na,-1\n", "line 2: step is '-1'"),
        ("id,passed\n,true\n", "line 2: the id is empty"),
        ("id,passed\na,true\na,false\n", "line 3: 'a' has other labels on line 2"),
        ('id,passed\n"a,true\nb,false\n', "line 2: a quote is never closed"),
    ],
)
def test_bad_labels_name_their_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        table(tmp_path, text)
