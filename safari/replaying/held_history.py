"""History that the provider keeps, in the Responses API. It never saw the replies that a try was served.

Left alone, the live model would go on from an empty conversation, or from the ids of the logged run, and
every step before the real fault would seem to decide the run.
"""

from safari.readers.formats.recording_lines import ReplyLine, RequestLine
from safari.readers.scalars import as_text
from safari.readers.values import Json, dicts, dig
from safari.replaying.protocols import input_items


def conversation_of(body: Json) -> str:
    return as_text(dig(body, "conversation", "id") or body.get("conversation"))


class HeldHistory:
    def __init__(self) -> None:
        self.responses: dict[str, Json] = {}  # the served ones, by id
        self._turns: dict[str, tuple[str, list[Json]]] = {}  # by response: the one before it, and its items
        self._items: dict[str, Json] = {}  # of the served replies, by id
        self._unsent: dict[str, list[Json]] = {}  # by conversation

    def served(self, request: RequestLine, reply: ReplyLine) -> None:
        if request.api != "responses" or reply.error:
            return
        body, output = request.body, list(dicts(reply.response.get("output")))
        self._items |= {as_text(item.get("id")): item for item in output}
        items = [*input_items(body), *output]
        if conversation := conversation_of(body):
            self._unsent.setdefault(conversation, []).extend(items)
        name = as_text(reply.response.get("id"))
        self.responses[name] = reply.response
        self._turns[name] = (as_text(body.get("previous_response_id")), items)

    def completed(self, body: Json, *, differs_from_log: bool) -> Json:
        """A live request, with the served turns that the provider lacks, or holds with other values."""
        if unsent := self._unsent.get(conversation_of(body)):
            return body | {"input": [*self._as_new(unsent), *input_items(body)]}
        if not differs_from_log:
            return body
        items, previous, seen = input_items(body), as_text(body.get("previous_response_id")), set()
        if previous not in self._turns and not any(map(self._is_served_reference, items)):
            return body
        while previous in self._turns and previous not in seen:
            seen.add(previous)
            previous, earlier = self._turns[previous]
            items = [*earlier, *items]
        rest = {key: value for key, value in body.items() if key != "previous_response_id"}
        older = {"previous_response_id": previous} if previous and previous not in seen else {}
        return rest | older | {"input": self._as_new(items)}

    def answered(self, body: Json) -> None:
        """The provider has now stored what was added to this request."""
        self._unsent.pop(conversation_of(body), None)

    def _is_served_reference(self, item: Json) -> bool:
        return dig(item, "type") == "item_reference" and as_text(item.get("id")) in self._items

    def _as_new(self, items: list[Json]) -> list[Json]:
        """Without the ids by which the provider would look up its own copy. Reasoning needs its id."""
        whole = [
            self._items[item["id"]] if self._is_served_reference(item) else item for item in dicts(items)
        ]
        return [
            {key: value for key, value in item.items() if key != "id"}
            if item.get("type") in ("message", "function_call", "custom_tool_call")
            else item
            for item in whole
            if item.get("type") != "reasoning"
        ]
