"""The model as the agent finds it in one try: logged replies before the start, and live ones from there."""

import asyncio
import re
import statistics
import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from safari.llm.messages import Tokens
from safari.masking import Mask
from safari.readers.formats.recording import RequestReader, message_in
from safari.readers.formats.recording_lines import ReplyLine, RequestLine
from safari.readers.values import Json
from safari.replaying import bypasses
from safari.replaying.budget import Budget
from safari.replaying.carrying import Unsure
from safari.replaying.held_history import HeldHistory, conversation_of
from safari.replaying.live import LiveCalls
from safari.replaying.logged import LoggedCall, LoggedRun
from safari.replaying.matching import Parts, parts_of, request_parts
from safari.replaying.observer import SideRequest
from safari.replaying.playback import Playback
from safari.replaying.protocols import refusal
from safari.replaying.rebuilding import rebuilt
from safari.replaying.result import Discarded, Drift, IgnoredDifference
from safari.replaying.settings import ReplaySettings
from safari.replaying.upstream import Upstream
from safari.text.excerpts import one_line

# Filling the model's window is the agent's own doing, unlike the provider's other errors.
_OVERFLOW = re.compile(
    r"context.(?:length|window)|prompt is too long|exceeds the maximum number of tokens", re.I
)
_OLD_CONVERSATION = (
    "the agent uses a conversation in which the provider already holds another run: it must create a new one"
)


@dataclass
class Setup:
    """What all tries share."""

    log: LoggedRun
    command: list[str]
    settings: ReplaySettings
    upstream: Upstream
    mask: Mask
    budget: Budget
    ignored: dict[tuple[int, str], IgnoredDifference] = field(default_factory=dict)  # by step and value
    warnings: dict[str, None] = field(default_factory=dict)  # each once, in order
    live_seconds: list[float] = field(default_factory=list)  # that each live reply took
    conversations: set[str] = field(init=False)  # at the provider, which earlier runs have filled

    def __post_init__(self) -> None:
        self.conversations = {conversation_of(call.request.body) for call in self.log.contents.calls} - {""}
        self.budget.expect_history(
            max((sum(step.tokens) for step in self.log.run.steps if step.tokens), default=0)
        )


class Server(LiveCalls):
    def __init__(self, setup: Setup, start: int, advice: str | None, *, paced: bool = False) -> None:
        """A `paced` reply from the log takes as long as it did then, and no less than a live one does now."""
        super().__init__(setup.budget, setup.settings.edit)
        self._setup, self._start, self._advice = setup, start, advice
        self._least_pause = statistics.median(setup.live_seconds or [0.0]) if paced else None
        self.playback = Playback(setup.log, start, setup.mask, setup.settings.vary)
        self.has_been_called = False
        self.stopped: asyncio.Future[Discarded] = asyncio.get_running_loop().create_future()
        self._reader, self._history = RequestReader(parts_of), HeldHistory()
        self._differs_from_log = setup.log.is_rebuilt  # in what the provider holds of the served turns
        self._conversations: set[str] = set()
        self._waiting: dict[int, Parts] = {}  # live requests, by their number
        self._failures: dict[object, str] = {}  # by request
        self._answered: set[object] = set()  # a retry that succeeds makes up for a failure
        self._advised: Parts | None = None
        self._latest: tuple[RequestLine, ReplyLine] | None = None

    @property
    def pauses(self) -> float:
        """The seconds by which the pace lengthens the try."""
        return sum(self._pause(call) for call in self._setup.log.calls if call.step < self._start)

    @property
    def is_waiting(self) -> bool:
        return not self._answered.issuperset(self._waiting.values())

    @property
    def awaits_results(self) -> bool:
        """Whether the latest reply called a tool."""
        return bool(self._latest and message_in(*self._latest).calls)

    def provider_failure(self) -> str | None:
        errors = [error for request, error in self._failures.items() if request not in self._answered]
        return one_line(self._setup.mask(errors[-1]), 300) if errors else None

    def report_differences(self) -> None:
        for each in self.playback.ignored():
            if each.carried or (each.step, each.logged) not in self._setup.ignored:
                self._setup.ignored[each.step, each.logged] = each
        self._setup.warnings |= dict.fromkeys(bypasses.signs_in_calls(self))

    def answer(self, request: RequestLine) -> ReplyLine | None:
        self.has_been_called = True
        self._claim(conversation_of(request.body))
        if not self.stopped.done():
            parts = self._setup.log.comparable(request_parts(request.body, self._reader))
            call = self.playback.take(parts, request.body.get("model"))
            if call and call.step < self._start:
                return self._serve(request, parts, call)
            if (drift := self.playback.go_live(parts, call)) is None:
                self._waiting[request.call] = parts
                self._advise(request, parts, call)
                return None
            self._stop(drifted(drift))
        return refusal(request.call, "this try has been stopped")

    def outgoing(self, request: RequestLine, body: Json) -> Json | ReplyLine:
        differs = self._differs_from_log or bool(self.playback.carried)
        return super().outgoing(request, self._history.completed(body, differs_from_log=differs))

    def forwarded(self, request: RequestLine, reply: ReplyLine) -> None:
        super().forwarded(request, reply)
        parts = self._waiting.pop(request.call)
        if (error := reply.error) and not _OVERFLOW.search(error):
            self._failures[parts] = error
            return
        self._answered.add(parts)
        self._history.answered(request.body)
        self._setup.live_seconds.append(reply.time - request.time)
        self.playback.has_live_reply, self._latest = True, (request, reply)
        if parts == self._advised:
            self._advice = None

    def answer_side(self, side: SideRequest) -> ReplyLine | None:
        """The agent may fetch a served response by its id, as it does with one made in the background."""
        if side.method == "GET" and (response := self._history.responses.get(side.path.rpartition("/")[2])):
            return ReplyLine(0, time.time(), 200, response)
        return super().answer_side(side)

    def side_forwarded(self, side: SideRequest, reply: ReplyLine) -> None:
        super().side_forwarded(side, reply)
        if reply.status == 429 or reply.status >= 500:
            self._failures[side.identity] = f"HTTP {reply.status} from {side.path}"
        else:
            self._failures.pop(side.identity, None)

    def run_out(self, reason: str) -> None:
        super().run_out(reason)
        self._stop(Discarded("max_cost", 1, self._setup.mask(reason)))

    def _serve(self, request: RequestLine, parts: Parts, call: LoggedCall) -> ReplyLine:
        reply = call.reply_to(request)
        if (repair := self._setup.settings.repair) and call.step == self._start - 1:
            self.playback.leave_log()
            reply, self._differs_from_log = rebuilt(request, repair, call.step), True
        try:
            reply = self.playback.with_live_values(reply, call, parts)
        except Unsure as doubt:
            logged, sent = (one_line(self._setup.mask(each), 160) for each in doubt.args)
            detail = f": its call holds {logged}, which may or may not be the id that is now {sent}"
            self._stop(drifted(Drift(call.step, logged, sent), detail))
            return refusal(request.call, "this try has been stopped")
        self.budget.usage.record(Tokens(), 0.0, cached=True)
        self._history.served(request, reply)
        self._latest = (request, reply)
        return replace(reply, time=request.time + self._pause(call))

    def _pause(self, call: LoggedCall) -> float:
        return 0.0 if self._least_pause is None else max(call.seconds, self._least_pause)

    def _claim(self, conversation: str) -> None:
        if conversation and conversation not in self._conversations:
            if conversation in self._setup.conversations:
                self._stop(Discarded("history", 1, _OLD_CONVERSATION))
            self._conversations.add(conversation)
            self._setup.conversations.add(conversation)

    def _advise(self, request: RequestLine, parts: Parts, call: LoggedCall | None) -> None:
        """Advise the first live request and its retries, unless the log shows it to be another subagent's."""
        first_live = next((step for step in self._setup.log.turns if step >= self._start), None)
        if self._advised is None and (call is None or call.step == first_live):
            self._advised = parts
        if parts == self._advised:
            request.advice = self._advice

    def _stop(self, why: Discarded) -> None:
        if not self.stopped.done():
            self.stopped.set_result(why)


def drifted(drift: Drift, detail: str = "") -> Discarded:
    what = "drifted from the log at" if drift.sent is not None else "ended before"
    return Discarded("drift", 1, f"the agent {what} step {drift.step}{detail}", drift)
