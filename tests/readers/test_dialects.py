import pytest

from support.logs import ANSWER, CHAT, RESULT, TASK, assert_refund, labelled_runs, lines, run, runs

ORDER = {"order": 1042}


def constructed(name, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": fields}


LANGCHAIN = [
    ("human", {"content": TASK}),
    ("ai", {"content": "", "tool_calls": [{"id": "c1", "name": "refund", "args": ORDER}]}),
    ("tool", {"content": RESULT, "tool_call_id": "c1"}),
    ("ai", {"content": ANSWER, "additional_kwargs": None}),
]
CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}
USER, REPLY = CHAT[1], CHAT[4]
SPELLINGS = {
    "openai-chat": CHAT,
    "openai-chat, function_call": [
        USER,
        {"role": "assistant", "function_call": {"name": "refund", "arguments": '{"order": 1042}'}},
        {"role": "function", "name": "refund", "content": RESULT},
        REPLY,
    ],
    "openai-chat, Gemini's parts": {
        "contents": [
            {"role": "user", "parts": [{"text": TASK}]},
            {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ORDER}}]},
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "refund", "response": {"output": RESULT}}}],
            },
            {"role": "model", "parts": [{"text": ANSWER}]},
        ]
    },
    "openai-chat, Bedrock's blocks": [
        {"role": "user", "content": [{"text": TASK}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c1", "name": "refund", "input": ORDER}}],
        },
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": RESULT}]}}]},
        REPLY,
    ],
    "openai-responses": {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": TASK}]},
            {
                "type": "function_call",
                "id": "fc",
                "call_id": "c1",
                "name": "refund",
                "arguments": '{"order":1042}',
            },
            {"type": "function_call_output", "call_id": "c1", "output": RESULT},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
        ]
    },
    "anthropic": {
        "system": "You handle refunds.",
        "messages": [
            USER,
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c1", "name": "refund", "input": ORDER}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT}]},
            REPLY,
        ],
    },
    "langchain, flat": {"values": {"messages": [{"type": kind, **fields} for kind, fields in LANGCHAIN]}},
    "langchain, messages_to_dict": [{"type": kind, "data": fields} for kind, fields in LANGCHAIN],
    "langchain, constructors": [constructed(CLASSES[kind], **fields) for kind, fields in LANGCHAIN],
    "autogen": {
        "messages": [
            {"type": "TextMessage", "source": "user", "content": TASK},
            {
                "type": "ToolCallRequestEvent",
                "source": "clerk",
                "content": [{"id": "c1", "name": "refund", "arguments": '{"order": 1042}'}],
            },
            {
                "type": "ToolCallExecutionEvent",
                "source": "clerk",
                "content": [{"call_id": "c1", "content": RESULT}],
            },
            {"type": "TextMessage", "source": "clerk", "content": ANSWER},
        ]
    },
    "pydantic-ai": [
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": TASK}]},
        {
            "kind": "response",
            "parts": [{"part_kind": "tool-call", "tool_name": "refund", "args": ORDER, "tool_call_id": "c1"}],
        },
        {"kind": "request", "parts": [{"part_kind": "tool-return", "tool_call_id": "c1", "content": RESULT}]},
        {"kind": "response", "parts": [{"part_kind": "text", "content": ANSWER}]},
    ],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_dialect_gives_the_same_steps(spelling):
    assert_refund(run(SPELLINGS[spelling]), spelling.split(",")[0])


def test_the_short_cut_for_plain_messages_changes_nothing():
    padded = [{**message, "unused": 1, "also_unused": 2} for message in CHAT]
    assert run(lines(*CHAT)).steps == run(lines(*padded)).steps


def test_a_system_prompt_beside_the_messages_is_kept_as_instructions():
    assert run(SPELLINGS["anthropic"]).instructions == "You handle refunds."


def test_results_answer_the_oldest_call_of_a_repeated_id():
    def call(name):
        return {"role": "assistant", "tool_calls": [{"id": "0", "name": name, "arguments": {}}]}

    result = {"role": "tool", "tool_call_id": "0", "content": "done"}
    steps = run([call("a"), call("b"), result, result, result]).steps
    assert [(step.agent, step.results[0].call_step) for step in steps[2:]] == [
        ("a", 0),
        ("b", 1),
        ("tool", None),
    ]


def test_a_step_marks_its_prose_calls_and_results():
    blocks = [
        {"type": "thinking", "thinking": "Look it up."},
        {"type": "text", "text": "It costs "},
        {"type": "text", "text": "5 €", "citations": [{"url": "u"}]},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "café"}},
        {
            "type": "web_search_tool_result",
            "tool_use_id": "s",
            "content": [{"title": "T", "encrypted_content": "x"}],
        },
    ]
    (step,) = run([{"role": "assistant", "content": blocks}]).steps
    (result,) = step.results
    assert step.prose == "Look it up.\nIt costs 5 €\n"
    assert step.text[step.calls_start : result.start] == 'web_search({"query": "café"})\n'
    assert step.text[result.start : result.end] == '[{"title": "T"}]'


def test_a_tools_own_data_is_not_mistaken_for_blocks():
    data = [{"type": "file", "name": "a.txt"}, {"text": "hello", "score": 0.9}]
    assert "a.txt" in (text := run([{"role": "tool", "content": data}]).steps[0].text) and "0.9" in text


def test_flags_times_names_and_logprobs_are_kept():
    logprobs = {"content": [{"token": "No", "logprob": -0.5}]}
    request = {
        "messages": [
            {"role": "assistant", "name": "planner", "content": "Go.", "timestamp": "2024-01-01T00:00:00Z"},
            {"role": "tool", "content": "Exit code 2\nboom", "is_error": True, "timestamp": 1704067201000},
        ]
    }
    response = {"created": 1704067202, "choices": [{"message": {"content": "No"}, "logprobs": logprobs}]}
    plan, result, reply = run({"request": request, "response": response}).steps
    assert [step.time - 1704067200 for step in (plan, result, reply)] == [0, 1, 2]
    assert (plan.agent, result.is_error, result.results[0].exit_code) == ("planner", True, 2)
    assert reply.logprobs == (("No", -0.5),)


def test_requests_that_extend_each_other_are_one_run():
    def exchange(count):
        return {"request": {"messages": CHAT[:count]}, "response": {"choices": [{"message": CHAT[count]}]}}

    first, second = runs(lines(exchange(2), exchange(4), exchange(2)))
    assert_refund(first, "openai-chat")
    assert len(second.steps) == 3


def test_previous_response_id_joins_responses():
    _, call, result, answer = SPELLINGS["openai-responses"]["input"]
    log = lines(
        {"request": {"model": "m", "input": TASK}, "response": {"id": "r1", "output": [call]}},
        {"request": {"previous_response_id": "r1", "input": [result]}, "response": {"output": [answer]}},
    )
    assert_refund(run(log), "openai-responses")


def test_one_conversation_to_a_line_keeps_ids_and_labels_apart():
    first, second, third = labelled_runs(
        lines({"id": "a", "messages": CHAT, "passed": False}, CHAT, {"id": "a", "messages": CHAT})
    )
    assert [each.run.id for each in (first, second, third)] == ["a", "1", "a#2"]
    assert (first.labels.passed, second.labels.passed) == (False, None)


def test_a_saved_autogen_team_is_read_once():
    thread = SPELLINGS["autogen"]["messages"]
    states = {
        "clerk": {"agent_state": {"llm_context": {"messages": thread[:2]}}},
        "manager": {"message_thread": thread},
    }
    assert_refund(run({"type": "TeamState", "agent_states": states}), "autogen")


def test_autogens_code_results_are_results():
    step = run([USER, {"role": "user", "content": "exitcode: 1 (execution failed)"}]).steps[1]
    assert (step.role, step.results[0].exit_code) == ("tool", 1)


def test_pydantic_ai_tells_the_task_from_the_system_prompt():
    parts = [
        {"part_kind": "system-prompt", "content": "Be brief."},
        {"part_kind": "user-prompt", "content": TASK},
    ]
    assert run([{"kind": "request", "parts": parts}]).task == TASK
