"""One question about a text that fits the window: a call with no tools, answered in JSON."""

from typing import Any

from safari.judging.rubric import Question, Rubric
from safari.judging.subject import cite, outside_steps
from safari.judging.verdicts import VERDICTS, Answer, Verdict, unknown
from safari.llm.client import Client
from safari.llm.messages import Request, UserTurn
from safari.llm.structured import Unusable, ask_and_correct
from safari.llm.usage import Usage
from safari.loop.window import largest_reply
from safari.resources import prompt
from safari.toolbox.evidence import Miss, find_passage
from safari.toolbox.view import RunView


def reply_room(client: Client, most: int = 4096) -> int:
    """Generous beside the few lines that are wanted, since a model's reasoning counts too."""
    return min(most, client.window // 4, largest_reply(client))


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
        return Unusable('The reply\'s "verdict" was not "yes", "no" or "unknown".')
    if not isinstance(quote, str):
        return Unusable('The reply\'s "quote" was not one string.')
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
        "The verdict rested on a quote that is not in the text.", "unverified_quote", found.reason
    )


def ask_directly(client: Client, request: Request, usage: Usage, view: RunView, question: Question) -> Answer:
    answer = ask_and_correct(client, request, usage, lambda record: read_answer(view, question, record))
    return unknown(question, answer.cause, answer.problem) if isinstance(answer, Unusable) else answer
