"""Which turns of a long run are about its task, going by their words."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest, nsmallest
from itertools import pairwise

from safari.text.words import byte_words

_MOST_KEPT = 150
_OPENING = 800  # characters of each turn that are read
_PAUSE = 12  # turns without a word, after which its next use begins another episode
_REACH = 3  # a turn this near to ones on the topic, on both sides, is on it too


def words(text: str) -> set[bytes]:
    return set(byte_words(text))


_COMMON_WORDS = words(
    "that this with from have what which when where were will would should could your please there their "
    "they them then than into about also only each some many much more most does been being other these "
    "those such like need want help just make give using used answer task question following"
)


def content_words(text: str) -> set[bytes]:
    return {word for word in words(text) if len(word) > 3} - _COMMON_WORDS


def _worth(shared: list[frozenset[bytes]], task_words: set[bytes]) -> dict[bytes, float]:
    """A word that belongs to one episode says far more than one that keeps coming back."""
    uses: dict[bytes, list[int]] = defaultdict(list)
    for place, found in enumerate(shared):
        for word in found:
            uses[word].append(place)
    worth = {}
    for word, places in uses.items():
        count = len(places)
        episodes = 1 + len([after for before, after in pairwise(places) if after - before > _PAUSE])
        if word in task_words:
            weight = 1.0 if count < 0.4 * len(shared) else 0.3
        else:
            weight = 0.3 if 1 < count < min(25, len(shared) / 10) else 0.0
        worth[word] = weight / episodes**2
    return worth


def on_topic(texts: Sequence[str], task_words: set[bytes]) -> dict[int, float]:
    """The places of the texts that share rare words with the task or with the last three texts.

    With each comes how much it and its neighbours share, from 0 to 1 where the run is most on the topic.
    """
    topic = frozenset(task_words).union(*(content_words(text[:_OPENING]) for text in texts[-3:]))
    alike: dict[frozenset[bytes], frozenset[bytes]] = {}  # one copy of each set, as there may be millions
    shared = [
        alike.setdefault(found := topic.intersection(byte_words(text[:_OPENING])), found) for text in texts
    ]
    worth = _worth(shared, task_words)
    own = array("d", (math.fsum(map(worth.__getitem__, found)) for found in shared))
    enough = 0.15 * nlargest(3, own)[-1]
    strong = array("l", (place for place, score in enumerate(own) if score >= enough))
    kept = strong[:]
    for before, after in pairwise(strong):
        kept.extend(range(max(before + 1, after - _REACH), min(after, before + _REACH + 1)))
    if len(texts) <= _MOST_KEPT and len(kept) > 0.6 * len(texts):
        return dict.fromkeys(range(len(texts)), 1.0)
    best = nsmallest(_MOST_KEPT, kept, key=lambda place: (-own[place], place))
    around = {
        place: sum(own[max(0, place - _REACH) : place + _REACH + 1])
        for place in sorted({*best, len(texts) - 1})
    }
    most = max(around.values())
    return {place: score / most if most else 1.0 for place, score in around.items()}
