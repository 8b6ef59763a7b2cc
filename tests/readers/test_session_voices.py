"""Who is speaking in a coding session, and what its client only wrote for itself."""

import json
import sqlite3
from contextlib import closing

import pytest

from safari import load
from support.logs import lines, run, said
from support.sessions import Claude, speakers

REJECTED = "The user doesn't want to proceed with this tool use."


def read(session):
    return run(lines(*session.records))


def pushing():
    return Claude().user("Publish it").calls("Bash", command="git push")


@pytest.mark.parametrize(
    "text",
    [f"{REJECTED} To tell you how to proceed, the user said:\nrebase first",
     "The user rejected permission to use this specific tool call with the following feedback: rebase first"],
)  # fmt: skip
def test_a_rejections_comment_is_the_users(text):
    step = read(pushing().gets(text, True)).steps[2]
    assert (step.role, step.agent, step.prose.strip(), step.is_error) == (
        "user",
        "user",
        "rebase first",
        False,
    )
    assert (step.results[0].is_declined, step.results[0].call_step) == (True, 1)
    assert read(pushing().gets(text)).steps[2].role == "tool"  # a file that only reads like one


def test_a_rejection_with_no_comment_stays_a_result():
    step = read(pushing().gets(REJECTED, True)).steps[2]
    assert (step.role, step.results[0].is_declined) == ("tool", True)


def test_a_queued_task_record_is_nobody_and_displaces_nobody():
    session = pushing().gets("ok")
    queued = [json.dumps({"task_id": "b1", "task_type": "local_bash"}), "Tag it too"]
    session.records += [
        {"type": "queue-operation", "operation": "enqueue", "content": text} for text in queued
    ]
    session.records.append({"type": "queue-operation", "operation": "remove"})
    found = read(session.says("Done."))
    assert ([text for role, text in said(found) if role == "user"], found.warnings) == (
        ["Publish it", "Tag it too"],
        [],
    )


@pytest.mark.parametrize(
    ("fields", "text"),
    [({"error": {}}, "the request got no response"),
     ({"error": {}, "cause": {"code": "ECONNRESET"}}, "ECONNRESET"),
     ({"error": {"status": 529, "headers": {}, "error": {"error": {"message": "Busy"}}}}, "529 Busy")],
)  # fmt: skip
def test_an_api_error_says_what_happened(fields, text):
    last = read(Claude().user("Go").line("system", subtype="api_error", level="error", **fields)).steps[-1]
    assert (last.text, last.is_error) == (f"API Error: {text}", True)


@pytest.mark.parametrize(
    ("prompt", "steps"), [("Implement the following plan:\nPush.", 5), ("Publish it now", 2)]
)
def test_a_cleared_context_is_no_rewind(prompt, steps):
    session = pushing().gets(REJECTED, True)
    session.parent = None
    assert len(read(session.user(prompt).says("Done.")).steps) == steps


def test_a_log_that_opens_midway_says_so():
    session = pushing().gets("ok").says("Done.")
    assert not read(session).opens_midway
    del session.records[:2]
    assert read(session).opens_midway and "middle of a session" in read(session).warnings[0]


def test_an_output_that_was_cut_to_a_preview_is_no_loss():
    found = read(pushing().gets("<persisted-output>\nPreview: a\n</persisted-output>"))
    assert "Preview: a" in found.steps[-1].text and not found.warnings


def gemini(name, kind, *parts):
    return {"id": name, "type": kind, "content": list(parts)}


def gemini_session():
    result = {"functionResponse": {"id": "c", "name": "sh", "response": {"output": "whole"}}}
    made = {"id": "c", "name": "sh", "args": {"command": "migrate"}, "result": [result]}
    return [
        {"sessionId": "s", "projectHash": "p"},
        gemini("0", "user", {"text": "<session_context>Linux</session_context>"}),
        gemini("1", "user", {"text": "Migrate it"}),
        {"id": "2", "type": "gemini", "content": "", "toolCalls": [made]},
        gemini("3", "user", result),
    ]


@pytest.mark.parametrize("by", ["checkpoint", "patch"])
def test_geminis_rewritten_history_is_read_once_and_unmasked(by):
    records, dropped = gemini_session(), ["0", "1", "2", "3"]
    for turn in "ab":
        masked = {"id": "c", "name": "sh", "response": {"output": "<tool_output_masked>"}}
        copies = [
            gemini(f"{turn}0", "user", {"text": f"Summary {turn}"}),
            gemini(f"{turn}1", "gemini", {"text": "Got it. Thanks for the additional context!"}),
            gemini(f"{turn}2", "user", {"text": "Migrate it"}),
            gemini(f"{turn}3", "gemini", {"functionCall": {"id": "c", "name": "sh", "args": {}}}),
            gemini(f"{turn}4", "user", {"functionResponse": masked}),
        ]
        records += (
            [{"$set": {"messages": copies}}]
            if by == "checkpoint"
            else [*copies, {"$patch": {"removeIds": dropped}}]
        )
        dropped = [each["id"] for each in copies]
    found = run(lines(*records, gemini("4", "user", {"text": "Migrate it"})))
    assert speakers(found)[1:] == [
        ("user", "Migrate it"), ("assistant", "migrate"), ("sh", "whole"),
        ("system", "Summary a"), ("system", "Summary b"), ("user", "Migrate it"),
    ]  # fmt: skip
    assert (found.task, found.steps[0].role, found.warnings) == ("Migrate it", "system", [])


def test_pi_keeps_the_branch_that_was_taken_and_no_settings():
    def entry(name, parent, role, content, **more):
        return {
            "type": "message",
            "id": name,
            "parentId": parent,
            "message": {"role": role, "content": content, **more},
        }

    made = [{"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "make"}}]
    found = run(
        lines(
            {"type": "session", "id": "s", "timestamp": "2026-01-02T00:00:00Z", "cwd": "/app"},
            {"type": "model_change", "id": "0", "parentId": None, "modelId": "m"},
            entry("1", "0", "user", "Build it"),
            entry("2", "1", "assistant", made, model="m", usage={"input": 5, "cacheRead": 2, "output": 1}),
            entry("3", "2", "toolResult", "Command exited with code 2", toolCallId="c", isError=True),
            entry("4", "3", "user", "Give up"),
            {"type": "branch_summary", "id": "5", "parentId": "3", "summary": "It gave up."},
            entry("6", "5", "user", "Try harder"),
            entry("7", "6", "assistant", [], stopReason="error", errorMessage="503 busy"),
        )
    )
    assert [role for role, _ in said(found)] == ["user", "assistant", "tool", "system", "user", "system"]
    assert (found.format, found.id, found.model, found.stop_reason) == ("pi", "s", "m", "503 busy")
    assert (found.steps[1].tokens, found.steps[2].results[0].exit_code) == ((7, 1), 2)
    assert [step.text for step in found.withdrawn] == ["Give up"]


def test_pis_stream_repeats_no_message():
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi."}]
    events = [
        {"type": kind, "message": each} for each in messages for kind in ("message_start", "message_end")
    ]
    header = {"type": "session", "id": "s", "timestamp": "2026-01-02", "cwd": "/app"}
    found = run(lines(header, *events, {"type": "agent_end", "messages": messages}))
    assert (said(found), found.warnings) == ([("user", "Hello"), ("assistant", "Hi.")], [])


@pytest.fixture
def opencode_database(tmp_path):
    """After an upgrade: `old` was never moved, `moved` went on in the new tables, and has a subagent."""

    def asking(call_id):
        state = {"status": "completed", "input": {}, "content": "Ok.", "metadata": {"sessionID": "child"}}
        return {"content": [{"type": "tool", "id": call_id, "name": "subagent", "state": state}]}

    def answer(text):
        return {"agent": "general", "content": [{"type": "text", "text": text}]}

    rows = [
        ("moved", "assistant", 3, asking("c2")), ("moved", "assistant", 2, asking("c1")),
        ("moved", "user", 1, {"text": "Today"}), ("moved", "idle", 4, {"outcome": "succeeded"}),
        ("child", "user", 1, {"text": "Job"}), ("child", "assistant", 2, answer("First")),
        ("child", "user", 3, {"text": "Job"}), ("child", "assistant", 4, answer("Second")),
    ]  # fmt: skip
    stale = '{"type": "text", "text": "Stale"}'
    (path := tmp_path / "opencode" / "opencode.db").parent.mkdir()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE session(id, parent_id, revert);"
            "CREATE TABLE part(id, message_id, session_id, data);"
            "CREATE TABLE message(id, session_id, time_created, data);"
            "CREATE TABLE session_v2(id, parent_id, revert, directory, time_updated);"
            "CREATE TABLE session_message(id, session_id, type, seq, time_created, data);"
        )
        for name in ("old", "moved"):
            database.execute("INSERT INTO session VALUES (?, NULL, NULL)", (name,))
            database.execute("INSERT INTO message VALUES (?, ?, 1, ?)", (name, name, '{"role": "user"}'))
            database.execute("INSERT INTO part VALUES ('p', ?, ?, ?)", (name, name, stale))
        for name, parent, time in (("moved", None, 2), ("child", "moved", 3)):
            database.execute(
                "INSERT INTO session_v2 VALUES (?, ?, NULL, ?, ?)", (name, parent, str(tmp_path), time)
            )
        for session, kind, seq, data in rows:
            row = (f"msg_{session}{seq}", session, kind, seq, json.dumps(data))
            database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, 1, ?)", row)
    return path


def test_opencodes_two_versions_give_each_session_once(opencode_database):
    old, moved = load(opencode_database)
    assert (old.task, moved.task, moved.warnings) == ("Stale", "Today", [])
    assert [gist for _, gist in speakers(moved)[1:]] == [
        "subagent",
        "First",
        "Ok.",
        "subagent",
        "Second",
        "Ok.",
    ]


def test_last_finds_the_sessions_of_opencode_and_pi(cli, opencode_database, tmp_path, monkeypatch):
    for name in (
        "HOME",
        "USERPROFILE",
        "XDG_DATA_HOME",
        "CODEX_HOME",
        "CLAUDE_CONFIG_DIR",
        "GEMINI_CLI_HOME",
    ):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(tmp_path / "pi"))
    monkeypatch.chdir(tmp_path)
    assert cli("show", "--last", "--json").record["run"]["id"] == "moved"
    assert "opencode.db#moved" in cli("show", "--last", "--requests").out
    (tmp_path / "pi").mkdir()
    for name, folder in (("ours", tmp_path), ("theirs", tmp_path / "other")):
        header = {"type": "session", "id": name, "timestamp": "2026-01-02", "cwd": str(folder)}
        said = {"type": "message", "message": {"role": "user", "content": "Hello"}}
        (tmp_path / "pi" / f"{name}.jsonl").write_text(lines(header, said))
    assert cli("show", "--last", "--json").record["run"]["id"] == "ours"
