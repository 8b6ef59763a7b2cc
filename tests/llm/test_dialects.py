"""Gateways, Azure, Ollama and local models: each is played by the loopback provider."""

import os
import sys
from dataclasses import replace

import pytest

from safari.errors import UsageError
from safari.llm import catalog
from safari.llm.client import connect
from safari.llm.messages import ContextOverflow, Reply, Request, Tokens, ToolAnswer, ToolSpec, UserTurn
from safari.llm.providers.endpoint import Endpoint
from safari.llm.providers.failures import from_status
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from support.provider import DUMMY_KEY, Provider
from support.scripted import call, scripted_client

QUESTION = Request("Be brief.", (UserTurn("Why?"),), max_output_tokens=100)
SEARCH = ToolSpec("search", "Find text.", {"type": "object", "properties": {"pattern": {"type": "string"}}})
WITH_TOOLS = replace(QUESTION, tools=(SEARCH,))
LONG = replace(QUESTION, messages=(UserTurn("The order was shipped on time. " * 2000),))


@pytest.fixture(autouse=True)
def no_cloud_sign_in(monkeypatch):
    """With a key, a base URL and none of these, litellm has no token endpoint or default host to ask."""
    for name in list(os.environ):
        if name.startswith(("AZURE_", "VERTEX", "GOOGLE_", "OLLAMA_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SAFARI_API_KEY", DUMMY_KEY)


def two_turns(client, request=WITH_TOOLS):
    reply = client.complete(request, Usage())
    answers = tuple(ToolAnswer(one.id, "no hits") for one in reply.calls)
    following = replace(request, messages=(*request.messages, reply, UserTurn(answers=answers)))
    return [(one.name, one.arguments) for one in reply.calls], client.complete(following, Usage()).text


@pytest.mark.parametrize(
    ("model", "refuses", "route"),
    [
        ("openai/test", ["tools"], "responses"),
        ("openai/test", ["max_tokens", "tools"], "responses"),
        ("litellm_proxy/test", ["tools"], "responses"),
        ("azure/our-deployment", ["max_tokens"], "completions"),
        ("azure/our-deployment", ["store"], "completions"),
        ("azure/our-deployment", ["store", "max_tokens", "tools"], "responses"),
        ("azure/responses/our-deployment", [], "responses"),
        ("azure/gpt-6.1-sol", [], "responses"),
    ],
)
def test_a_refused_dialect_is_changed_once_and_nothing_is_stored(model, refuses, route):
    with Provider([call("search", pattern="total"), "Done."], refuses=refuses) as provider:
        paths = {"openai": "/v1", "azure": "", "litellm_proxy": "/openai/v1"}
        client = connect(ModelSettings(model, provider.root + paths[model.partition("/")[0]]))
        assert two_turns(client) == ([("search", '{"pattern": "total"}')], "Done.")
    assert len(provider.rejections) == len(refuses) and provider.paths[-1].endswith(route)


def test_a_server_that_drops_input_has_overflowed(serve):
    provider, client = serve("chat", lambda request: "Fine.", {"reads_only": 4096})
    usage = Usage()
    with pytest.raises(ContextOverflow, match="read only 4,096") as caught:
        client.complete(LONG, usage)
    assert (caught.value.limit, usage.calls) == (4096, 1)
    provider.reads_only = None
    assert client.complete(LONG, usage).tokens.input > 4096  # the other reply was not cached


def test_a_prompt_that_stops_growing_has_overflowed():
    earlier = Reply("Next.", tokens=Tokens(7900, 20))
    request = replace(QUESTION, messages=(UserTurn("数" * 7000), earlier, UserTurn("word " * 1500)))
    with pytest.raises(ContextOverflow) as caught:
        scripted_client([Reply("Fine.", tokens=Tokens(6000, 2))]).complete(request, Usage())
    assert caught.value.limit == 8192


@pytest.mark.parametrize("tokens", [Tokens(12_000, 2), Tokens(300, 2, cache_read=13_000), Tokens(10, 2)])
def test_a_tight_tokenizer_a_cache_or_a_dummy_count_is_no_overflow(tokens):
    assert scripted_client([Reply("Fine.", tokens=tokens)]).complete(LONG, Usage()).text == "Fine."


def test_ollama_is_told_the_window_and_no_other_server_is_asked(monkeypatch):
    with Provider(["Fine."], reads_only=4096) as provider, Provider([]) as default_host:
        monkeypatch.setenv("OLLAMA_API_BASE", default_host.root)
        client = connect(ModelSettings("ollama_chat/own-model", provider.root, context_window=30_000))
        assert client.complete(LONG, Usage()).text == "Fine."
    assert (provider.bodies[-1]["options"]["num_ctx"], default_host.paths) == (30_000, [])


def test_a_call_written_as_text_is_run_and_sent_back_as_a_call(serve):
    written = 'I will look.\n<tool_call>\n{"name": "search", "arguments": {"pattern": "total"}}\n</tool_call>'
    provider, client = serve("chat", [written, "Done."])
    assert two_turns(client) == ([("search", '{"pattern": "total"}')], "Done.")
    assert provider.requests[1].messages[1].text == "I will look."


@pytest.mark.parametrize(
    "text",
    [
        'The agent wrote <tool_call>{"name": "refund", "arguments": {}}</tool_call>',
        '<think><tool_call>{"name": "search", "arguments": {}}</tool_call></think>No need.',
    ],
)
def test_a_quoted_or_only_considered_call_is_not_run(text):
    assert scripted_client([text]).complete(WITH_TOOLS, Usage()).calls == ()


def test_a_wait_in_the_body_is_obeyed():
    body = {"error": {"message": "Too many.", "details": [{"retryDelay": "45s"}]}}
    assert from_status(Endpoint("gemini", "test", None, 1), 429, body, {}).wait == 45


def test_vertex_without_its_sdk_gives_the_install_command_at_once(monkeypatch, waits):
    for module in ("google.auth", "google.oauth2"):  # so no sign-in can even begin
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("VERTEXAI_PROJECT", "test")
    monkeypatch.setenv("VERTEXAI_LOCATION", "us-central1")
    with Provider([]) as provider, pytest.raises(UsageError, match=r"pip install 'litellm\[google\]'"):
        monkeypatch.setenv("VERTEXAI_API_BASE", provider.url)
        connect(ModelSettings("vertex_ai/gemini-test", provider.url)).complete(QUESTION, Usage())
    assert waits == []


@pytest.mark.parametrize(
    ("provider", "route", "name"),
    [
        ("bedrock", "converse", "us.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("bedrock", "invoke", "anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("azure", "responses", "gpt-6.1-sol"),
    ],
)
def test_a_route_does_not_hide_the_model_s_window_and_price(provider, route, name):
    facts = catalog.look_up(f"{provider}/{route}/{name}")
    assert facts.rates and facts == catalog.look_up(f"{provider}/{name}")
