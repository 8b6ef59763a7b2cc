"""The real SDKs and litellm, against the loopback provider."""

import pickle
from dataclasses import replace

import pytest

from safari.errors import ProviderError
from safari.llm.messages import (
    ContextOverflow,
    Reply,
    Request,
    Tokens,
    ToolAnswer,
    ToolSpec,
    UserTurn,
)
from safari.llm.providers.wire import call_sdk
from safari.llm.usage import Usage
from support.provider import PROTOCOLS, Fault, status
from support.scripted import call, calls, refusal

SEARCH = ToolSpec("search", "Find text.", {"type": "object", "properties": {"pattern": {"type": "string"}}})
OPENING = Request("You investigate.", (UserTurn("Why did it fail?"),), (SEARCH,), 500)

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


def followed(request, reply, text=""):
    answers = tuple(ToolAnswer(one.id, f"result of {one.name}") for one in reply.calls)
    return replace(request, messages=(*request.messages, reply, UserTurn(text, answers)))


@every_protocol
def test_a_conversation_with_parallel_calls_arrives_whole(serve, protocol):
    both = calls(call("search", pattern="a"), call("search", pattern="b"), text="Looking.")
    provider, client = serve(protocol, [both, "Found it."])
    first = client.complete(OPENING, Usage())
    assert (first.text, [one.arguments for one in first.calls]) == (
        "Looking.",
        [one.arguments for one in both.calls],
    )
    sent = followed(OPENING, first, "Two turns are left.")
    assert client.complete(sent, Usage()).text == "Found it."
    question, _, answers = sent.messages
    assert provider.requests[1] == replace(sent, messages=(question, Reply(first.text, first.calls), answers))


@pytest.mark.parametrize(("protocol", "field"), [("responses", "input"), ("anthropic", "messages")])
def test_native_items_go_back_untouched_after_the_disk_cache(serve, protocol, field):
    provider, client = serve(protocol, [call("search", pattern="é"), "Done."])
    fresh = client.complete(OPENING, Usage())
    cached = pickle.loads(pickle.dumps(client)).complete(OPENING, Usage())
    client.complete(followed(OPENING, cached), Usage())
    sent = provider.bodies[1][field]
    assert (sent[1:3] if protocol == "responses" else sent[1]["content"]) == fresh.native
    assert len(fresh.native) == len(provider.bodies) == 2


@pytest.mark.parametrize("protocol", ["chat", "litellm"])
def test_a_chat_servers_reasoning_goes_back(serve, protocol):
    provider, client = serve(
        protocol, [replace(call("search"), native={"reasoning_content": "Hm."}), "Done."]
    )
    client.complete(followed(OPENING, client.complete(OPENING, Usage())), Usage())
    assert "Hm." in str(provider.bodies[1]["messages"][2])


@every_protocol
@pytest.mark.parametrize(
    "odd",
    [
        Reply(),
        Reply(" \n"),
        Reply(stop="length"),
        call("search", '{"pattern": '),
        call("search", "[1]"),
        "a\ud800",
    ],
    ids=["empty", "blank", "all reasoning", "cut arguments", "list arguments", "surrogate"],
)
def test_an_odd_reply_still_gives_a_valid_next_request(serve, protocol, odd):
    provider, client = serve(protocol, [odd, "Done."], max_output_tokens=OPENING.max_output_tokens)
    first = client.complete(OPENING, Usage())
    assert client.complete(followed(OPENING, first, "Use a tool. \udc00"), Usage()).text == "Done."
    assert provider.rejections == []


@every_protocol
def test_a_reply_that_the_caller_made_up_can_be_sent(serve, protocol):
    provider, client = serve(protocol, ["Done."])
    made_up = Reply("Looking.", (replace(call("search", pattern="a").calls[0], id="mine"),))
    client.complete(followed(OPENING, made_up), Usage())
    assert provider.requests[0].messages[1] == made_up


@every_protocol
def test_refusals_and_cut_replies_are_outcomes(serve, protocol):
    filtered = status(400, "The prompt was filtered.", code="content_filter")
    _, client = serve(protocol, [refusal(), filtered, Reply("cut sho", stop="length")])
    assert [client.complete(OPENING, Usage()).stop for _ in range(3)] == ["refusal", "refusal", "length"]


@every_protocol
def test_reported_usage_includes_the_cached_prompt(serve, protocol):
    _, client = serve(protocol, [Reply("Yes.", tokens=Tokens(900, 7, cache_read=600))])
    assert client.complete(OPENING, Usage()).tokens == Tokens(900, 7, cache_read=600)


@every_protocol
def test_usage_that_is_not_reported_is_estimated(serve, protocol):
    _, client = serve(protocol, ["Yes."], {"report_usage": False})
    tokens = client.complete(OPENING, Usage()).tokens
    assert tokens.estimated and tokens.input == client.size(OPENING) and tokens.output > 0


@every_protocol
def test_the_servers_smaller_window_is_an_overflow(serve, protocol):
    provider, client = serve(protocol, [], {"window": 512})
    with pytest.raises(ContextOverflow) as caught:
        client.complete(OPENING, Usage())
    assert caught.value.limit == (None if protocol == "responses" else 512)
    assert len(provider.bodies) == 1


def test_a_window_that_fills_during_the_reply_is_paid_for(serve):
    full = {"content": [], "stop_reason": "model_context_window_exceeded"}
    _, client = serve("anthropic", [Fault(full | {"usage": {"input_tokens": 90, "output_tokens": 10}})])
    usage = Usage()
    with pytest.raises(ContextOverflow):
        client.complete(OPENING, usage)
    assert (usage.input_tokens, client.ledger.spent().tokens) == (90, 100)


def test_anthropic_is_asked_to_cache_only_a_conversation_that_goes_on(serve):
    provider, client = serve("anthropic", ["a", "b"])
    client.complete(OPENING, Usage())
    client.complete(replace(OPENING, tools=()), Usage())
    assert ["cache_control" in body for body in provider.bodies] == [True, False]
    assert all("cache_control" in body["system"][0] for body in provider.bodies)


def test_claude_through_litellm_is_asked_to_cache(serve):
    provider, client = serve("litellm", ["a"], model="litellm_proxy/claude-haiku-4-5")
    client.complete(OPENING, Usage())
    assert str(provider.bodies[0]).count("cache_control") == 2


def test_chat_sends_few_parameters_and_learns_the_newer_output_cap(serve):
    newer = status(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    provider, client = serve("chat", [newer, "a", "b"], cache=False)
    assert [client.complete(OPENING, Usage()).text for _ in range(2)] == ["a", "b"]
    extras = [set(body) - {"model", "messages", "tools"} for body in provider.bodies]
    assert extras == [{"max_tokens"}, {"max_completion_tokens"}, {"max_completion_tokens"}]


def test_a_model_that_cannot_reason_is_not_asked_for_its_reasoning(serve):
    provider, client = serve(
        "responses", [status(400, "Encrypted content is not supported with this model."), "a"]
    )
    assert client.complete(OPENING, Usage()).text == "a"
    assert [body["include"] for body in provider.bodies] == [["reasoning.encrypted_content"], []]


def test_openrouters_reasoning_goes_back_on_the_message(serve):
    native = {"reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed"}]}
    script = [replace(call("search"), native=native), "Done."]
    provider, client = serve("litellm", script, model="openrouter/anthropic/claude-sonnet-5.5")
    client.complete(followed(OPENING, client.complete(OPENING, Usage())), Usage())
    sent = provider.bodies[1]["messages"][2]
    assert sent["reasoning_details"] == native["reasoning_details"]
    assert "provider_specific_fields" not in sent


def test_reasoning_that_only_the_total_shows_is_counted(serve):
    usage = {"prompt_tokens": 200, "completion_tokens": 50, "total_tokens": 5250}
    _, client = serve("chat", [Fault({"choices": [{"message": {"content": "Yes."}}], "usage": usage})])
    assert client.complete(OPENING, Usage()).tokens == Tokens(200, 5050)


def test_a_conversation_is_sized_by_the_servers_count_where_that_is_higher(serve):
    _, client = serve("chat", [])
    ours = client.size(OPENING)
    sizes = [
        client.size(followed(OPENING, Reply("Yes.", tokens=Tokens(reported, 2))))
        for reported in (ours, ours - 50, ours + 50, ours * 100)
    ]
    assert [size - sizes[0] for size in sizes] == [0, 0, 50, 0]


def test_chat_mends_missing_ids_and_parsed_arguments(serve):
    loose = {"function": {"name": "search", "arguments": {"pattern": "a"}}}
    _, client = serve("chat", [Fault({"choices": [{"message": {"tool_calls": [loose, loose]}}]}), "Done."])
    first = client.complete(OPENING, Usage())
    assert len({one.id for one in first.calls}) == 2
    assert first.calls[0].arguments == '{"pattern": "a"}'
    assert client.complete(followed(OPENING, first), Usage()).text == "Done."


@pytest.mark.parametrize("protocol", ["responses", "anthropic"])
def test_the_server_rejects_a_changed_prefix(serve, protocol):
    _, client = serve(protocol, [call("search")])
    sent = followed(OPENING, client.complete(OPENING, Usage()))
    with pytest.raises(ProviderError, match="was changed"):
        client.complete(replace(sent, system="You summarise."), Usage())


@pytest.mark.parametrize("protocol", ["chat", "responses", "anthropic"])
def test_the_server_rejects_an_unanswered_call(serve, protocol):
    _, client = serve(protocol, [call("search")])
    messages = (*OPENING.messages, client.complete(OPENING, Usage()), UserTurn("Go on."))
    with pytest.raises(ProviderError, match="are answered by"):
        client.complete(replace(OPENING, messages=messages), Usage())


@pytest.mark.parametrize(
    ("extra", "rule"), [({"tool_choice": "required"}, "forced"), ({"temperature": 0}, "temp")]
)
def test_the_server_rejects_a_forced_tool_and_a_temperature(serve, extra, rule):
    _, client = serve("chat", [])
    with pytest.raises(ProviderError, match=rule):
        call_sdk(client.adapter.endpoint, "chat.completions", {"model": "m", "messages": [], **extra}, Reply)
