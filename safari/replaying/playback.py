"""One try's place in the log: which requests get a logged reply, which go live, and where it drifts."""

from collections.abc import Iterator

from safari.masking import Mask
from safari.replaying.logged import LoggedCall, LoggedRun
from safari.replaying.matching import Part, Parts, loosely, shared_start, steady, varying_values
from safari.replaying.result import Drift, IgnoredDifference

_SHOWN_BEFORE, _SHOWN = 40, 160  # characters around a difference
_A_SECRET = "(masked)"


class Playback:
    """Calls are found by content, so parallel subagents may make theirs in any order."""

    def __init__(self, log: LoggedRun, start: int, mask: Mask) -> None:
        self._log, self._start, self._mask = log, start, mask
        self._unmade = list(log.calls)
        self._unknown: list[Parts] = []  # live requests that are not in the log
        self._has_gone_live = False
        self.has_live_reply = False  # from then on, new requests are to be expected
        self._live: set[Parts] = set()
        self._unlike: dict[tuple[Part, Part], LoggedCall] = {}  # a logged part, and what stood for it

    def take(self, request: Parts, model: object) -> LoggedCall | None:
        """The logged call that this request repeats. Of several, an exact copy comes first."""
        loose = loosely(request)
        same = [
            call for call in self._unmade if len(call.request) == len(loose) and call.loose_request == loose
        ]
        call = min(same, key=lambda call: (call.request != request, call.model != model), default=None)
        if call and self._log.is_rebuilt:  # earlier messages that were never asked for were in the prompt
            self._unmade = [later for later in self._unmade if later.step > call.step]
        elif call:
            self._unmade.remove(call)
        if call and (call.step < self._start or not self.has_live_reply):
            for logged, sent in zip(call.request, request, strict=True):
                if logged != sent:
                    self._unlike.setdefault((logged, sent), call)
        return call

    def ignored(self) -> Iterator[IgnoredDifference]:
        """What differed from the log before the start, and was not taken for drift."""
        for (logged, sent), call in self._unlike.items():
            step = self._step_of(logged, call)
            if step >= self._start:
                continue
            masked_log, masked_sent = self._mask(logged.text), self._mask(sent.text)
            for old, new in varying_values(logged.text, sent.text):
                if old in masked_log and new in masked_sent:
                    yield IgnoredDifference(step, old, new)
                else:  # only the text around a value shows that it is a secret
                    yield IgnoredDifference(step, _A_SECRET, _A_SECRET)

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
        text = self._mask(self._log.run.steps[missed[0].step].text)
        return Drift(missed[0].step, _excerpt(text, 0), None)

    def _nearest(self, requests: list[Parts], calls: list[LoggedCall]) -> Drift:
        """The first difference of the request and the call that agree the longest."""

        def agreement(pair: tuple[Parts, LoggedCall]) -> tuple[int, int]:
            sent, logged = loosely(pair[0]), pair[1].loose_request
            at = shared_start(sent, logged)
            return at, shared_start(_text_at(sent, at), _text_at(logged, at))

        request, call = max(((request, call) for request in requests for call in calls), key=agreement)
        at, _ = agreement((request, call))
        logged, sent = (steady(self._mask(_text_at(parts, at))) for parts in (call.request, request))
        offset = shared_start(logged, sent)
        step = self._step_of(call.request[at], call) if at < len(call.request) else call.step - 1
        return Drift(max(step, 0), _excerpt(logged, offset), _excerpt(sent, offset))

    def _step_of(self, part: Part, call: LoggedCall) -> int:
        """The latest step before the call's reply that says just this, or else that holds it."""
        steps = self._log.run.steps[: call.step][::-1]
        same = (step.index for step in steps if step.text == part.text)
        holding = (step.index for step in steps if part.text in step.text)
        return next(same, next(holding, call.step - 1))


def _text_at(parts: Parts, index: int) -> str:
    return parts[index].text if index < len(parts) else "(no further message)"


def _excerpt(text: str, offset: int) -> str:
    start = max(0, offset - _SHOWN_BEFORE)
    end = start + _SHOWN
    return ("…" if start else "") + " ".join(text[start:end].split()) + ("…" if end < len(text) else "")
