"""What a user of Claude Code types while the agent works, which the log may hold once, twice or thrice."""

from safari.readers.bytes.parsing import embedded
from safari.readers.messages.building import Message
from safari.readers.messages.content import text_of
from safari.readers.scalars import as_text
from safari.readers.values import Json, as_dict, has


def is_task_record(text: str) -> bool:
    """The client queues a note of each job that it runs in the background. Nobody typed it."""
    return text.startswith("{") and has(as_dict(embedded(text)), "task_id", "task_type")


class Queue:
    def __init__(self) -> None:
        self.waiting: list[str] = []
        self._shown: list[str] = []  # still waiting, though a line of the conversation has held them
        self._absorbed: dict[str, Message] = {}  # steps made from the queue since the agent last spoke

    def read(self, entry: Json) -> Message | None:
        """The instruction that this `queue-operation` hands to the agent in the middle of its turn."""
        operation, text = entry.get("operation"), text_of(entry.get("content")).strip()
        if is_task_record(text):
            return None
        if operation == "enqueue":
            self.waiting.append(text)
            return None
        if operation == "popAll":  # taken back, to be edited
            self.waiting.clear()
            return None
        text = text or next(iter(self._shown or self.waiting), "")
        if text in self._shown:
            self._shown.remove(text)
            return None
        if text in self.waiting:
            self.waiting.remove(text)
        # `dequeue` starts a turn, which has a line of its own.
        if operation != "remove" or not text or "absorb" not in as_text(entry.get("reason") or "absorbed"):
            return None
        self._absorbed[text] = Message("user", text)
        return self._absorbed[text]

    def note(self, message: Message) -> None:
        """Take account of a line of the conversation. A step that the queue gave for it is emptied."""
        if message.role == "assistant":
            self._absorbed.clear()
        elif self.waiting or self._absorbed:
            text = message.text.strip()
            if copy := self._absorbed.pop(text, None):
                copy.text = ""
            elif text in self.waiting:
                self.waiting.remove(text)
                self._shown.append(text)
