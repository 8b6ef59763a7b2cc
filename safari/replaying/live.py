"""The calls of one run that go to the upstream: each is changed as asked, and paid for."""

from collections import Counter
from collections.abc import Callable

from safari.readers.formats.recording_lines import Api, ReplyLine, RequestLine
from safari.readers.values import Json
from safari.replaying.budget import Budget, Hold, OverBudget
from safari.replaying.observer import Observer, SideRequest
from safari.replaying.protocols import refusal, with_advice

# A change to each request on its way to the model. It returns a new body, and leaves the given one as it is.
Edit = Callable[[Api, Json], Json]


class LiveCalls(Observer):
    def __init__(self, budget: Budget, edit: Edit | None = None) -> None:
        self.budget, self._edit = budget, edit
        self.over_budget: str | None = None  # why a call was refused, or its reply cut short
        self.unlogged: Counter[str] = Counter()  # calls to a model in APIs that are only forwarded, by path
        self.tried_websocket = False
        self._holds: dict[object, Hold] = {}

    def outgoing(self, request: RequestLine, body: Json) -> Json | ReplyLine:
        body = self._edit(request.api, body) if self._edit else body
        body = with_advice(request.api, body, request.advice) if request.advice else body
        hold = self._hold(request.call, request.api, body)
        return hold.body if hold else refusal(request.call, self.over_budget or "")

    def forwarded(self, request: RequestLine, reply: ReplyLine) -> None:
        hold = self._holds.pop(request.call)
        tokens = self.budget.settle(hold, reply)
        if hold.cap and tokens.output >= hold.cap:
            self.run_out("a reply was cut short to keep within --max-cost")

    def answer_side(self, side: SideRequest) -> ReplyLine | None:
        if side.is_paid and not self._hold(side, None, side.body):
            return refusal(0, self.over_budget or "")
        return None

    def side_forwarded(self, side: SideRequest, reply: ReplyLine) -> None:
        if hold := self._holds.pop(side, None):
            self.budget.settle(hold, reply)
            if reply.status < 300 and "embed" not in side.path.lower():
                self.unlogged[side.path] += 1

    def websocket_refused(self) -> None:
        self.tried_websocket = True

    def run_out(self, reason: str) -> None:
        self.over_budget = self.over_budget or reason
        self.budget.shortfall = self.budget.shortfall or reason

    def close(self) -> None:
        while self._holds:
            self.budget.settle(self._holds.popitem()[1], None)

    def _hold(self, key: object, api: Api | None, body: Json) -> Hold | None:
        try:
            self._holds[key] = self.budget.hold(api, body)
        except OverBudget as reason:
            self.run_out(str(reason))
        return self._holds.get(key)
