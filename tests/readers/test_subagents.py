"""Subagents' steps stand where their work was asked for, and their files are no runs of their own."""

import gzip
import json

import pytest

from safari import load
from support.logs import check_run
from support.sessions import Claude, codex_call, codex_item, codex_meta, codex_says, save, speakers

PARENT, CHILD = (f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "12")


def only(path):
    (run,) = load(path)
    check_run(run)
    return run


def commands(run):
    return [
        (step.agent, gist)
        for step, (_, gist) in zip(run.steps, speakers(run), strict=True)
        if step.tool_calls
    ]


def helper(prompt="Tidy up", command="rm old.py"):
    return Claude(isSidechain=True).user(prompt).runs(command)


def with_progress(session, subagent):
    for record in subagent.records:
        data = {"type": "agent_progress", "agentId": "a1", "message": record}
        session.line("progress", data=data, parentToolUseID="start")
    return session


def test_claudes_progress_lines_serve_where_the_file_is_missing(tmp_path):
    subagent = helper()
    session = Claude().user("Go").calls("Task", "start", subagent_type="tidier", prompt="Tidy up")
    with_progress(session, subagent).gets("Tidied.", toolUseResult={"agentId": "a1"}).save(
        tmp_path / "s.jsonl"
    )
    run = only(tmp_path)
    assert (commands(run), run.warnings) == ([("assistant", "Task"), ("tidier-1", "rm old.py")], [])
    subagent.says("Only the file has this.").save(tmp_path / "s/subagents/agent-a1.jsonl")
    assert speakers(only(tmp_path))[-3:] == [
        ("Bash", ""),
        ("tidier-1", "Only the file has this."),
        ("Task", "Tidied."),
    ]


@pytest.mark.parametrize("ending", ["killed", "interrupted"])
def test_a_subagent_that_never_reported_is_placed_by_its_prompt(tmp_path, ending):
    session = (
        Claude().user("Go").calls("Agent", "one", prompt="Tidy up the docs").calls("Agent", prompt="Tidy up")
    )
    if ending == "interrupted":
        session.gets("[Request interrupted by user for tool use]", True)
    session.gets("Done.", call_id="one").save(tmp_path / "s.jsonl")
    helper().save(tmp_path / "s/subagents/agent-a1.jsonl")
    assert speakers(only(tmp_path))[3:5] == [("assistant", "Tidy up"), ("subagent-1", "rm old.py")]


def test_a_workflows_agents_follow_its_launch_and_the_clients_own_are_left_out(tmp_path):
    session = Claude().user("Go").calls("Workflow", script="await agent('One'); await agent('Two')")
    session.gets("Launched.", toolUseResult={"status": "async_launched"}).says("Waiting.")
    (tmp_path / "s.jsonl.gz").write_bytes(gzip.compress(session.save(tmp_path / "s.jsonl").read_bytes()))
    (tmp_path / "s.jsonl").unlink()
    for name, prompt in (("b", "One"), ("a", "Two"), ("w", "Warmup"), ("acompact-1", "Summarise")):
        helper(prompt, f"echo {prompt}").save(tmp_path / f"s/subagents/workflows/w1/agent-{name}.jsonl")
    run = only(tmp_path)
    assert commands(run)[1:] == [("subagent-1", "echo One"), ("subagent-2", "echo Two")]
    assert (run.steps[2].text, run.steps[-1].text) == ("Launched.", "Waiting.")


def test_a_resumed_subagents_second_job_stands_in_the_later_request(tmp_path):
    session = Claude().user("Go").calls("Task", prompt="Tidy up").gets("Ok.", toolUseResult={"agentId": "a1"})
    session.says("Done.").user("Build it").calls("Task", prompt="Now build", resume="a1").gets("Built.")
    session.save(tmp_path / "s.jsonl")
    helper().says("Ok.").user("Now build").runs("make").save(tmp_path / "s/subagents/agent-a1.jsonl")
    assert [gist for _, gist in commands(only(tmp_path))] == ["Task", "rm old.py", "Task", "make"]


def test_a_subagent_with_no_call_is_placed_by_its_time(tmp_path):
    session = Claude().user("Go").runs("ls")
    helper().save(tmp_path / "s/subagents/agent-a1.jsonl")
    session.runs("pwd").save(tmp_path / "s.jsonl")
    assert [gist for _, gist in commands(only(tmp_path))] == ["ls", "rm old.py", "pwd"]


def rollout(folder, day, name, *records):
    return save(folder / "2026/01" / day / f"rollout-{name}.jsonl", records)


def spawning(answer):
    spawn = codex_call("spawn_agent", "c1", json.dumps(answer), message="Tidy up")
    return [
        codex_meta(PARENT),
        codex_says("user", "Go"),
        *codex_call("exec_command", "c0", "", cmd="ls"),
        *spawn,
    ]


@pytest.mark.parametrize("is_fork", [False, True])
def test_codexs_subagent_follows_its_launch_without_what_it_inherited(tmp_path, is_fork):
    before = spawning({"agent_id": CHILD})
    parent = rollout(tmp_path, "01", PARENT, *before, codex_says("assistant", "Waiting."))
    assert "1 subagent" in only(parent).losses[0]
    own = [codex_says("user", "Tidy up"), *codex_call("exec_command", "k1", "", cmd="rm old.py")]
    meta = codex_meta(CHILD, PARENT)
    meta["payload"]["forked_from_id"] = PARENT if is_fork else None
    child = rollout(tmp_path, "02", CHILD, meta, *(before if is_fork else ()), *own)
    run = only(tmp_path)
    assert commands(run) == [("assistant", "ls"), ("assistant", "spawn_agent"), ("subagent-1", "rm old.py")]
    assert (run.steps[-1].text, run.warnings) == ("Waiting.", [])
    assert only(child.parent).id == CHILD  # its session lies outside the folder that was named


def test_codexs_subagent_that_is_known_by_its_path(tmp_path):
    def sent(author, recipient, text):
        parts = [
            {"type": "input_text", "text": text},
            {"type": "encrypted_content", "encrypted_content": "zz"},
        ]
        return codex_item("agent_message", author=author, recipient=recipient, content=parts)

    rollout(tmp_path, "01", PARENT, *spawning({"task_name": "/root/t"}), sent("/root/t", "/root", "Finished"))
    work = codex_call("exec_command", "k1", "", cmd="rm old.py")
    rollout(
        tmp_path,
        "01",
        CHILD,
        codex_meta(CHILD, PARENT, agent_path="/root/t"),
        sent("/root", "/root/t", "Job"),
        *work,
    )
    expected = [
        ("assistant", "Job"),
        ("subagent-1", "rm old.py"),
        ("exec_command", ""),
        ("system", "Finished"),
    ]
    assert speakers(only(tmp_path))[-4:] == expected


def test_geminis_subagent_stands_before_its_report(tmp_path):
    def calling(name, arguments, **more):
        result = [{"functionResponse": {"id": name, "name": name, "response": {"output": "Ok."}}}]
        made = {"id": name, "name": name, "args": arguments, "result": result, **more}
        return {"id": name, "type": "gemini", "content": "", "toolCalls": [made]}

    asking = calling("invoke_agent", {"agent_name": "tidier", "prompt": "Tidy up"}, agentId=CHILD)
    header = {"sessionId": PARENT, "projectHash": "p"}
    save(
        tmp_path / f"session-1-{PARENT[:8]}.jsonl",
        [header, {"id": "u", "type": "user", "content": "Go"}, asking],
    )
    assert CHILD in only(tmp_path).losses[0]
    own = [
        header | {"sessionId": CHILD, "kind": "subagent"},
        calling("run_shell_command", {"command": "rm old.py"}),
    ]
    save(tmp_path / PARENT / f"{CHILD}.jsonl", own)
    run = only(tmp_path)
    assert [agent for agent, _ in speakers(run)] == [
        "user",
        "assistant",
        "tidier-1",
        "run_shell_command",
        "invoke_agent",
    ]
    assert run.warnings == []
