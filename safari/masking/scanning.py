"""The secrets of a whole run. One pass of RE2 leaves out nearly all texts before any rule is tried."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate

from safari.masking.finding import ANY_TRIGGER, secrets_in
from safari.masking.structure import printed
from safari.masking.triggers import compiled
from safari.trajectory import Step

_TEXTS_JOINED = 512
_MOST_OF_CALLS = 2000  # characters of a step's calls, which may write whole files
_earlier_scans: ContextVar[list[tuple[Sequence[str], set[str]]]] = ContextVar("earlier_scans")


@contextmanager
def scans_shared() -> Iterator[None]:
    """Within this, the masks of one run's result, warnings and report scan it only once between them."""
    token = _earlier_scans.set([])
    try:
        yield
    finally:
        _earlier_scans.reset(token)


def secret_values(texts: Sequence[str]) -> set[str]:
    earlier = _earlier_scans.get([])
    for scanned, values in earlier:
        if scanned == texts:  # quick, as they are the same objects
            return values
    earlier.append((texts, values := _scan(texts)))
    return values


def printed_values(steps: Sequence[Step], first: int) -> set[str]:
    """The secrets in the results from step `first` on that only their tool calls name."""
    if first:  # a new result may answer an earlier call
        answered = [result.call_step for step in steps[first:] for result in step.results]
        first = min((index for index in answered if index is not None), default=first)
    callers = [step for step in steps[first:] if step.tool_calls]
    calls = [step.text[step.calls_start :][:_MOST_OF_CALLS] for step in callers]
    named = (callers[index] for index in _matching(printed.CALL_TRIGGER, calls))
    return {value for caller in named for value in printed.values_returned_to(caller, steps)}


def _scan(texts: Sequence[str]) -> set[str]:
    suspects = {texts[index] for index in _matching(ANY_TRIGGER, texts)}
    return {value for text in suspects for value in secrets_in(text)}


def _matching(trigger: str, texts: Sequence[str]) -> Iterator[int]:
    """The positions of the texts that may match. Many are searched as one, as each call of RE2 costs time."""
    for first in range(0, len(texts), _TEXTS_JOINED):
        encoded = [text.encode("utf-8", "replace") for text in texts[first : first + _TEXTS_JOINED]]
        joined, position = b"\n".join(encoded), 0
        ends: list[int] = []  # worked out at the first hit, as most groups have none
        while hit := compiled(trigger).search(joined, position):
            ends = ends or list(accumulate([len(one) + 1 for one in encoded]))
            index = bisect_right(ends, hit.start() + 1)  # a trigger may begin with the separator
            yield first + index
            position = ends[index] - 1
