"""The secrets of a whole run. One pass of RE2 leaves out nearly all texts before any rule is tried."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, chain

from safari.masking.finding import ANY_TRIGGER, secrets_in
from safari.masking.triggers import compiled

_TEXTS_JOINED = 512
_GROUPS_WORTH_THREADS = 8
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


def _scan(texts: Sequence[str]) -> set[str]:
    """RE2 lets other threads run, so a long run is searched on two cores."""
    groups = [texts[first : first + _TEXTS_JOINED] for first in range(0, len(texts), _TEXTS_JOINED)]
    if len(groups) < _GROUPS_WORTH_THREADS:
        return _values_in(map(_suspects_in, groups))
    with ThreadPoolExecutor(2) as pool:
        suspects = list(pool.map(_suspects_in, groups))
    return _values_in(suspects)  # only now, or it would keep the threads waiting for the interpreter's lock


def _values_in(groups: Iterable[list[str]]) -> set[str]:
    return {value for text in chain.from_iterable(groups) for value in secrets_in(text)}


def _suspects_in(texts: Sequence[str]) -> list[str]:
    """The texts that may hold a secret. They are searched as one, since each call of RE2 costs time."""
    encoded = [text.encode("utf-8", "replace") for text in texts]
    joined, ends = b"\n".join(encoded), list(accumulate([len(one) + 1 for one in encoded]))
    found, position = [], 0
    while hit := compiled(ANY_TRIGGER).search(joined, position):
        index = bisect_right(ends, hit.start() + 1)  # a trigger may begin with the separator
        found.append(texts[index])
        position = ends[index] - 1
    return found
