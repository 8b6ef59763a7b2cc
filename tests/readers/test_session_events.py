"""Google ADK, smolagents, OpenCode, Copilot CLI and Gemini CLI's stream."""

import json
import sqlite3
from contextlib import closing

import pytest

import safari
from support.logs import ANSWER, RESULT, TASK, assert_refund, labelled_runs, lines, run, runs, said

ORDER = {"order": 1042}


def event(author, *parts, invocation="i1", **more):
    return {"author": author, "invocationId": invocation, "content": {"parts": list(parts)}, **more}


def answered(response, call_id="c1"):
    return {"functionResponse": {"id": call_id, "name": "refund", "response": response}}


ADK = [
    event("user", {"text": TASK}),
    event("clerk", {"functionCall": {"id": "c1", "name": "refund", "args": ORDER}}, modelVersion="m"),
    event("clerk", answered({"error": RESULT})),
    event("clerk", {"text": ANSWER}, usageMetadata={"promptTokenCount": 9, "candidatesTokenCount": 2}),
]
CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": ORDER}}
SMOLAGENTS = [
    {"task": TASK, "task_images": None},
    {
        "step_number": 1,
        "model_input_messages": [{"role": "system", "content": [{"type": "text", "text": "Be brief."}]}],
        "model_output_message": {"role": "assistant", "content": None, "tool_calls": [CALL]},
        "tool_calls": [],
        "error": {"type": "AgentToolExecutionError", "message": RESULT},
    },
    {"step_number": 2, "model_output": ANSWER, "observations": None},
]


def turn(name, role, *parts, **info):
    return {"info": {"id": name, "sessionID": "ses_1", "role": role, **info}, "parts": list(parts)}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def tool(name="refund", call_id="c1", **state):
    return {"type": "tool", "tool": name, "callID": call_id, "state": {"input": ORDER, **state}}


SESSION = {"id": "ses_1", "projectID": "p", "time": {"created": 1}}
OPENCODE = [
    turn("msg_1", "user", text(TASK)),
    turn("msg_2", "assistant", tool(status="error", error=RESULT), modelID="m"),
    turn("msg_3", "assistant", text(ANSWER), tokens={"input": 4, "output": 2, "cache": {"read": 5}}),
]


def copilot(kind, name=None, agent=None, **data):
    return {"type": kind, "id": name, "data": data, **({"agentId": agent} if agent else {})}


COPILOT = [
    copilot("session.start", sessionId="s", selectedModel="m"),
    copilot("user.message", content=TASK),
    copilot("assistant.message", toolRequests=[{"toolCallId": "c1", "name": "refund", "arguments": ORDER}]),
    copilot("tool.execution_start", toolCallId="c1", toolName="refund", arguments=ORDER),
    copilot("tool.execution_complete", toolCallId="c1", success=False, error={"message": RESULT}),
    copilot("assistant.message_delta", deltaContent=ANSWER[:5]),
    copilot("assistant.message", content=ANSWER),
    copilot("assistant.usage", inputTokens=9, outputTokens=2),
]
GEMINI = [
    {"type": "init", "session_id": "s", "model": "m"},
    {"type": "message", "role": "user", "content": TASK},
    {"type": "tool_use", "tool_name": "refund", "tool_id": "c1", "parameters": ORDER},
    {"type": "tool_result", "tool_id": "c1", "status": "error", "error": {"message": RESULT}},
    *(
        {"type": "message", "role": "assistant", "content": c, "delta": True}
        for c in (ANSWER[:5], ANSWER[5:])
    ),
]
LOGS = [
    ("google-adk", {"id": "s", "appName": "shop", "events": ADK}),
    ("google-adk", lines(*ADK)),
    ("google-adk", "".join(f"data: {json.dumps(each)}\n\n" for each in ADK)),
    ("smolagents", SMOLAGENTS),
    ("smolagents", {"output": ANSWER, "state": "success", "steps": SMOLAGENTS}),
    ("opencode", {"info": SESSION, "messages": OPENCODE}),
    ("opencode", OPENCODE),
    ("copilot-cli", lines(*COPILOT)),
    ("gemini-stream", lines(*GEMINI)),
]


@pytest.mark.parametrize(("format", "log"), LOGS)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_failed_call_is_read_whole(format, log, is_named):
    found = run(log, format=format if is_named else None, strict=True)
    assert_refund(found, format)
    assert [step.is_error for step in found.steps] == [False, False, True, False]
    assert not found.warnings


@pytest.mark.parametrize("log", [ADK, OPENCODE, COPILOT])
def test_the_model_and_tokens_are_kept(log):
    found = run(log)
    assert (found.model, found.steps[3].tokens.input, found.steps[3].tokens.output) == ("m", 9, 2)


@pytest.mark.parametrize("log", [ADK, SMOLAGENTS])
def test_a_list_to_a_line_is_a_run_to_a_line(log):
    assert [len(each.steps) for each in runs(lines(log, log))] == [4, 4]


@pytest.mark.parametrize(
    "log",
    [
        [*ADK, event("clerk", errorCode="MAX_TOKENS", errorMessage="Out of room")],
        [*SMOLAGENTS, {"step_number": 3, "error": {"type": "AgentMaxStepsError", "message": "Out of room"}}],
        [
            *OPENCODE,
            turn("msg_4", "assistant", error={"name": "APIError", "data": {"message": "Out of room"}}),
        ],
        [*COPILOT, copilot("session.error", message="Out of room")],
        [*GEMINI, {"type": "result", "status": "error", "error": {"message": "Out of room"}}],
    ],
)
def test_the_error_that_stopped_a_run_is_its_last_step(log):
    found = run(log)
    assert len(found.steps) == 5 and found.steps[4].is_error
    assert "Out of room" in found.steps[4].text and "Out of room" in found.stop_reason


@pytest.mark.parametrize(
    "log",
    [
        [
            *ADK,
            event("user", {"text": "And 77."}, invocation="i2"),
            {"author": "user", "invocationId": "i3", "actions": {"rewindBeforeInvocationId": "i2"}},
        ],
        {
            "info": {**SESSION, "revert": {"messageID": "msg_4"}},
            "messages": [*OPENCODE, turn("msg_4", "user", text("And 77."))],
        },
        [
            *COPILOT,
            copilot("user.message", "e9", content="And 77."),
            copilot("session.snapshot_rewind", upToEventId="e9"),
        ],
    ],
)
def test_a_rewound_turn_is_left_out_and_counted(log):
    found = run(log)
    assert len(found.steps) == 4
    assert "1 withdrawn turn (1 step)" in found.warnings[0]


@pytest.mark.parametrize(
    "log",
    [
        [*GEMINI, {"type": "thought", "content": "The order may be archived."}],
        [*COPILOT, copilot("assistant.aside", content="The order may be archived.")],
        [*OPENCODE, turn("msg_4", "assistant", {"type": "aside", "text": "The order may be archived."})],
        [
            {"sessionId": "s", "projectHash": "p"},
            {"type": "user", "content": TASK},
            {"type": "x", "text": "Hm"},
        ],
    ],
)
def test_content_of_an_unknown_kind_gives_a_warning(log):
    assert "passed over" in run(log).warnings[0]


def test_gemini_cli_names_its_stream_too_and_counts_a_rewind():
    assert_refund(run(GEMINI, format="gemini-cli"), "gemini-cli")
    turns = [{"id": name, "type": "user", "content": name} for name in "ab"]
    found = run([{"sessionId": "s", "projectHash": "p"}, *turns, {"$rewindTo": "b"}])
    assert said(found) == [("user", "a")] and "1 withdrawn turn" in found.warnings[0]


def test_adk_keeps_thoughts_code_and_each_result_of_parallel_calls():
    calls = [{"functionCall": {"id": name, "name": "refund", "args": {"order": name}}} for name in "ab"]
    code = [{"executableCode": {"code": "1/0"}}, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED"}}]
    found = run(
        [
            event("clerk", {"text": "Both.", "thought": True}, {"thoughtSignature": "x"}, *calls),
            event("clerk", answered({"status": "error"}, "b"), answered({"result": "Done."}, "a")),
            event("coder", *code),
        ]
    )
    assert found.steps[0].reasoning_end == len("Both.")
    assert [made.result_step for step in found.steps for made in step.tool_calls] == [2, 1, 4]
    assert [step.index for step in found.steps if step.is_error] == [1, 4]


def test_adk_eval_results_give_a_run_and_an_outcome_for_each_case():
    case = {"eval_id": "late", "final_eval_status": 2, "session_details": {"events": ADK}}
    (found,) = labelled_runs({"eval_case_results": [case]})
    assert (found.run.id, found.labels.passed, len(found.run.steps)) == ("late", False, 4)


@pytest.mark.parametrize(("observed", "results"), [("A\nB", ["A", "B"]), ("A\nB\nC", ["A\nB\nC"] * 2)])
def test_smolagents_splits_parallel_results_only_where_it_is_certain(observed, results):
    step = {"step_number": 1, "model_output": "", "tool_calls": [CALL, {**CALL, "id": "c2"}]}
    found = run([{**step, "observations": observed}])
    assert [s.text[result.start : result.end] for s in found.steps for result in s.results] == results


def test_smolagents_code_is_a_call_that_stays_as_written():
    call = {"id": "call_1", "function": {"name": "python_interpreter", "arguments": "refund(1042)"}}
    written = "Now.\n<code>refund(1042)</code>"
    found = run([{"step_number": 1, "model_output": written, "tool_calls": [call], "observations": RESULT}])
    assert said(found) == [("assistant", written), ("tool", RESULT)]
    assert found.steps[0].tool_calls[0].result_step == 1


def test_copilot_names_subagents_and_keeps_reasoning_and_exit_codes():
    shell = {"toolCallId": "c2", "name": "bash", "arguments": {"command": "make"}}
    found = run(
        [
            copilot("assistant.reasoning", content="Delegate."),
            copilot("assistant.message", toolRequests=[{"toolCallId": "c1", "name": "task"}]),
            copilot("subagent.started", agent="a1", toolCallId="c1", agentName="builder"),
            copilot("assistant.message", agent="a1", toolRequests=[shell]),
            copilot(
                "tool.execution_complete", toolCallId="c2", result={"content": "<exited with exit code 2>"}
            ),
            copilot("tool.execution_complete", toolCallId="c1", result={"content": "Built."}),
        ]
    )
    assert [step.agent for step in found.steps] == ["assistant", "builder", "bash", "task"]
    assert (found.steps[0].reasoning_end, found.steps[2].results[0].exit_code) == (9, 2)


def test_opencode_run_prints_the_parts_of_replies():
    parts = [
        {**tool("bash", status="completed", output="No.", metadata={"exit": 23}), "messageID": "msg_1"},
        {"type": "step-finish", "tokens": {"input": 9, "output": 2}, "messageID": "msg_1"},
        text(ANSWER, messageID="msg_2"),
    ]
    found = run([{"type": p["type"], "timestamp": 1, "sessionID": "ses_1", "part": p} for p in parts])
    assert (found.id, [step.role for step in found.steps]) == ("ses_1", ["assistant", "tool", "assistant"])
    assert (found.steps[0].tokens.input, found.steps[1].results[0].exit_code) == (9, 23)


def test_opencode_messages_of_the_second_api():
    state = {"status": "error", "input": ORDER, "content": [], "error": {"message": RESULT}}
    listed = [
        {"type": "user", "text": TASK},
        {"type": "assistant", "content": [{"type": "tool", "id": "c1", "name": "refund", "state": state}]},
        {"type": "assistant", "content": [text(ANSWER)]},
    ]
    page = {"data": [{"id": f"msg_{n}", "time": {"created": n}, **each} for n, each in enumerate(listed)]}
    assert_refund(run(page), "opencode")


DELEGATED = {
    "ses_1": [
        turn(
            "msg_1",
            "assistant",
            tool("task", status="completed", output="Done.", metadata={"sessionId": "ses_2"}),
        )
    ],
    "ses_2": [turn("msg_2", "user", text(TASK)), turn("msg_3", "assistant", text(ANSWER), agent="clerk")],
}


def write_storage(folder):
    def write(path, value):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(json.dumps(value))

    for name, messages in DELEGATED.items():
        write(f"session/p/{name}.json", {**SESSION, "id": name})
        for message in messages:
            write(f"message/{name}/{message['info']['id']}.json", message["info"])
            write(f"part/{message['info']['id']}/prt_1.json", message["parts"][0])
    return folder / "session/p/ses_1.json"


def write_database(folder):
    with closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.executescript(
            "CREATE TABLE session (id, parent_id, revert);"
            "CREATE TABLE part (id, message_id, session_id, data);"
            "CREATE TABLE message (id, session_id, time_created, data);"
            "INSERT INTO session VALUES ('ses_1', NULL, NULL), ('ses_2', 'ses_1', NULL)"
        )
        for name, messages in DELEGATED.items():
            for message in messages:
                info, part = message["info"], json.dumps(message["parts"][0])
                database.execute(
                    "INSERT INTO message VALUES (?, ?, 1, ?)", (info["id"], name, json.dumps(info))
                )
                database.execute("INSERT INTO part VALUES ('prt_1', ?, ?, ?)", (info["id"], name, part))
    return folder


@pytest.mark.parametrize("write", [write_storage, write_database])
def test_opencode_on_disk_is_read_with_its_subagents(tmp_path, write):
    (found,) = safari.load(write(tmp_path))
    assert [step.agent for step in found.steps] == ["assistant", "clerk", "task"]


def test_the_whole_storage_folder_gives_only_its_sessions(tmp_path):
    write_storage(tmp_path)
    assert [each.id for each in safari.load(tmp_path)] == ["ses_1", "ses_2"]


def test_adk_database_is_read_while_it_is_open_and_from_bytes(tmp_path):
    path = tmp_path / "session.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE app_states (x);"
            "CREATE TABLE sessions (app_name, user_id, id);"
            "CREATE TABLE events (app_name, user_id, session_id, timestamp, event_data);"
            "INSERT INTO sessions VALUES ('a', 'u', 's'), ('a', 'u', 'unused')"
        )
        database.executemany(
            "INSERT INTO events VALUES ('a', 'u', 's', 1, ?)", [[json.dumps(e)] for e in ADK]
        )
        assert_refund(*safari.load(path), "google-adk")
    assert_refund(run(path.read_bytes()), "google-adk")
