"""Marking what several requests share, so that the provider bills it once."""

import json
import threading
from dataclasses import replace
from multiprocessing.pool import ThreadPool

import pytest

from safari.llm.messages import Request, ToolSpec, UserTurn
from safari.llm.usage import Usage
from support.provider import PROTOCOLS, Provider, status

TEXT = "The invoice comes to 1,400. " * 300
REMEMBER = ToolSpec("remember", "Keep a note.", {"type": "object", "properties": {}})


def asking(question, text=TEXT, tools=()):
    return Request("You judge.", (UserTurn.sharing(text, question),), tools, 500)


@pytest.mark.parametrize("tools", [(), (REMEMBER,)])
@pytest.mark.parametrize(
    ("protocol", "model"), [("anthropic", "anthropic/test"), ("litellm", "litellm_proxy/claude-haiku-4-5")]
)
def test_claude_caches_the_opening_and_nothing_after_it(serve, protocol, model, tools):
    provider, client = serve(protocol, ["Yes."], model=model)
    client.complete(asking("Is it polite?", tools=tools), Usage())
    (body,) = provider.bodies
    assert body["messages"][-1]["content"] == [
        {"type": "text", "text": TEXT, "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "Is it polite?"},
    ]
    assert "cache_control" not in body


@pytest.mark.parametrize(("model", "is_marked"), [("openai/gpt-5.6", True), ("openai/gpt-5.4", False)])
def test_responses_shares_a_key_and_marks_only_for_models_that_take_marks(serve, model, is_marked):
    provider, client = serve("responses", ["Yes."] * 3, model=model)
    for request in (asking("Is it polite?"), asking("Is it right?"), asking("Is it right?", "Another.")):
        client.complete(request, Usage())
    first, second, other = (body["prompt_cache_key"] for body in provider.bodies)
    assert first == second != other
    body = provider.bodies[0]
    assert ("prompt_cache_breakpoint" in json.dumps(body)) == is_marked
    assert body.get("prompt_cache_options") == ({"mode": "explicit"} if is_marked else None)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_mark_changes_neither_the_text_nor_the_stored_reply(serve, protocol):
    provider, client = serve(protocol, ["Yes."])
    client.complete(marked := asking("Is it polite?"), Usage())
    unmarked = replace(marked, messages=(UserTurn(f"{TEXT}Is it polite?"),))
    assert client.complete(unmarked, Usage()).text == "Yes."
    assert provider.requests == [unmarked]


def test_a_blank_part_is_not_sent_as_a_block(serve):
    provider, client = serve("anthropic", ["Yes."])
    client.complete(asking("\n"), Usage())
    assert provider.rejections == []


@pytest.mark.parametrize("first_reply", ["Yes.", status(400, "Not this one.")], ids=["answered", "failed"])
def test_one_request_goes_first_and_the_others_together(serve, first_reply):
    another_came, together, arrivals = threading.Event(), threading.Barrier(3, timeout=20), []

    def first(request):
        arrivals.append(another_came.wait(0.2))
        return first_reply

    def later(request):
        another_came.set()
        together.wait()
        return "Yes."

    _, client = serve("chat", [first, later, later, later])
    requests = [asking(f"Question {number}?", f"{first_reply} {TEXT}") for number in range(4)]
    with ThreadPool(4) as pool:
        results = [pool.apply_async(client.complete, (request, Usage())) for request in requests]
        for result in results:
            result.wait()
    assert arrivals == [False]
    assert sum(result.successful() for result in results) == (4 if first_reply == "Yes." else 3)


@pytest.mark.parametrize(("questions", "marks"), [(["-q", "A?"], 1), (["-q", "A?", "-q", "B?"], 2)])
def test_the_judge_marks_a_text_that_it_sends_again(cli, log, questions, marks):
    with Provider(['{"verdict": "yes"}'] * 2) as provider:
        ran = cli("judge", log, *questions, "--model", "anthropic/test", "--base-url", provider.url)
    assert ran.code == 0
    assert {json.dumps(body).count("cache_control") for body in provider.bodies} == {marks}
    openings = {body["messages"][0]["content"][0]["text"] for body in provider.bodies}
    assert len(openings) == 1
