"""One try's place in the log: which requests get a logged reply, which go live, and where it drifts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from safari.masking import Mask
from safari.readers.formats.recording_lines import ReplyLine
from safari.replaying import events
from safari.replaying.carrying import Carried, Pair
from safari.replaying.freshness import Surroundings
from safari.replaying.logged import LoggedCall, LoggedRun
from safari.replaying.matching import Part, Parts
from safari.replaying.result import Drift, IgnoredDifference
from safari.replaying.values import differences

_SHOWN_BEFORE, _SHOWN = 40, 160  # characters around a difference
_A_SECRET = "(masked)"


@dataclass
class _Comparison:
    """A request beside a logged one."""

    call: LoggedCall
    request: Parts
    fresh: list[tuple[int, Pair]] = field(default_factory=list)  # new pairs, each with its part's place
    parting: tuple[int, int, int] | None = None  # the first real difference: its part, and its two offsets


class Playback:
    """Calls are found by content, so parallel subagents may make theirs in any order."""

    def __init__(self, log: LoggedRun, start: int, mask: Mask, varying: tuple[str, ...] = ()) -> None:
        self._log, self._start, self._mask, self._varying = log, start, mask, varying
        self._unmade = list(log.calls)
        self._unknown: list[Parts] = []  # live requests that are not in the log
        self._has_gone_live = False
        self.has_live_reply = False  # from then on, new requests are to be expected
        self._live: set[Parts] = set()
        self.carried = Carried()
        self._agreed: set[tuple[Part, Part]] = set()  # a logged part, and what stood for it
        self._taken: list[_Comparison] = []  # those that had fresh values

    def take(self, request: Parts, model: object) -> LoggedCall | None:
        """The logged call that this request repeats. Of several, the one with the fewest fresh values."""
        compared = (
            self._compare(call, request) for call in self._unmade if len(call.request) == len(request)
        )
        same = [each for each in compared if each.parting is None]
        if not same:
            return None
        best = min(same, key=lambda each: (len(each.fresh), each.call.model != model))
        call = best.call
        if self._log.is_rebuilt:  # earlier messages that were never asked for were in the prompt
            self._unmade = [later for later in self._unmade if later.step > call.step]
        else:
            self._unmade.remove(call)
        if call.step < self._start or not self.has_live_reply:
            self._agreed.update(
                pair for pair in zip(call.request, request, strict=True) if pair[0] != pair[1]
            )
            self._taken += [best] if best.fresh else []
            for _, pair in best.fresh:
                self.carried.learn(pair)
        return call

    def with_live_values(self, reply: ReplyLine, call: LoggedCall, request: Parts) -> ReplyLine:
        """The logged reply as the model would have written it in this try. May raise `Unsure`."""
        if not self.carried:
            return reply
        history = _texts(call.request, request)
        for part in call.said:
            if part.tool:
                self.carried.check_call(part.text, history)
        return events.changed(reply, lambda data: self.carried.put_into(data, history))

    def ignored(self) -> Iterator[IgnoredDifference]:
        """What differed from the log before the start, and was not taken for drift."""
        for taken in self._taken:
            for at, pair in taken.fresh:
                logged, sent = taken.call.request[at], taken.request[at]
                if (step := self._step_of(logged, taken.call)) >= self._start:
                    continue
                was_carried = (pair.logged, pair.sent) in self.carried.used
                if pair.logged in self._mask(logged.text) and pair.sent in self._mask(sent.text):
                    yield IgnoredDifference(step, pair.logged, pair.sent, was_carried)
                else:  # only the text around a value shows that it is a secret
                    yield IgnoredDifference(step, _A_SECRET, _A_SECRET, was_carried)

    def go_live(self, request: Parts, call: LoggedCall | None) -> Drift | None:
        """Note a request that gets no logged reply. It drifts if it changes a step before the start."""
        if call is None and request not in self._live:  # which would be a retry
            self._unknown.append(request)
            if not self.has_live_reply and self._unmade:
                drift = self._nearest([request], self._unmade)
                if drift.step < self._start:
                    return drift
        self._live.add(request)
        self._has_gone_live = True
        return None

    def leave_log(self) -> None:
        """Note a reply that is not the log's own, after which the agent is free to differ."""
        self._has_gone_live = self.has_live_reply = True

    def at_end(self) -> Drift | None:
        """The drift of an agent that has ended without making a call that it should have made."""
        last = self._start - 1 if self._has_gone_live else self._start
        missed = [call for call in self._unmade if call.step <= last]
        if not missed:
            return None
        if self._unknown:
            return self._nearest(self._unknown, missed[:1])
        return Drift(missed[0].step, self._excerpt(self._log.run.steps[missed[0].step].text, 0), None)

    def _compare(self, call: LoggedCall, request: Parts) -> _Comparison:
        found = _Comparison(call, request)
        for at, (logged, sent) in enumerate(zip(call.request, request, strict=False)):
            if logged == sent or (logged, sent) in self._agreed:
                continue
            if offsets := (0, 0) if logged.role != sent.role else self._first_change(found, at):
                found.parting = (at, *offsets)
                return found
        if len(call.request) != len(request):
            found.parting = (min(len(call.request), len(request)), 0, 0)
        return found

    def _first_change(self, found: _Comparison, at: int) -> tuple[int, int] | None:
        """Add the part's fresh values to `found`, and give the offsets of any other difference."""
        call, logged = found.call, found.call.request[at]
        replies = (part for part in reversed(call.request[:at]) if part.role == "assistant")
        tool = next((part.tool or "" for part in replies), None)
        seconds = (call.asked_at or 0) - (self._log.calls[0].asked_at or 0)
        around = Surroundings(logged.text, tool, call.asked_at, seconds, lambda: self._log.replies_from(call))
        seen = {(pair.logged, pair.sent) for _, pair in found.fresh}
        earlier = _texts(call.request[:at], found.request)
        for difference in differences(logged.text, found.request[at].text, self._varying):
            texts = (difference.logged.text, difference.sent.text)
            if texts in seen or self.carried.explains(difference, logged.text):
                continue
            if (pair := self.carried.new_pair(difference, around, earlier)) is None:
                return difference.logged.start, difference.sent.start
            found.fresh.append((at, pair))
            seen.add(texts)
        return None

    def _nearest(self, requests: list[Parts], calls: list[LoggedCall]) -> Drift:
        """The first difference of the request and the call that agree the longest."""
        compared = [self._compare(call, request) for request in requests for call in calls]
        best = max(compared, key=lambda each: each.parting or (len(each.request), 0, 0))
        call, (at, in_log, in_request) = best.call, best.parting or (len(best.request), 0, 0)
        step = self._step_of(call.request[at], call) if at < len(call.request) else call.step - 1
        logged, sent = _text_at(call.request, at), _text_at(best.request, at)
        return Drift(max(step, 0), self._excerpt(logged, in_log), self._excerpt(sent, in_request))

    def _step_of(self, part: Part, call: LoggedCall) -> int:
        """The latest step before the call's reply that says just this, or else that holds it."""
        steps = self._log.run.steps[: call.step][::-1]
        same = (step.index for step in steps if step.text == part.text)
        holding = (step.index for step in steps if part.text in step.text)
        return next(same, next(holding, call.step - 1))

    def _excerpt(self, text: str, offset: int) -> str:
        start = max(0, len(self._mask(text[:offset])) - _SHOWN_BEFORE)
        masked, end = self._mask(text), start + _SHOWN
        return (
            ("…" if start else "") + " ".join(masked[start:end].split()) + ("…" if end < len(masked) else "")
        )


def _texts(logged: Parts, sent: Parts) -> list[tuple[str, str]]:
    return [(old.text, new.text) for old, new in zip(logged, sent, strict=False)]


def _text_at(parts: Parts, index: int) -> str:
    return parts[index].text if index < len(parts) else "(no further message)"
