"""Reading the grader's output in a call of its own, so that the investigator knows what to look for."""

from collections.abc import Callable

from safari.llm.client import Client
from safari.llm.fence import fence
from safari.llm.messages import ContextOverflow, Reply, Request, UserTurn
from safari.loop.window import side_call_room
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.opening import Opening
from safari.toolbox.view import widest_fit

_LARGEST_MESSAGE = 5000  # tokens
_LONGEST_DIAGNOSIS = 900  # characters


def diagnosis_request(opening: Opening, client: Client) -> Request:
    system = prompt("investigate/diagnosis_system")
    room, reply = side_call_room(client, Request(system, ()))
    text, _ = widest_fit(
        lambda width: fence(opening.grading(width)), min(room, _LARGEST_MESSAGE), client.count
    )
    return Request(system, (UserTurn(text),), (), reply)


def diagnose(opening: Opening, client: Client, ask: Callable[[Request], Reply]) -> str:
    """Empty if the model gives none. The investigator then gets more of the output itself."""
    try:
        reply = ask(diagnosis_request(opening, client))
    except ContextOverflow:
        return ""
    return one_line(opening.view.mask(reply.text), _LONGEST_DIAGNOSIS) if reply.stop == "end" else ""
