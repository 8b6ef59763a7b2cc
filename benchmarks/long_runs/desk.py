"""Who answers which request, and what each answerer has been shown. `relay.py` serves this over HTTP."""

import hashlib
import itertools
import json
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PAGE = 27_000  # characters; a terminal tool may cut longer output
WAIT_SECONDS = 45
_SHOWN_SETTINGS = ("tools", "tool_choice", "response_format")


class RefusedError(Exception):
    """An answerer's mistake, which it is told."""


@dataclass(eq=False)
class Conversation:
    number: int
    case: str
    request: Json  # the latest
    request_number: int = 0
    reply: Json | None = None
    answered: threading.Event = field(default_factory=threading.Event)
    owner: str | None = None
    shown: int = 0  # how many of its messages the owner has seen

    @property
    def is_waiting(self) -> bool:
        return self.reply is None

    def is_continued_by(self, request: Json) -> bool:
        old, new = self.request["messages"], request["messages"]
        return not self.is_waiting and len(old) < len(new) and all(map(_same, old, new))


@dataclass
class Answerer:
    name: str
    arm: str
    cases: list[str]
    fresh: bool
    known: set[str] = field(default_factory=set)  # the ids of prompts and tool lists that it has seen
    had: dict[str, Conversation] = field(default_factory=dict)  # its last conversation in each case
    unread: str = ""


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _same(one: Json, other: Json) -> bool:
    """Cache marks move from request to request, so they do not count."""
    return (one["role"], _text(one)) == (other["role"], _text(other))


def _once(kind: str, text: str, known: set[str]) -> str:
    name = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:5]
    if name in known:
        return f"--- {kind} {name}, as shown before ---"
    known.add(name)
    return f"--- {kind} {name} ---\n{text}"


def _render(conversation: Conversation, start: int, known: set[str]) -> str:
    request = conversation.request
    state = "continued" if start else "NEW: use nothing from other conversations"
    lines = [f"=== request {conversation.request_number} (conversation {conversation.number}, {state}) ==="]
    for key in _SHOWN_SETTINGS:
        if request.get(key):
            lines.append(_once(key, json.dumps(request[key], ensure_ascii=False), known))
    for message in request["messages"][start:]:
        if message["role"] in ("system", "developer"):
            lines.append(_once("system prompt", _text(message), known))
        elif message["role"] != "assistant" or not start:
            calls = (json.dumps(call["function"]) for call in message.get("tool_calls") or ())
            lines += [f"--- {message['role']} ---", _text(message), *calls]
    return "\n".join(lines) + "\n\n"


def _checked(number: str, reply: Any) -> Json:
    reply = {"text": reply} if isinstance(reply, str) else reply
    if not isinstance(reply, dict) or not reply or not reply.keys() <= {"text", "json", "calls"}:
        raise RefusedError(f'reply {number} must be an object with "text", "json" or "calls"')
    calls = reply.get("calls", [])
    if not isinstance(calls, list) or not all(isinstance(call, dict) and "name" in call for call in calls):
        raise RefusedError(f'the calls of reply {number} must be a list of {{"name": ..., "arguments": ...}}')
    text = json.dumps(reply["json"], ensure_ascii=False) if "json" in reply else reply.get("text")
    return {"text": text, "calls": calls}


class Desk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.changed = threading.Condition()
        self.numbers = itertools.count(1)
        self.conversations: dict[tuple[str, str], list[Conversation]] = defaultdict(list)  # by arm and case
        self.finished: set[tuple[str, str]] = set()
        self.answerers: dict[str, Answerer] = {}

    def ask(self, arm: str, case: str, request: Json) -> tuple[int, Json]:
        """Wait for an answerer's reply to a model request."""
        with self.changed:
            number, own = next(self.numbers), self.conversations[arm, case]
            conversation = next((each for each in reversed(own) if each.is_continued_by(request)), None)
            if conversation is None:
                own.append(conversation := Conversation(number, case, request))
            conversation.request, conversation.request_number, conversation.reply = request, number, None
            conversation.answered = answered = threading.Event()
            self.changed.notify_all()
        answered.wait()
        return number, conversation.reply or {}

    def mark(self, arm: str, cases: list[str], finished: bool) -> str:
        """`run.py` says when runs start and end. Requests left from an earlier start are dropped."""
        with self.changed:
            for case in cases:
                self.conversations.pop((arm, case), None)
                (self.finished.add if finished else self.finished.discard)((arm, case))
            self.changed.notify_all()
        return ""

    def join(self, name: str, arm: str, cases: list[str], fresh: bool) -> str:
        with self.changed:
            if name in self.answerers:
                raise RefusedError(f"the name {name} is taken")
            self.answerers[name] = Answerer(name, arm, cases, fresh)
        return f"{name} has {len(cases)} runs."

    def next(self, name: str) -> str:
        with self.changed:
            answerer = self._answerer(name)
            self.changed.wait_for(
                lambda: self._fill(answerer) or self._owed(answerer) or self._is_done(answerer), WAIT_SECONDS
            )
            return self._page(answerer)

    def reply(self, name: str, replies: Json) -> str:
        with self.changed:
            answerer = self._answerer(name)
            owed = self._owed(answerer)
            if not isinstance(replies, dict) or not replies.keys() <= owed.keys():
                raise RefusedError(f"give an object whose keys are among your requests: {', '.join(owed)}")
            for number, reply in {key: _checked(key, value) for key, value in replies.items()}.items():
                self._record(answerer, owed[number], reply)
                owed[number].reply = reply
                owed[number].answered.set()
            # The next turn takes a moment to come, and should be shown before other runs are begun.
            self.changed.wait(1)
        return self.next(name)

    def show(self, name: str, number: str) -> str:
        with self.changed:
            answerer = self._answerer(name)
            if number not in (owed := self._owed(answerer)):
                raise RefusedError(f"your requests are: {', '.join(owed)}")
            answerer.unread += _render(owed[number], 0, set())
            return self._page(answerer)

    def release(self, name: str) -> str:
        with self.changed:
            answerer = self._answerer(name)
            for conversation in self._conversations_for(answerer):
                if conversation.owner == name:
                    conversation.owner, conversation.shown = None, 0
            answerer.cases, answerer.unread = [], ""
            self.changed.notify_all()
        return f"{name} has no runs now."

    def status(self) -> str:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        with self.changed:
            for arm, _ in self.finished:
                counts[arm]["runs finished"] += 1
            for (arm, _), own in self.conversations.items():
                counts[arm]["runs open"] += bool(own)
                counts[arm].update(f"waiting for {c.owner or 'anyone'}" for c in own if c.is_waiting)
        return "\n".join(f"{arm}: {dict(count)}" for arm, count in counts.items())

    def _answerer(self, name: str) -> Answerer:
        if name not in self.answerers:
            raise RefusedError(f"no answerer has joined as {name}")
        return self.answerers[name]

    def _conversations_for(self, answerer: Answerer) -> list[Conversation]:
        return [each for case in answerer.cases for each in self.conversations.get((answerer.arm, case), ())]

    def _owed(self, answerer: Answerer) -> dict[str, Conversation]:
        """The requests that it has been sent and has not answered, by number."""
        own = (c for c in self._conversations_for(answerer) if c.owner == answerer.name and c.is_waiting)
        return {str(c.request_number): c for c in own if c.shown == len(c.request["messages"])}

    def _fill(self, answerer: Answerer) -> bool:
        """Claim about a page of requests, with its own conversations first. True if it has text to read."""
        if answerer.unread:
            return True
        waiting = [each for each in self._conversations_for(answerer) if each.is_waiting]
        for conversation in sorted(waiting, key=lambda each: each.owner != answerer.name):
            length = len(conversation.request["messages"])
            is_free = conversation.owner is None and not (
                answerer.fresh and conversation.case in answerer.had
            )
            if not is_free and (conversation.owner != answerer.name or conversation.shown == length):
                continue
            known = set(answerer.known)
            text = _render(conversation, conversation.shown, known)
            if answerer.unread and len(answerer.unread) + len(text) > PAGE:
                break
            conversation.owner, conversation.shown = answerer.name, length
            answerer.known, answerer.unread = known, answerer.unread + text
            answerer.had[conversation.case] = conversation
        return bool(answerer.unread)

    def _is_done(self, answerer: Answerer) -> bool:
        return all(
            (answerer.arm, case) in self.finished or (answerer.fresh and self._had_its_turn(answerer, case))
            for case in answerer.cases
        )

    def _had_its_turn(self, answerer: Answerer, case: str) -> bool:
        """A conversation with tools may go on after others' checks, unless a new one has replaced it."""
        had = answerer.had.get(case)
        if had is None or had.is_waiting:
            return False
        later = (each for each in self.conversations[answerer.arm, case] if each.number > had.number)
        return not had.request.get("tools") or any(each.request.get("tools") for each in later)

    def _page(self, answerer: Answerer) -> str:
        page, answerer.unread = answerer.unread[:PAGE], answerer.unread[PAGE:]
        if answerer.unread:
            return f"{page}\n>>> MORE: {len(answerer.unread)} characters follow. Run `next` before you reply."
        if owed := self._owed(answerer):
            return f"{page}>>> REPLY to: {', '.join(owed)}"
        if not self._is_done(answerer):
            return ">>> WAIT: nothing is waiting for you yet. Run `next` again."
        self.release(answerer.name)
        return ">>> DONE: you have no more work."

    def _record(self, answerer: Answerer, conversation: Conversation, reply: Json) -> None:
        path = self.folder / answerer.arm / f"{conversation.case}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        who = {"conversation": conversation.number, "answerer": answerer.name, "fresh": answerer.fresh}
        with path.open("a") as file:
            print(json.dumps(who | {"request": conversation.request, "reply": reply}), file=file)
