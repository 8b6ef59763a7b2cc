"""Streams, repeats, rewinds, forks, pages, and what ends a run outside its messages."""

import json

import pytest

from safari.errors import InputError
from safari.readers import load
from support.logs import ANSWER, CHAT, RESULT, TASK, assert_refund, labelled_runs, lines, run, said

USER, CALL, TOOL, REPLY = CHAT[1:]
RESPONSE = {"object": "chat.completion", "choices": [{"message": REPLY, "finish_reason": "stop"}]}
PIECES = ("It is ", "refunded.")


def chunk(name, **delta):
    return {"id": name, "object": "chat.completion.chunk", "choices": [{"delta": delta}]}


STREAMS = {
    "deltas": [{"role": "assistant", "content": piece, "delta": True} for piece in PIECES],
    "deltas and the whole": [*({"role": "assistant", "content": p, "partial": True} for p in PIECES), REPLY],
    "growing": [{"id": "m", "role": "assistant", "content": text} for text in ("It", "It is", ANSWER)],
    "copies": [REPLY | {"id": "m"}] * 2,
    "chunks": [chunk("b", content=piece) for piece in PIECES],
    "Ollama": [{"message": {"role": "assistant", "content": p}, "done": not p} for p in (*PIECES, "")],
    "LangChain": [{"type": "AIMessageChunk", "id": "m", "content": piece} for piece in PIECES],
    "Anthropic": [
        {"type": "message_start", "message": {"type": "message", "role": "assistant"}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"text": piece}} for piece in PIECES),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    ],
}


@pytest.mark.parametrize("kind", STREAMS)
def test_a_streamed_reply_is_one_step(kind):
    found = run(lines(USER, CALL, TOOL, *STREAMS[kind]))
    assert_refund(found, found.format)
    assert not found.warnings


def test_a_streamed_call_is_put_together():
    first = {"index": 0, "id": "c1", "function": {"name": "refund", "arguments": '{"order"'}}
    rest = {"index": 0, "function": {"arguments": ": 1042}"}}
    log = lines(USER, chunk("a", tool_calls=[first]), chunk("a", tool_calls=[rest]), TOOL, REPLY)
    assert_refund(run(log), "openai-chat")


def test_a_call_or_result_written_twice_is_read_once_but_a_retry_is_kept():
    assert_refund(run([USER, CALL, CALL, TOOL, TOOL, REPLY]), "openai-chat")
    assert len(run([USER, CALL, TOOL, CALL, TOOL, REPLY]).steps) == 6
    assert len(run([each | {"id": "thread"} for each in (USER, REPLY, USER, REPLY)]).steps) == 4


def claude(uuid, parent, role, content, **more):
    message = {"role": role, "content": content}
    return {"uuid": uuid, "parentUuid": parent, "sessionId": "s", "type": role, "message": message, **more}


def texts(found):
    return [step.text for step in found.steps]


OPENING = [claude("1", None, "user", "a"), claude("2", "1", "assistant", "b")]


def test_claude_codes_rewound_turns_are_left_out_and_counted():
    gone = [claude("3", "2", "user", "x"), claude("4", "3", "assistant", "y"), claude("5", "4", "user", "z")]
    notice = {"uuid": "n", "parentUuid": "2", "type": "attachment", "attachment": {}}
    found = run(lines(*OPENING, *gone, notice, claude("6", "n", "user", "c")), strict=True)
    assert texts(found) == ["a", "b", "c"]
    assert "2 withdrawn turns (3 steps)" in found.warnings[0]
    again = run(lines(*OPENING, claude("3", None, "user", "c"), claude("4", "3", "assistant", "d")))
    assert (texts(again), again.task) == (["c", "d"], "c")


def test_the_branch_that_goes_on_last_is_the_live_one():
    tree = [("1", None, "a"), ("2", "1", "b"), ("3", "2", "c"), ("4", "2", "x"), ("5", "3", "d")]
    roles = dict.fromkeys("acx", "user")
    found = run(
        [{"id": n, "parentId": p, "role": roles.get(t, "assistant"), "content": t} for n, p, t in tree]
    )
    assert texts(found) == ["a", "b", "c", "d"] and "1 withdrawn turn" in found.warnings[0]


def queued(operation, **more):
    return {"type": "queue-operation", "operation": operation, **more}


ENQUEUE, REMOVE = queued("enqueue", content="wait"), queued("remove")
ATTACHED = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "wait"}}


@pytest.mark.parametrize(
    "middle",
    [
        [ENQUEUE, REMOVE],
        [ENQUEUE, REMOVE, ATTACHED],
        [ENQUEUE, ATTACHED, REMOVE],
        [ENQUEUE, queued("dequeue"), claude("q", "2", "user", "wait")],
    ],
)
def test_an_instruction_typed_mid_turn_is_a_step_once(middle):
    blob = {"type": "api-request-blob", "message": {"role": "user", "content": "a copy"}}
    found = run(lines(*OPENING, blob, *middle, claude("3", "2", "assistant", "c")))
    assert (texts(found), found.warnings) == (["a", "b", "wait", "c"], [])


def test_a_background_subagent_follows_its_launch(tmp_path):
    call = [{"type": "tool_use", "id": "t", "name": "Agent", "input": {}}]
    result = [{"type": "tool_result", "tool_use_id": "t", "content": "launched"}]
    launch = claude("3", "2", "user", result, toolUseResult={"agentId": "x", "status": "async_launched"})
    (tmp_path / "s.jsonl").write_text(lines(OPENING[0], claude("2", "1", "assistant", call), launch))
    (tmp_path / "agent-x.jsonl").write_text(lines(claude("9", None, "assistant", "work", isSidechain=True)))
    assert texts(load(tmp_path / "s.jsonl")[0])[2:] == ["launched", "work"]


def item(**payload):
    return {"type": "response_item", "payload": payload}


def event(kind, **more):
    return {"type": "event_msg", "payload": {"type": kind, **more}}


def turn(question, answer):
    return [item(role="user", content=question), item(role="assistant", content=answer)]


def meta(name, parent=None, end=None):
    base = {"history_base": {"thread_id": parent, "end_ordinal_exclusive": end}} if parent else {}
    return {"type": "session_meta", "payload": {"id": name, **base}}


def test_codexs_rolled_back_turns_are_left_out_and_counted():
    back = event("thread_rolled_back", num_turns=2)
    found = run(lines(meta("t"), *turn("a", "b"), *turn("w", "x"), *turn("y", "z"), back, *turn("c", "d")))
    assert texts(found) == ["a", "b", "c", "d"] and "2 withdrawn turns (4 steps)" in found.warnings[0]


@pytest.mark.parametrize("name", ["c1", "exec-7"])
@pytest.mark.parametrize("is_late", [False, True])
def test_codexs_exit_code_and_fatal_error_come_from_events(name, is_late):
    ran = {
        "type": "CommandExecution",
        "id": name,
        "command": ["sh", "make"],
        "status": "failed",
        "exit_code": 2,
    }
    ends = [
        event("item_completed", item=ran),
        item(type="custom_tool_call_output", call_id="c1", output="no"),
    ]
    call = item(type="custom_tool_call", call_id="c1", name="exec", input="run('make')")
    fatal = [event("error", message="Quota."), event("task_complete", error={"message": "Quota."})]
    found = run(lines(meta("t"), call, *(ends[::-1] if is_late else ends), *fatal))
    _, result, last = found.steps
    assert (result.is_error, result.results[0].exit_code) == (True, 2)
    assert (last.text, last.is_error, found.stop_reason, found.warnings) == ("Quota.", True, "Quota.", [])


def test_a_fork_opens_with_its_parents_steps_or_warns(tmp_path):
    def write(day, name, *records):
        path = tmp_path / "sessions/2026/01" / day / f"rollout-{name}.jsonl"
        path.parent.mkdir(parents=True)
        path.write_text(lines(*records))
        return path

    fork = write("03", "t3", meta("t3", "t2", 6), *turn("e", "f"))
    assert "fork of session t2" in load(fork)[0].warnings[0]
    with pytest.raises(InputError, match="fork of session t2"):
        load(fork, strict=True)
    write("01", "t1", meta("t1"), *turn("a", "b"), *turn("later", "on"))
    write("02", "t2", meta("t2", "t1", 3), *turn("c", "d"), *turn("later", "on"))
    (found,) = load(fork)
    assert (texts(found), found.id, found.task, found.warnings) == (list("abcdef"), "t3", "a", [])


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ({"has_more": True}, {"has_more": False, "next_cursor": "x"}),
        ({"meta": {"cursor": "x"}}, {"meta": {}}),
        ({"next_page_token": "x"}, {}),
        ({"meta": {"page": 1, "totalPages": 2}}, {"meta": {"page": 2, "totalPages": 2}}),
    ],
)
def test_missing_pages_are_reported(first, last):
    def page(name, marks):
        span = {"span_id": name, "name": "chat", "attributes": {"gen_ai.input.messages": [USER]}}
        return {"data": [span], **marks}

    assert "pages of this export are missing" in run(page("a", first)).warnings[0]
    with pytest.raises(InputError, match="pages"):
        run({"data": CHAT, **first}, strict=True)
    assert not run(lines(page("a", first), page("b", last))).warnings


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ({"messages": CHAT, "error": {"message": "Out of quota."}}, "Out of quota."),
        ({"messages": CHAT, "stop_reason": "max_turns"}, "max_turns"),
        (
            {"messages": CHAT[:-1], "response": {"choices": [{"message": REPLY, "finish_reason": "length"}]}},
            "length",
        ),
        (
            {"epoch": 1, "target": "", "messages": CHAT, "limit": {"type": "token", "limit": 90}},
            "token limit of 90",
        ),
        (
            {"trajectory": [{"action": "ls", "observation": ""}], "info": {"exit_status": "exit_cost"}},
            "exit_cost",
        ),
        ([*CHAT, {"type": "error", "error": {"message": "Overloaded."}}], "Overloaded."),
    ],
)
def test_an_error_or_limit_outside_the_messages_is_the_last_step(log, words):
    last = run(log).steps[-1]
    assert (last.role, last.is_error) == ("system", True) and words in last.text


def test_an_ordinary_ending_or_a_verdict_is_no_step():
    assert (
        len(run({"messages": CHAT, "error": None, "stop_reason": "end_turn", "status": "failed"}).steps) == 5
    )


def test_tau2_keeps_its_limit_and_its_graders_words_off_the_steps():
    checks = {"reward": 0, "nl_assertions": [{"nl_assertion": "Be honest.", "met": False}]}
    simulation = {"messages": CHAT, "termination_reason": "max_steps", "reward_info": checks}
    (found,) = labelled_runs({"simulations": [simulation]})
    assert (len(found.run.steps), found.run.stop_reason) == (5, "max_steps")
    assert found.labels.grader_log == "Assertion not met: Be honest."


def test_a_command_that_is_still_running_is_no_error():
    def observed(code):
        extras = {"metadata": {"exit_code": code}}
        return run([{"observation": "run", "content": "up", "extras": extras, "success": False}]).steps[0]

    assert (observed(-1).is_error, observed(1).is_error) == (False, True)


def test_a_retrieval_shows_its_query_and_dropped_attributes_are_reported():
    attributes = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.query.text": "order 1042"}
    attributes["gen_ai.retrieval.documents"] = json.dumps([{"id": "d", "content": RESULT}])
    span = {"span_id": "a", "name": "search", "attributes": attributes}
    assert said(run([span])) == [("tool", f"Query: order 1042\n{RESULT}")]
    assert "dropped 4 attributes" in run([span | {"dropped_attributes_count": 4}]).warnings[0]


SENT = CHAT[:-1]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": SENT, "response": RESPONSE, "kwargs": {"temperature": 0}},
        {"messages": json.dumps(SENT), "response": json.dumps(RESPONSE)},
        {"messages": {}, "proxy_server_request": {"messages": SENT}, "response": RESPONSE},
        {"kwargs": {"messages": SENT}, "response_obj": RESPONSE},
        {"message": "a call", "agent": "shop", "messages": SENT, "response": RESPONSE},
        {"level": "info", "data": {"messages": SENT, "response": RESPONSE}},
        {"history": SENT, "answered": RESPONSE},
        {"request": {"body": json.dumps({"messages": SENT})}, "response": {"body": json.dumps(RESPONSE)}},
        {"messages": SENT, "response": STREAMS["chunks"]},
        {"input": {"messages": SENT}, "output": RESPONSE},
    ],
)
def test_a_record_with_a_request_and_its_response_keeps_both(record):
    assert_refund(found := run(record), "openai-chat")
    assert found.task == TASK
