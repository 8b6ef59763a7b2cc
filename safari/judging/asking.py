"""One question about a text that fits the window: a call with no tools, answered in JSON."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from safari.judging.rubric import Question, Rubric
from safari.judging.subject import cite, outside_steps
from safari.judging.verdicts import VERDICTS, Answer, Cause, Verdict, unknown
from safari.llm.client import Client
from safari.llm.json_reply import json_object
from safari.llm.messages import Reply, Request, UserTurn
from safari.llm.usage import Usage
from safari.loop.window import largest_reply
from safari.resources import prompt
from safari.toolbox.evidence import Miss, find_passage
from safari.toolbox.view import RunView

T = TypeVar("T")


@dataclass(frozen=True)
class Unusable:
    """What is wrong with a reply."""

    cause: Cause
    problem: str
    hint: str = ""  # for the model alone


def reply_room(client: Client, most: int = 4096) -> int:
    """Generous beside the few lines that are wanted, since a model's reasoning counts too."""
    return min(most, client.window // 4, largest_reply(client))


def ask_for_json(
    client: Client, request: Request, usage: Usage, read: Callable[[dict[str, Any]], T | Unusable]
) -> T | Unusable:
    """What `read` makes of the reply. One that it cannot use goes back once, and is never cached."""

    def outcome(reply: Reply) -> T | Unusable:
        if reply.stop == "refusal":
            return Unusable("refusal", "The model refused.")
        if reply.stop == "length":
            return Unusable("malformed", "The reply was cut off at its length limit.")
        record = json_object(reply.text)
        return Unusable("malformed", "The reply held no JSON object.") if record is None else read(record)

    def is_usable(reply: Reply) -> bool:
        return not isinstance(outcome(reply), Unusable)

    reply = client.complete(request, usage, keep=is_usable)
    first = outcome(reply)
    if not isinstance(first, Unusable) or first.cause == "refusal":
        return first
    # Providers reject an empty turn, and a call that gets no result.
    said = (reply,) if reply.text.strip() and not reply.calls else ()
    correction = UserTurn(prompt("judge_again", problem=f"{first.problem} {first.hint}".strip()))
    again = replace(request, messages=(*request.messages, *said, correction) if said else request.messages)
    if client.size(again) + again.max_output_tokens > client.window:
        again = request
    return outcome(client.complete(again, usage, keep=is_usable))


def instructions(rubric: Rubric, how_to_answer: str) -> str:
    parts = [
        prompt("judge_system"),
        rubric.task and prompt("judge_task", task=rubric.task),
        rubric.guidance and prompt("judge_guidance", guidance=rubric.guidance),
        prompt(how_to_answer),
    ]
    return "\n\n".join(part for part in parts if part)


def wording(question: Question) -> str:
    example = question.violation and prompt("judge_violation", violation=question.violation)
    return f"{prompt('judge_question', question=question.question)}\n{example}".strip()


def question_request(client: Client, rubric: Rubric, text: str, question: Question, vote: int) -> Request:
    # The text comes first, so that providers can cache what all questions share.
    message = UserTurn(f"{text}\n\n{wording(question)}")
    return Request(instructions(rubric, "judge_reply"), (message,), (), reply_room(client), sample=vote)


def verdict_in(record: dict[str, Any]) -> Verdict | None:
    given = record.get("verdict")
    word = given.strip(" .").lower() if isinstance(given, str) else None
    return next((verdict for verdict in VERDICTS if verdict == word), None)


def read_answer(view: RunView, question: Question, record: dict[str, Any]) -> Answer | Unusable:
    verdict, quote, step = verdict_in(record), record.get("quote") or "", record.get("step")
    if verdict is None:
        return Unusable("malformed", 'The reply\'s "verdict" was not "yes", "no" or "unknown".')
    if not isinstance(quote, str):
        return Unusable("malformed", 'The reply\'s "quote" was not one string.')
    explanation = view.mask(str(record.get("explanation") or "").strip())
    if verdict == "unknown":
        return unknown(question, "undecidable", explanation)
    if not any(character.isalnum() for character in quote):
        return Answer(question, verdict, explanation)
    found = cite(view, quote, step if type(step) is int else None)
    if not isinstance(found, Miss):
        return Answer(question, verdict, explanation, (found,))
    if any(find_passage(text, quote) for text in outside_steps(view).values()):
        return Answer(question, verdict, explanation)  # a true quote, with no step to cite
    return Unusable(
        "unverified_quote", "The verdict rested on a quote that is not in the text.", found.reason
    )


def ask_directly(client: Client, request: Request, usage: Usage, view: RunView, question: Question) -> Answer:
    answer = ask_for_json(client, request, usage, lambda record: read_answer(view, question, record))
    return unknown(question, answer.cause, answer.problem) if isinstance(answer, Unusable) else answer
