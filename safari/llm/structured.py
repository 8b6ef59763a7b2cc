"""Asking a model for one JSON object, and asking again if its reply cannot be used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from safari.llm.client import Client
from safari.llm.json_reply import json_object
from safari.llm.messages import CutReply, Reply, Request, UserTurn
from safari.llm.usage import Usage
from safari.resources import prompt

T = TypeVar("T")


@dataclass(frozen=True)
class Unusable:
    """What is wrong with a reply."""

    problem: str
    cause: Literal["malformed", "refusal", "unverified_quote"] = "malformed"
    hint: str = ""  # how to do better: sent to the model, and not shown to the user


Read = Callable[[dict[str, Any]], T | Unusable]
Send = Callable[[Request, Callable[[Reply], bool]], Reply]


def sender(client: Client, usage: Usage) -> Send:
    return lambda request, keep: client.complete(request, usage, keep=keep)


def ask_json(
    send: Send,
    request: Request,
    read: Read[T],
    *,
    retry: Callable[[Reply, Unusable], Request] | None = None,
    accept_cut_off: bool = True,
) -> T | Unusable:
    """What `read` makes of the reply's JSON object.

    `send` gets a request and a test of whether its reply may be cached, which only a usable one passes.
    After an unusable reply that was neither refused nor cut, `retry` gives the request for a last attempt.
    """

    def outcome(reply: Reply) -> T | Unusable:
        if reply.stop == "refusal":
            return Unusable("The model refused.", "refusal")
        if isinstance(reply, CutReply):
            return Unusable(f"{reply.reason[:1].upper()}{reply.reason[1:]}.")
        if reply.stop == "length" and not accept_cut_off:
            return Unusable("The reply was cut off at its length limit.")
        record = json_object(reply.text)
        return Unusable("The reply held no JSON object.") if record is None else read(record)

    def is_usable(reply: Reply) -> bool:
        return not isinstance(outcome(reply), Unusable)

    first = outcome(reply := send(request, is_usable))
    if retry and isinstance(first, Unusable) and first.cause != "refusal" and not isinstance(reply, CutReply):
        return outcome(send(retry(reply, first), is_usable))
    return first


def ask_and_correct(client: Client, request: Request, usage: Usage, read: Read[T]) -> T | Unusable:
    """`ask_json`, where the second attempt shows the model its reply and what was wrong with it."""

    def corrected(reply: Reply, flaw: Unusable) -> Request:
        if reply.calls or not reply.text.strip():  # providers reject an empty turn, or a call with no result
            return request
        correction = UserTurn(prompt("judge/reply_again", problem=f"{flaw.problem} {flaw.hint}".strip()))
        again = replace(request, messages=(*request.messages, reply, correction))
        return again if client.size(again) + again.max_output_tokens <= client.window else request

    return ask_json(sender(client, usage), request, read, retry=corrected, accept_cut_off=False)
