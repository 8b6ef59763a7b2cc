"""`--ask`: finding the request of a session that a complaint is about."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from heapq import nlargest
from math import log
from typing import TYPE_CHECKING, Any

from safari.llm.fence import log_prompt
from safari.resources import prompt
from safari.signals.voices import own_end
from safari.text.excerpts import head_and_tail, one_line
from safari.toolbox.abridging import key_words
from safari.toolbox.view import RunView, widest_fit
from safari.trajectory import Request

if TYPE_CHECKING:
    from safari.llm.client import Client
    from safari.llm.structured import Send

_STEM = 6  # letters, so that "migrate" meets "migration"
_READ_OF_A_STEP = 2000  # characters
_SHORTEST_ENTRY, _LONGEST_ENTRY, _LARGEST_MESSAGE = 240, 1200, 12_000


class Complaint:
    def __init__(self, view: RunView, requests: Sequence[Request], ask: str) -> None:
        self._view, self._requests, self._ask, self._wanted = view, requests, view.mask(ask), _stems(ask)
        self._likeness = self._likenesses()

    def likeliest(self) -> Request | None:
        """By the words alone. Of requests that are equally like it, the latest."""
        best = max(reversed(self._requests), key=self._likeness.__getitem__)
        return best if self._likeness[best] else None

    def chosen_by(self, client: "Client", send: "Send") -> Request | None:
        """None where the complaint is about the whole session."""
        from safari.llm import messages
        from safari.llm.structured import Unusable, ask_json
        from safari.loop.window import side_call_room

        by_number = {str(request.number): request for request in self._requests}

        def read(answer: dict[str, Any]) -> Request | Unusable | None:
            if (number := answer.get("request", 0)) is None:
                return None
            return by_number.get(str(number)) or Unusable("There is no such request.")

        system = prompt("investigate/choose_request_system")
        room, reply = side_call_room(client, messages.Request(system, ()))
        text, _ = widest_fit(self._listing, min(room, _LARGEST_MESSAGE), client.count)
        try:
            chosen = ask_json(send, messages.Request(system, (messages.UserTurn(text),), (), reply), read)
        except (messages.ContextOverflow, messages.BudgetSpent):
            return None
        return None if isinstance(chosen, Unusable) else chosen

    def _likenesses(self) -> dict[Request, float]:
        """A word counts more if few requests have it, and double in the request's own text."""
        found = {
            request: self._wanted & _stems(" ".join(self._said_in(request))) for request in self._requests
        }
        holders = Counter(stem for stems in found.values() for stem in stems)
        weights = {stem: log(1 + len(found) / times) for stem, times in holders.items()}
        return {
            request: sum(weights[stem] for stem in [*stems, *(stems & _stems(request.text))])
            for request, stems in found.items()
        }

    def _said_in(self, request: Request, text_of: Callable[[int], str] | None = None) -> list[str]:
        steps = self._view.run.steps[request.start : request.end + 1]
        texts = ((text_of(step.index) if text_of else step.text)[: own_end(step)] for step in steps)
        return [text[:_READ_OF_A_STEP] for text in texts]

    def _listing(self, width: int) -> str:
        """Where not all requests fit, those that are most like the complaint."""
        most = max(width // _SHORTEST_ENTRY, 2)
        listed = nlargest(most, reversed(self._requests), key=self._likeness.__getitem__)
        entry = partial(self._entry, width=min(width // len(listed), _LONGEST_ENTRY))
        entries = map(entry, sorted(listed, key=lambda request: request.number))
        return log_prompt("investigate/choose_request", requests=entries, ask=head_and_tail(self._ask, 1000))

    def _entry(self, request: Request, width: int) -> str:
        lines = [line for text in self._said_in(request, self._view.text)[1:] for line in text.splitlines()]
        telling = nlargest(2, reversed(lines), key=lambda line: len(self._wanted & _stems(line)))
        heading = f"Request {request.number}: {one_line(self._view.mask(request.text), width // 2)}"
        return "\n  ".join([heading, *(one_line(line, width // 4) for line in telling)])


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in key_words(text)}
