"""What every request to a hosted judge shares: room for the reply, and reading its verdict."""

from typing import Any

from safari.judging.rubric import Question
from safari.judging.subject import cite, outside_steps
from safari.judging.verdicts import VERDICTS, Answer, Verdict, unknown
from safari.llm.client import Client
from safari.llm.structured import Unusable
from safari.loop.window import largest_reply
from safari.toolbox.evidence import Miss, find_passage
from safari.toolbox.view import RunView


def reply_room(client: Client, most: int = 4096) -> int:
    """Tokens for a reply. Only a few lines are wanted, but a model's reasoning counts too."""
    return min(most, client.window // 4, largest_reply(client))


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
