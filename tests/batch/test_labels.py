import json

import pytest

from safari.batch.job import Job, WithLabels
from safari.batch.stream import Batch
from safari.datasets.labels import read_labels
from safari.investigation.engine import investigate
from support.logs import CHAT, lines


@pytest.fixture
def trials(tmp_path):
    rows = [("a", "t1", True), ("b", "t1", False), ("c", "b", None), ("d", None, None)]
    path = tmp_path / "trials.jsonl"
    path.write_text(lines(*({"id": i, "task_id": t, "passed": p, "messages": CHAT} for i, t, p in rows)))
    return path


def known(result):
    return [(r["run"]["id"], r["run"]["task_id"], r["run"]["passed"]) for r in result.records]


@pytest.mark.parametrize("name", ["investigate", "score", "show"])
def test_each_line_has_the_task_and_the_outcome(cli, trials, name):
    expected = [("a", "t1", True), ("b", "t1", False), ("c", "b", None), ("d", None, None)]
    assert known(cli(name, trials, "--json")) == expected


def test_run_takes_a_task_but_a_runs_own_id_comes_first(cli, trials, tmp_path):
    assert [row[0] for row in known(cli("show", trials, "--json", "--run", "t1"))] == ["a", "b"]
    assert cli("show", trials, "--json", "--run", "b").record["run"]["id"] == "b"
    (labels := tmp_path / "labels.csv").write_text("id,Task ID,passed\nd,t9,no\n")
    assert known(cli("score", trials, "--json", "--run", "t9", "--labels", labels)) == [("d", "t9", False)]


def test_a_task_id_is_as_the_file_writes_it(cli, tmp_path):
    policy = {"role": "system", "content": "# Retail agent policy"}
    (tau := tmp_path / "tau.json").write_text(
        json.dumps([{"task_id": 3, "trial": 0, "traj": [policy, *CHAT]}])
    )
    for wanted in ("3", "retail/3"):
        assert known(cli("show", tau, "--json", "--run", wanted)) == [("3-0", "3", None)]
    (pairs := tmp_path / "pairs.csv").write_text("input,output\nWhy?,Because.\n")
    assert cli("show", pairs, "--json").record["run"]["task_id"] is None


def test_only_work_that_asks_is_given_the_labels(trials, tmp_path):
    (tmp_path / "b.out").write_text("FAILED test_refund")
    (tmp_path / "labels.csv").write_text("id,expected,grader_log\nb,None,b.out\nc,,gone.out\n")
    table, seen = read_labels(tmp_path / "labels.csv"), {}

    def work(run, labels):
        seen[run.id] = labels.expected_answer, labels.grader_log
        return investigate(run)

    outcomes = list(Batch([str(trials)], Job(WithLabels(work), labels=table)).outcomes())
    assert seen == {"a": (None, None), "b": ("None", "FAILED test_refund"), "d": (None, None)}
    assert "labels.csv, line 3: the grader_log" in outcomes[2].failure.message
    assert not any(each.failure for each in Batch([str(trials)], Job(investigate, labels=table)).outcomes())


def test_a_table_from_pandas_is_understood_and_a_misspelt_outcome_is_refused(cli, trials, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("id,task,passed\n12.0,3.0,1.0\n")
    assert [(row.id, row.task) for row in read_labels(labels).rows.values()] == [("12", "3")]
    labels.write_text("id,task,pased\na,3,true\n")
    assert "'pased' would be ignored" in cli("score", trials, "--labels", labels).err
