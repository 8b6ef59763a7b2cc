"""Messages in memory, what a run keeps of the model's requests, and the way back to chat messages."""

import copy

import pytest
from openai.types.chat import ChatCompletionMessage

import safari
from safari.batch.sources import sources_of
from safari.readers import ReadOptions
from safari.readers.messages.export import NO_RESULT, chat_messages
from safari.trajectory import Run, Step, ToolDefinition
from support.logs import CHAT, lines, run

REFUSALS = "list of messages|no runs found|missing argument|list of runs is empty|a.json: cannot be read"
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
REFUND = {"name": "refund", "description": "Pays back."}


def test_messages_in_memory_read_as_their_file_does():
    before = copy.deepcopy(CHAT)
    objects = [*CHAT[:4], ChatCompletionMessage(role="assistant", content=CHAT[4]["content"])]
    for given in (CHAT, tuple(CHAT), iter(CHAT), {"messages": CHAT}, objects):
        assert [each.steps for each in safari.load(given)] == [run(CHAT).steps]
    assert before == CHAT
    assert len(safari.score(CHAT).to_json()["steps"]) == len(safari.score(run(CHAT)).to_json()["steps"])


@pytest.mark.parametrize("given", [None, 3, [], b"{}", ["a.json"], [object()], [{"a": 1}], {}, {(1, 2): 3}])
def test_what_is_no_log_is_refused_clearly(given):
    for function in (safari.load, safari.score):
        with pytest.raises(safari.SafariError, match=REFUSALS):
            function(given)


def test_lone_surrogates_are_repaired_on_the_way_in():
    for given in (
        [{"role": "user", "content": "a\ud83d"}],
        Run([Step(0, "user", "user", "a\ud83d")], "a\ud83d"),
    ):
        (found,) = sources_of(given, ReadOptions())
        assert found.run.task == found.run.steps[0].text == "a\ufffd"


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "function": {**REFUND, "parameters": SCHEMA}},
        {"type": "function", **REFUND, "parameters": SCHEMA},
        {**REFUND, "input_schema": SCHEMA},
        {"functionDeclarations": [{**REFUND, "parameters": SCHEMA}]},
        {"toolSpec": {**REFUND, "inputSchema": {"json": SCHEMA}}},
    ],
)
def test_every_providers_tools_come_to_one_shape(tool):
    found = run({"model": "m-1", "tools": [tool], "messages": CHAT})
    assert (found.model, found.tools) == ("m-1", (ToolDefinition("refund", "Pays back.", SCHEMA),))


def test_a_reply_that_is_split_over_lines_counts_its_tokens_once():
    def line(uuid, block, output):
        usage = {"input_tokens": 4, "cache_read_input_tokens": 96, "output_tokens": output}
        message = {"id": "m", "role": "assistant", "model": "m-1", "content": [block], "usage": usage}
        return {"parentUuid": None, "uuid": uuid, "type": "assistant", "message": message}

    thought, text = {"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Done."}
    (step,) = run(lines(line("a", thought, 1), line("b", text, 30))).steps
    assert (step.tokens, step.text[: step.reasoning_end]) == ((100, 30), "Hm.")


def test_codex_counts_a_repeated_token_event_once():
    def event(total):
        usage = {"input_tokens": 10, "output_tokens": 2}
        info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": usage}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    replies = [{"type": "response_item", "payload": {"role": "assistant", "content": text}} for text in "abc"]
    found = run(lines(replies[0], event(12), event(12), *replies[1:], event(24)))
    assert [step.tokens for step in found.steps] == [(10, 2), None, (10, 2)]


def test_a_chat_comes_back_as_it_was():
    chat = copy.deepcopy(CHAT)
    chat[2] |= {"content": "One moment.", "reasoning_content": "Use the tool."}
    chat[2]["tool_calls"][0]["type"] = "function"
    assert chat_messages(run(chat)) == chat
    assert chat_messages(run(chat), before=3) == chat[:3]
    assert chat_messages(run({"system": chat[0]["content"], "messages": chat[1:]})) == chat


def test_calls_get_ids_and_every_earlier_one_an_answer():
    calls = [{"name": "f", "arguments": {"n": n}} for n in range(2)]
    log = [{"role": "assistant", "tool_calls": calls}, {"role": "tool", "content": "one"}, CHAT[1]]
    reply, *rest = chat_messages(run(log))
    ids = [call["id"] for call in reply["tool_calls"]]
    assert len(set(ids)) == 2
    assert [(each.get("tool_call_id"), each["content"]) for each in rest] == [
        (ids[0], "one"),
        (ids[1], NO_RESULT),
        (None, CHAT[1]["content"]),
    ]


def test_real_logs_lose_no_text_on_a_round_trip(public_data):
    def lines_of(found):
        return {line for step in found.steps for line in step.text.split("\n")} - {""}

    for original in safari.load(public_data):
        messages = chat_messages(original)
        (again,) = safari.load(messages, format="chat")
        assert lines_of(original) <= lines_of(again), original.path
        calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
        assert len(set(calls)) == len(calls) and answered == calls[: len(answered)], original.path


@pytest.mark.parametrize(
    ("name", "stated"),
    [("inspect/browser.json", (15235, 281)), ("otel-genai/pydantic_ai_spans.json", (1251, 78))],
)
def test_tokens_add_up_to_the_logs_own_total(public_data, name, stated):
    counts = [step.tokens for step in safari.load(public_data / "logs" / name)[0].steps if step.tokens]
    assert tuple(map(sum, zip(*counts, strict=True))) == stated
