"""A reasoning model that spends the output cap before it answers."""

import json
from dataclasses import replace

import pytest

from safari.llm.messages import CutReply, Reply, Request, Tokens, UserTurn
from safari.llm.usage import Usage
from support.provider import PROTOCOLS, Provider, status
from support.scripted import scripted_client

QUESTION = Request("Be brief.", (UserTurn("Why?"),), max_output_tokens=1000)


def reasoner(needs, **settings):
    def answer(request):
        cap = request.max_output_tokens
        return Reply("Because.", tokens=Tokens(20, needs)) if cap >= needs else cut(cap)

    return scripted_client(answer, **{"context_window": 200_000} | settings)


def cut(tokens):
    return Reply(stop="length", tokens=Tokens(20, tokens))


def caps(client):
    return [request.max_output_tokens for request in client.adapter.requests]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_cap_is_raised_once_and_the_answer_is_cached(serve, protocol):
    provider, client = serve(protocol, ["Because.", "Again."], {"reasoning": 5000})
    usage = Usage()
    asked = (QUESTION, replace(QUESTION, sample=1), QUESTION)
    assert [client.complete(one, usage).text for one in asked] == ["Because.", "Again.", "Because."]
    assert (len(provider.bodies), usage.calls, usage.cached_calls) == (3, 3, 1)


@pytest.mark.parametrize(
    ("settings", "tried", "words"),
    [
        ({}, [1000, 8192, 32_768, 65_536], "needs --max-output-tokens"),
        ({"max_output_tokens": 500}, [500], "--max-output-tokens allows no more"),
        ({"max_output_tokens": 90_000}, [90_000], "--max-output-tokens allows no more"),
        ({"context_window": 1200}, [1000], "--context-window"),
        ({"max_tokens": 2000}, [1000], "what is left of --max-tokens"),
    ],
)
def test_a_cap_that_cannot_be_raised_names_its_limit(settings, tried, words):
    client = reasoner(100_000, **settings)
    reply = client.complete(QUESTION, Usage())
    assert isinstance(reply, CutReply) and words in reply.reason and f"{tried[-1]:,} tokens" in reply.reason
    assert caps(client) == tried


def test_the_larger_cap_stays_within_the_budget():
    client, usage = reasoner(6000, price=(1, 10), max_cost=0.08), Usage()
    assert client.complete(QUESTION, usage).text == "Because."
    assert 6000 < caps(client)[1] < 7000 and usage.cost <= 0.08


def test_a_cut_reply_that_is_usable_is_not_asked_for_again():
    client = scripted_client([Reply("Yes, since", stop="length")])
    assert client.complete(QUESTION, Usage()).text == "Yes, since"


@pytest.mark.parametrize(
    ("second", "words"),
    [(status(400, "max_tokens is too large"), "refused a larger one"), (cut(1000), "gives no more")],
)
def test_a_server_with_its_own_limit_is_asked_only_once_more(serve, second, words):
    _, client = serve("chat", [cut(1000), second])
    assert words in client.complete(QUESTION, Usage()).reason


@pytest.mark.parametrize("command", [["investigate"], ["judge", "--rubric", "agent"]], ids=" ".join)
def test_a_command_gives_the_true_reason(cli, log, command):
    with Provider([], reasoning=5000) as provider:
        model = ["--model", "openai/test", "--base-url", provider.url, "--max-output-tokens", 2000]
        done = cli(command[0], log, *command[1:], *model, "--json")
    assert "used up its output cap of 2,000 tokens" in json.dumps(done.record)
    assert {body["max_tokens"] for body in provider.bodies} == {2000}
