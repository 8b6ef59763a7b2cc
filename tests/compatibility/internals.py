"""The only imports of private modules in these tests. When those modules move, change this file alone."""

from safari.llm.client import connect
from safari.llm.messages import Reply, Request, Tokens, ToolAnswer, ToolRequest, ToolSpec, UserTurn
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage


def complete(model, base_url, cache_dir, request):
    """The reply to a request that is given as JSON, and the call's usage."""
    client, usage = connect(ModelSettings(model=model, base_url=base_url, cache_dir=cache_dir)), Usage()
    built = Request(
        system=request["system"],
        messages=tuple(_user_turn(m) if "answers" in m else reply_from(m) for m in request["messages"]),
        tools=tuple(ToolSpec(**tool) for tool in request["tools"]),
        max_output_tokens=request["max_output_tokens"],
        sample=request["sample"],
    )
    return client.complete(built, usage), usage


def reply_from(stored):
    calls = tuple(ToolRequest(**call) for call in stored["calls"])
    return Reply(**stored | {"calls": calls, "tokens": Tokens(**stored["tokens"])})


def _user_turn(stored):
    return UserTurn(text=stored["text"], answers=tuple(ToolAnswer(**one) for one in stored["answers"]))
