"""Calls and results that are written as tagged text, or nested in a message's content."""

import json
import random

import pytest

from safari.text.tagged_calls import split_calls
from support.logs import ANSWER, REFUND, RESULT, TASK, assert_refund, lines, run, said

CALL = '{"name": "refund", "arguments": {"order": 1042}}'
CALLS = {
    "Hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "cut at the closing tag": f"<tool_call>\n{CALL}",
    "fenced inside": f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
    "Python literal": "<tool_call>{'arguments': {'order': 1042}, 'name': 'refund'}</tool_call>",
    "Qwen": "<tool_call>\n<function=refund>\n<parameter=order>\n1042\n</parameter>\n</function></tool_call>",
    "OpenHands": "<function=refund>\n<parameter=order>1042</parameter>\n</function>",
    "Llama": '<function=refund>{"order": 1042}</function>',
    "Llama's token": '<|python_tag|>{"name": "refund", "parameters": {"order": 1042}}<|eom_id|>',
    "GLM": "<tool_call>refund\n<arg_key>order</arg_key>\n<arg_value>1042</arg_value>\n</tool_call>",
    "invoke": '<function_calls><invoke name="refund"><parameter name="order">1042</parameter></invoke>'
    "</function_calls>",
    "attribute": '<tool_use name="refund">{"order": 1042}</tool_use>',
    "elements": '<tool_use><name>refund</name><arguments>{"order": 1042}</arguments></tool_use>',
    "Mistral": f"[TOOL_CALLS][{CALL}]",
    "Mistral's later": '[TOOL_CALLS]refund[ARGS]{"order": 1042}',
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.refund:0<|tool_call_argument_begin|>"
    '{"order": 1042}<|tool_call_end|><|tool_calls_section_end|>',
    "DeepSeek": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>refund\n```json\n"
    '{"order": 1042}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    "Glaive": """<functioncall> {"name": "refund", "arguments": '{"order": 1042}'} <|endoftext|>""",
}
RESULTS = [
    f"<tool_response>\n{RESULT}\n</tool_response>",
    f"<tool_response>{json.dumps({'tool_call_id': 'c9', 'content': RESULT})}</tool_response>",
    f"<function_results><result><name>refund</name><output>{RESULT}</output></result></function_results>",
    f"[TOOL_RESULTS]{RESULT}[/TOOL_RESULTS]",
    f"[refund for '1042'] Result:\n{RESULT}",
    f"EXECUTION RESULT of [refund]:\n{RESULT}",
]


def chat(*turns):
    return [{"role": role, "content": text} for role, text in turns]


def refund(call, result=RESULTS[0], role="user"):
    return chat(("user", TASK), ("assistant", call), (role, result), ("assistant", ANSWER))


@pytest.mark.parametrize("template", CALLS)
def test_each_templates_call_is_a_call(template):
    assert_refund(found := run(refund(CALLS[template])), "openai-chat")
    assert not found.warnings


@pytest.mark.parametrize("role", ["user", "tool"])
@pytest.mark.parametrize("result", RESULTS)
def test_each_frame_around_a_result_is_opened(result, role):
    assert_refund(run(refund(CALLS["Hermes"], result, role)), "openai-chat")


def test_tags_are_read_in_sharegpt_transcripts_and_spans():
    messages = refund(CALLS["Hermes"], RESULTS[1])
    turns = [{"from": each["role"], "value": each["content"]} for each in messages]
    assert_refund(run({"conversations": turns}), "chat")
    assert_refund(run("".join(f"{m['role'].title()}: {m['content']}\n" for m in messages), "a.txt"), "text")
    spans = [
        {"span_id": f"s{n}", "trace_id": "t", "name": "chat", "start_time": n}
        | {"attributes": {"gen_ai.input.messages": messages[:n], "gen_ai.output.messages": [messages[n]]}}
        for n in (1, 3)
    ]
    assert_refund(run(spans), "otel-genai")


def test_sharegpts_own_roles_for_calls_and_results():
    turns = zip(("human", "function_call", "observation", "gpt"), (TASK, CALL, RESULT, ANSWER), strict=True)
    assert_refund(run({"conversations": [{"from": who, "value": text} for who, text in turns]}), "chat")


def test_a_rollout_in_one_message_is_taken_apart():
    rollout = f"{CALLS['Hermes']}\n{RESULTS[0]}\n{ANSWER}"
    assert_refund(run(chat(("user", TASK), ("assistant", rollout))), "openai-chat")


def test_parallel_calls_get_their_own_results_and_thinking_is_reasoning():
    reply = f"<think>Try {CALLS['Llama']}</think>Both.\n{CALLS['Hermes']}\n{CALLS['Qwen']}"
    steps = run(refund(reply, RESULTS[0] + "\n<tool_response>Done.</tool_response>")).steps
    assert steps[1].text[: steps[1].reasoning_end] == f"Try {CALLS['Llama']}"
    assert [call.result_step for call in steps[1].tool_calls] == [2, 2]
    assert [steps[2].text[each.start : each.end] for each in steps[2].results] == [RESULT, "Done."]


@pytest.mark.parametrize(
    "text",
    [f"Write:\n```xml\n{CALLS['Hermes']}\n```", f"Use `{CALLS['Llama']}`.", "Put it in <tool_call> tags."],
)
def test_a_quoted_tag_is_no_call(text):
    assert split_calls(text) == (text, [])


def test_arguments_keep_their_own_tags_and_their_mistakes():
    arguments = {"text": "a </tool_call> b\n```\n"}
    _, (call,) = split_calls(
        f"<tool_call>{json.dumps({'name': 'write', 'arguments': arguments})}</tool_call>"
    )
    assert call.arguments == arguments
    _, (call,) = split_calls('<tool_call>{"name": "write", "arguments": {"text": oops}}</tool_call>')
    assert call.name == "write" and "oops" in call.arguments


def test_a_benchmarks_steps_stay_as_written():
    messages = refund(CALLS["Hermes"])
    assert [step.text for step in run([{"task_id": 1, "traj": messages}]).steps] == [
        each["content"] for each in messages
    ]


def test_cline_with_calls_as_elements():
    details = "<environment_details>\nACT MODE\n</environment_details>"
    failed = "[read_file for 'a.cfg'] Result:\nThe tool execution failed with the following error:\nENOENT"
    found = run(
        chat(
            ("user", f"<task>\n{TASK}\n</task>\n{details}"),
            ("assistant", "Reading.\n<read_file>\n<path>a.cfg</path>\n</read_file>"),
            ("user", [{"type": "text", "text": text} for text in (failed, details)]),
        )
    )
    _, reply, answer = found.steps
    assert (found.task, reply.text) == (TASK, 'Reading.\nread_file({"path": "a.cfg"})')
    assert (answer.role, answer.is_error, answer.results[0].call_step) == ("tool", True, 1)
    assert answer.text[answer.results[0].end :] == f"\n{details}"


def test_content_nested_in_a_message_or_saved_as_a_string():
    blocks = [{"type": "tool_use", "name": "refund", "input": {"order": 1042}}]
    for reply in (
        {"message": {"content": blocks}},
        {"content": {"parts": blocks}},
        {"content": json.dumps(blocks)},
    ):
        assert (
            said(run(lines({"role": "user", "content": TASK}, {"role": "assistant", **reply}))) == REFUND[:2]
        )


@pytest.mark.parametrize(
    ("part", "failed"),
    [
        ({"type": "tool-refund", "state": "output-error", "errorText": RESULT}, True),
        (
            {"type": "dynamic-tool", "toolName": "refund", "state": "output-available", "output": RESULT},
            False,
        ),
    ],
)
def test_a_ui_message_is_a_call_a_result_and_what_followed(part, failed):
    parts = [{"type": "step-start"}, part | {"toolCallId": "c", "input": {"order": 1042}}]
    found = run(
        [
            {"role": "user", "parts": [{"type": "text", "text": TASK}]},
            {"role": "assistant", "parts": [*parts, {"type": "text", "text": ANSWER}]},
        ]
    )
    assert_refund(found, "openai-chat")
    assert found.steps[2].is_error is failed


def test_jumbled_tags_always_give_a_sound_run():
    chance, whole = random.Random(7), [*CALLS.values(), *RESULTS, "<think>", "</think>", "\n```\n", "1e999"]
    for _ in range(300):
        pieces = [each[: chance.randint(1, 2 * len(each))] for each in chance.choices(whole, k=6)]
        assert len(run(refund("".join(pieces[:3]), "".join(pieces[3:]))).steps) >= 3
