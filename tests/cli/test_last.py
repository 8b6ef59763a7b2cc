import hashlib
import json
import os
import re

import pytest


def save(path, time, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    os.utime(path, (time, time))
    return str(path)


def claude(root, folder, time, name="session"):
    common = {"parentUuid": None, "sessionId": "s", "cwd": str(folder)}
    turns = [
        common | {"type": role, "uuid": role, "message": {"role": role, "content": "Hello there."}}
        for role in ("user", "assistant")
    ]
    return save(root / "projects" / re.sub("[^A-Za-z0-9]", "-", str(folder)) / f"{name}.jsonl", time, *turns)


def codex(root, folder, time, source="cli"):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello."}]}
    return save(
        root / "sessions/2026/01/02" / f"rollout-{time}.jsonl",
        time,
        {
            "timestamp": "2026-01-02",
            "type": "session_meta",
            "payload": {"cwd": str(folder), "source": source},
        },
        {"timestamp": "2026-01-02", "type": "response_item", "payload": said},
    )


def gemini(root, folder, time):
    header = {"sessionId": "s", "projectHash": hashlib.sha256(str(folder).encode()).hexdigest()}
    turns = [{"id": who, "type": who, "content": "Hello."} for who in ("user", "gemini")]
    return save(root / "tmp" / folder.name / "chats" / f"session-{time}.jsonl", time, header, *turns)


def last(cli):
    return cli("investigate", "--last", "--json").record["run"]["path"]


def test_the_newest_log_of_any_client_is_taken_but_never_another_projects(cli, project):
    home, other = project.parent / "home", project.parent / "my" / "app"
    for time, client in enumerate((claude, codex, gemini), 1):
        root = home / f".{client.__name__}"
        client(root, other, 100 + time, **({"name": "other"} if client is claude else {}))
        assert client(root, project, time) == last(cli)


def test_subagents_and_sessions_with_no_message_are_passed_over(cli, project):
    home = project.parent / "home"
    own = claude(home / ".claude", project, 1)
    claude(home / ".claude", project, 2, name="agent-7")
    codex(home / ".codex", project, 3, source={"subagent": "review"})
    save(home / own.replace("session.jsonl", "blank.jsonl"), 4, {"type": "summary", "summary": "Hi"})
    assert last(cli) == own


def test_it_works_from_a_subfolder_and_follows_the_clients_variables(cli, project, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(project.parent / "elsewhere"))
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    assert codex(project.parent / "elsewhere", project, 1) == last(cli)


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--last"], "looked in"), (["--last", "x.json"], "not both"), ([], "--last")]
)
def test_no_log_is_an_error_that_names_its_cause(cli, project, arguments, cause):
    result = cli("investigate", *arguments)
    assert result.code == 2 and cause in result.err
