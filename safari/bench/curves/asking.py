"""The three tasks, put to a model for one series."""

import re
from collections.abc import Callable
from typing import Literal, TypeVar

from safari.bench.curves.choices import Condition, Task
from safari.bench.curves.items import Item
from safari.bench.curves.showing import FACTOR, as_numbers, as_plot, disturbed
from safari.judging.asking import reply_room
from safari.llm.client import Client
from safari.llm.fence import log_prompt
from safari.llm.json_reply import after_thinking, json_object
from safari.llm.messages import CutReply, ImageTurn, Reply, Request, UserTurn
from safari.llm.usage import Usage

T = TypeVar("T")
Cause = Literal["unreadable", "refusal", "too_long", "budget", "provider"]
_LETTERS = "ABCD"
_TRUTH = r"(?i:true|false|yes|no)"
_ANSWER_KEYS = ("answer", "verdict", "choice")
_GOES_ON = r" (?:because|since|it (?:is|does)|is (?:the )?(?:correct|right|best))\b"  # as "B is correct" does
_CANNOT_TELL = re.compile(
    r"\bI(?: can ?not| can['’]t| do not| don['’]t|(?: am|['’]m) unable to) "
    r"(?:tell|know|say|determine|see (?:the|any) (?:series|plot|image))"
)


class NoAnswer(Exception):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Questions:
    """About one series under one condition."""

    def __init__(self, item: Item, number: int, condition: Condition, plot: bool, client: Client) -> None:
        self._item, self._client, series = item, client, item.series
        values = disturbed(series.values, condition, seed=number)
        top = (FACTOR if condition is Condition.SCALING else 1) if series.is_risk else None
        is_shown = condition is not Condition.BLIND
        self._png = as_plot(values, top) if plot and is_shown else None
        # Each step takes several tokens, so a series that is cut here overflows the window all the same.
        numbers = as_numbers(values[: client.window], top) if is_shown and not plot else None
        self._shown = {"series": series, "condition": condition, "factor": FACTOR, "numbers": numbers}

    def requests(self, task: Task) -> list[Request]:
        series = self._item.series
        if task is Task.RECOGNITION:
            return [self._request(task, statement=one) for one in (series.description, series.distractors[0])]
        return [self._request(task, options=zip(_LETTERS, self._item.options, strict=True))]

    def _request(self, task: Task, **values: object) -> Request:
        text = log_prompt(f"bench/curves_{task}", **self._shown, **values)
        turn = ImageTurn.showing(self._png, text) if self._png else UserTurn(text)
        return Request(log_prompt("bench/curves_system"), (turn,), (), reply_room(self._client))

    def entailments(self, text: str, judge: Client) -> list[Request]:
        """The judge sees the model's text and one description, the true one first, and never the series."""
        series = self._item.series
        asked = [
            log_prompt("bench/curves_entailment", text=text, statement=one, series=series)
            for one in (series.description, *series.distractors)
        ]
        return [
            Request(log_prompt("bench/curves_system"), (UserTurn(one),), (), reply_room(judge))
            for one in asked
        ]

    def answer(self, task: Task, judge: Client, usage: Usage) -> tuple[bool, ...]:
        """Whether each reply was right. Recognition has two: on the true description, then on a false one."""
        client, requests = self._client, self.requests(task)
        if task is Task.RECOGNITION:
            on_true, on_false = (_ask(client, request, usage, truth_in) for request in requests)
            return on_true, not on_false
        if task is Task.DIFFERENTIATION:
            return (_ask(client, requests[0], usage, option_in) == self._item.place,)
        text = _ask(client, requests[0], usage, _whole_text)
        entailed = (_ask(judge, request, usage, truth_in) for request in self.entailments(text, judge))
        return (next(entailed) and not any(entailed),)


def _ask(client: Client, request: Request, usage: Usage, read: Callable[[Reply], T | None]) -> T:
    reply = client.complete(request, usage, keep=lambda reply: read(reply) is not None)
    if reply.stop == "refusal":
        raise NoAnswer("refusal", f"{client.settings.model} refused")
    if (answer := read(reply)) is None:
        gave_none = f"{client.settings.model} did not answer in the form that was asked for"
        raise NoAnswer("unreadable", reply.reason if isinstance(reply, CutReply) else gave_none)
    return answer


def _said(reply: Reply) -> str:
    return after_thinking(reply.text).strip()


def _whole_text(reply: Reply) -> str | None:
    return _said(reply) or None if reply.stop == "end" else None


def _choice(reply: Reply, choices: str) -> str | None:
    """The last that is called the answer, or else one that stands alone at the reply's start or end."""
    text = re.sub(r"[*_`]", "", _said(reply))
    if record := json_object(text):
        given = [value for key, value in record.items() if len(record) == 1 or key.lower() in _ANSWER_KEYS]
        text = str(given[0]) if given else text
    elif _CANNOT_TELL.search(text):
        return None
    one = rf"[\"'(\[]?({choices})(?=[\"')\].,:;!]|\s*(?:$|\n|[-–—] )|{_GOES_ON})(?!, [A-D]\b)"
    if named := re.findall(rf"(?i:answer)(?: is:?|:)\s*{one}", text):
        return str(named[-1])
    if len(set(re.findall(r"^([A-D])[.)] ", text, re.MULTILINE))) > 1:  # it only went through the options
        text = text.rpartition("\n")[2] if re.search(r"\n[A-D]\W*$", text) else ""
    found = re.match(
        rf"(?i:option |i (?:would )?(?:choose|pick) (?:option )?|the [\w ]{{1,30}}? is:?\s+)?{one}", text
    )
    if not found and reply.stop == "end":
        found = re.search(rf"\n{one}\W*$", text)
    return found[1] if found else None


def truth_in(reply: Reply) -> bool | None:
    word = _choice(reply, _TRUTH)
    return None if word is None else word.lower() in ("true", "yes")


def option_in(reply: Reply) -> int | None:
    letter = _choice(reply, "[A-Da-d]")
    return _LETTERS.index(letter.upper()) if letter else None
