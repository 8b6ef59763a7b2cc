import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from jsonschema import validate

from safari.llm.tokens import count_cautiously
from safari.masking import DEFAULT_MASK
from safari.mcp_server.session import McpSession
from safari.toolbox.view import BadCall
from support.investigations import FAULT, write_log
from support.jobs import harbor_trial
from support.sessions import Claude, keep_session

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/investigate.json").read_text())
WRONG_TOOL = {"step": 1, "summary": "Used npm.", "evidence": [{"step": 1, "quote": "npm install"}]}


def server(*folders):
    session = McpSession(folders, DEFAULT_MASK)
    return lambda name, **arguments: session.call(name, arguments)


@pytest.fixture
def session():
    first = Claude().user("Add left-pad").runs("npm install left-pad", "ok").says("Added.")
    return first.user("No, use pnpm").says("Sorry.").user("Now find out what went wrong").calls("open_run")


def test_with_no_arguments_it_opens_the_latest_session_and_writes_nothing(project, session):
    path = keep_session(project, session, "s")
    call = server()
    assert "npm install left-pad" in call("read_folded")
    opened = call("open_run")
    assert "Request 2, steps 6 to 7: Now find out" in opened and "[step 3 · assistant] Added." in opened
    assert str(path) in call("sessions") and "corrected: No, use pnpm" in call("causes")
    assert "[step 6" not in call("open_run", path=str(path), request=1)
    assert "own judgement" in call("submit", faults=[WRONG_TOOL])
    assert [each.name for each in project.iterdir()] == [".git"]
    with pytest.raises(BadCall, match="there is no request 9"):
        call("open_run", request=9)


def test_another_projects_sessions_stay_closed_and_so_do_all_where_folders_are_given(project, session):
    own, other = keep_session(project, session, "s"), keep_session(project.parent / "other", session, "s")
    for call, path in (server(), other), (server(), own.parent), (server(project), own):
        for tool in "open_run", "causes":
            with pytest.raises(BadCall, match="No such file"):
                call(tool, path=str(path))
    for tool in "open_run", "sessions", "causes":
        with pytest.raises(BadCall, match="started with folders"):
            server(project)(tool)


def test_of_a_shared_database_only_this_projects_session_opens(project):
    path = project.parent / "home/.local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE session (id, parent_id, directory, time_created)")
        database.execute("CREATE TABLE message (id, session_id, time_created, data)")
        database.execute("CREATE TABLE part (id, message_id, session_id, time_created, data)")
        for name, folder in ("own", project), ("other", project.parent):
            database.execute("INSERT INTO session VALUES (?, NULL, ?, 1)", (name, str(folder)))
            database.execute("INSERT INTO message VALUES (?, ?, 1, ?)", (name, name, '{"role": "user"}'))
            text = json.dumps({"type": "text", "text": f"The {name} task"})
            database.execute("INSERT INTO part VALUES (?, ?, ?, 1, ?)", (name, name, name, text))
    call = server()
    assert "The own task" in call("open_run", run="other")
    for name in str(path), f"{path}#other":
        with pytest.raises(BadCall, match="No such file"):
            call("open_run", path=name)


def test_a_saved_report_is_unscored_and_verifies_while_its_session_goes_on(cli, project, session):
    path = keep_session(project, session, "s")
    call = server()
    call("open_run", request=1)
    call("submit", faults=[WRONG_TOOL], save="report.json", html="report.html")
    report, page = json.loads(Path("report.json").read_text()), Path("report.html").read_text()
    validate(report, SCHEMA)
    assert (report["status"], report["faults"][0]["verified"]) == ("unscored", False)
    assert "Used npm." in page and "no evaluator scored" in page and "evidence checked" not in page
    assert cli("verify", "report.json").code == 0
    session.gets("Opened.").says("It was npm.").save(path)
    assert cli("verify", "report.json").code == 0
    path.write_text(path.read_text().replace("Sorry.", "Fine."))
    assert "the log has changed" in cli("verify", "report.json").out


@pytest.mark.parametrize("name", ["taken.json", "../outside.json", "door/x.json", "notes.py", "\0.json"])
def test_a_report_replaces_nothing_and_stays_in_the_folder(log, name):
    (log.parent / "taken.json").write_text("mine")
    (log.parent / "door").symlink_to(log.parent.parent)
    before = set(log.parent.parent.rglob("*"))
    call = server(log.parent)
    call("open_run", path=log.name)
    with pytest.raises(BadCall):
        call("submit", faults=[FAULT], save=name, html="page.html")
    assert set(log.parent.parent.rglob("*")) == before and (log.parent / "taken.json").read_text() == "mine"


def test_a_trial_comes_with_its_graders_output_and_its_job_with_causes(cli, tmp_path):
    job = tmp_path / "job"
    for task in "abc":
        harbor_trial(job, task, 0, output="bash: pytest: command not found\n")
    call, trial = server(tmp_path), next(each for each in job.iterdir() if each.is_dir())
    assert "pytest: command not found" in call("open_run", path=str(trial))
    proof = [{"step": -2, "quote": "pytest: command not found"}]
    call("submit", faults=[], party="grader", evidence=proof, save="report.json", html="report.html")
    verified = cli("verify", tmp_path / "report.json", "--json")
    assert verified.code == 0 and verified.record["quotes"]
    assert "3 not graded" in call("causes", path="job")


def test_a_link_deep_in_a_job_leads_nowhere(tmp_path):
    job = tmp_path / "job"
    harbor_trial(job, "a", 0)
    (tmp_path / "private.txt").write_text("for me alone")
    (output,) = job.glob("*/verifier/*stdout*")
    output.unlink()
    output.symlink_to(tmp_path / "private.txt")
    assert "for me alone" not in server(job)("open_run", path=str(output.parents[1]))
    with pytest.raises(BadCall, match="holds a link"):
        server(job)("causes", path=".")


def test_no_result_is_so_large_that_a_client_warns_of_it(tmp_path):
    digits = " ".join(str(number**3 % 97) for number in range(20_000))
    roles = ["user", "assistant"] * 12
    write_log(tmp_path / "run.jsonl", [{"role": r, "content": f"{n} {digits}"} for n, r in enumerate(roles)])
    call = server(tmp_path)
    results = [call("open_run", path="run.jsonl"), call("read_segment", start=1), call("read_folded")]
    assert all(5000 < count_cautiously(text, 1.5) < 10_000 for text in results)
