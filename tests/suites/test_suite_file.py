from pathlib import Path

import pytest

from safari.errors import InputError
from safari.suites.runner import file_name
from safari.suites.suite import Task, load_suite

HEAD = 'format_version = 1\ncommand = ["sh", "-c", "touch ran"]\n'
TASK = '[[task]]\nid = "a"\ninput = "Go."\n'


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (HEAD + "check = \n", "suite.toml:3: this is not valid TOML"),
        (HEAD + 'chek = "true"\n' + TASK, "suite.toml:3: unknown key 'chek'. Did you mean check?"),
        (HEAD.replace("= 1", "= 2") + TASK, "suite.toml:1: format_version is 2"),
        (TASK, "suite.toml:1: a suite needs the command"),
        ('\ncommand = ["sh", 3]\n' + TASK, "suite.toml:2: a suite needs the command"),
        ('\ncommand = ["no-such-agent"]\n' + TASK, "suite.toml:2: cannot run no-such-agent"),
        (HEAD + 'reset = ["a"]\n' + TASK, "suite.toml:3: reset must be one text"),
        (HEAD + 'upstream = "nowhere"\n' + TASK, "suite.toml:3: upstream must be an http"),
        (HEAD + 'prompt = "gone.txt"\n' + TASK, "suite.toml:3: there is no file gone.txt"),
        (HEAD, "there is no task"),
        (HEAD + TASK + TASK, "suite.toml:6: the task at suite.toml:3 has the id 'a' too"),
        (HEAD + TASK + '[[task]]\nid = "b"\n', "suite.toml:6: task 'b' needs an input"),
        (HEAD + '[[task]]\ninput = "Go."\n', "suite.toml:3: a task needs an id"),
        (HEAD + TASK + 'check = "true"\n', "suite.toml:6: unknown key 'check'. Put it above the first"),
        (HEAD + TASK.replace("Go.", "x" * 140_000), "suite.toml:3: the input of 'a' is too long"),
        (HEAD + '[task]\nid = "a"\n', "suite.toml:3: each task starts with [[task]]"),
        (HEAD + 'tasks = "rows.jsonl"\n', "rows.jsonl:3: each line must be a JSON object"),
        (HEAD + 'tasks = "rows.jsonl"\n' + TASK, "suite.toml:3: give the tasks in a file or under"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_suite_names_its_line_before_anything_runs(cli, text, error):
    Path("suite.toml").write_text(text)
    Path("rows.jsonl").write_text('{"id": 1, "input": "Go."}\n\n[]\n')
    done = cli("record", "--suite", "suite.toml", "-o", "runs")
    assert done.code == 2 and error in done.err
    assert not Path("ran").exists() and not Path("runs").exists()


def test_tasks_come_from_a_file_beside_the_suite():
    Path("in").mkdir()
    Path("in/suite.toml").write_text('command = "sh -c true"\ntasks = "rows.jsonl"\n')
    Path("in/rows.jsonl").write_text('{"id": 7, "input": "Add.", "answer": 4}\n')
    suite = load_suite(Path("in/suite.toml"))
    assert (suite.tasks, suite.agent.command) == ((Task("7", "Add."),), ["sh", "-c", "true"])
    with pytest.raises(InputError, match="cannot read"):
        load_suite(Path("suite.toml"))


def test_any_id_gives_a_file_of_its_own_inside_the_folder():
    names = [file_name(Task(name, ""), 2) for name in ("boots", "a/b", "a b", "../a", ".a", "é")]
    assert names[0] == "boots-2.jsonl" and len(set(names)) == len(names)
    assert not any("/" in name or name.startswith(".") for name in names)
