"""What the agent was told, searched for the rule behind a proposed check."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from safari.text.words import STOP_WORDS, words
from safari.trajectory import Run

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n")
_NUMBER = re.compile(r"(?<![\w.:-])\d{1,12}(?:,\d{3})*(?:\.\d+)?(?![\d:]|-\d)")
_LIST_MARK = re.compile(r"^\s*(?:[-*#]+|\d+[.)])(?:\s+|$)")
_SPELT = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9, "ten": 10}
_FORBIDS = re.compile(r"\b(?:cannot|never|not|no)\b|n['’]t\b", re.IGNORECASE)
_RESTRICTS = re.compile(r"\b(?:only|must|unless|requires?)\b", re.IGNORECASE)
_WITH_UNIT = re.compile(r"(?<![\w.])(\d{1,12}(?:\.\d+)?)[ -]([^\W\d_]{3,})")
_FLOOR = re.compile(r"\b(?:at least|minimum|or more|or older)\b", re.IGNORECASE)
_CAP = re.compile(r"\b(?:within|at most|up to|max\w*|limit\w*|only|cannot|never|not|no)\b", re.IGNORECASE)
_NEAR = 3  # words between a number and what it counts
_MOST_READ, _MOST_LIMITS = 100_000, 30


class Closeness(IntEnum):
    """How surely a number in the instructions is a limit on some field, the surest first."""

    ABOUT_THE_TOOL = 0  # it stands near a word of the field's name, in a sentence that names the tool
    NEAR_THE_NAME = 1
    LOOSE = 2  # its sentence names the field or the tool


class Limit(NamedTuple):
    closeness: Closeness
    number: float
    rule: str


class Policy:
    def __init__(self, text: str) -> None:
        bare = (_LIST_MARK.sub("", sentence) for sentence in _SENTENCE_END.split(text))
        self._sentences = {sentence.strip(): stems(sentence) for sentence in bare if sentence.strip()}
        self.limits = lru_cache(maxsize=1024)(self._limits)
        self._about = lru_cache(maxsize=4096)(self._sentence_about)

    @staticmethod
    def of(run: Run) -> "Policy":
        told = [run.instructions, *(step.text for step in run.steps if step.role == "system")]
        told += [tool.description for tool in run.tools]
        return _policy_in("\n".join(told)[:_MOST_READ])

    def _limits(self, tool: str, field: str, source: str) -> list[Limit]:
        """The numbers that may limit a field of a call, or of a result of `source`. The surest come first."""
        name, action = stems(field), stems(tool)
        limits = []
        for sentence, own in self._sentences.items():
            for number, near in _numbers(sentence) if own & (name | action) else ():
                if not near & name:
                    limits.append(Limit(Closeness.LOOSE, number, sentence))
                elif own & (action - stems(source)):
                    limits.append(Limit(Closeness.ABOUT_THE_TOOL, number, sentence))
                else:
                    limits.append(Limit(Closeness.NEAR_THE_NAME, number, sentence))
        limits.sort(key=lambda each: (each.closeness, -len(self._sentences[each.rule] & action)))
        return limits[:_MOST_LIMITS]

    def forbids(self, tool: str, subject: str) -> str:
        """A sentence such as "Basic economy flights cannot be changed", or "" if there is none."""
        return self._about(tool, subject, _FORBIDS)

    def requires(self, tool: str, subject: str) -> str:
        """A sentence such as "Refund only delivered orders", or "" if there is none."""
        return self._about(tool, subject, _RESTRICTS)

    def _sentence_about(self, tool: str, subject: str, wording: re.Pattern[str]) -> str:
        action, wanted = stems(tool), stems(subject)
        fitting = [
            sentence
            for sentence, own in self._sentences.items()
            if wanted and wanted <= own and own & action and wording.search(sentence)
        ]
        return max(fitting, key=lambda each: (len(self._sentences[each] & action), -len(each)), default="")


_policy_in = lru_cache(maxsize=8)(Policy)  # the runs of a batch mostly share their instructions


def sets_a_cap(rule: str) -> bool:
    """Such as "at most five", and unlike "at least 18 years" or "a bag costs 50 dollars"."""
    return bool(_CAP.search(rule)) and not _FLOOR.search(rule)


def caps_the_unit(rule: str, number: float, field: str) -> bool:
    """As "within 30 days" does for `days_since_delivery`."""
    units = (unit for written, unit in _WITH_UNIT.findall(rule) if float(written) == number)
    return any(stems(unit) & stems(field) for unit in units) and not _FLOOR.search(rule)


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    """Crude, but enough to match days_since_delivery with "30 days" and "delivered"."""
    parts = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return frozenset(word.removesuffix("s")[:5] for word in parts if word not in STOP_WORDS)


def _numbers(sentence: str) -> Iterator[tuple[float, frozenset[str]]]:
    """Each with the words around it."""
    tokens = sentence.split()
    for at, token in enumerate(tokens):
        written = [float(number.replace(",", "")) for number in _NUMBER.findall(token)]
        spelt = [_SPELT[word] for word in words(token) if word in _SPELT]
        around = tokens[max(at - _NEAR, 0) : at + _NEAR + 1]
        for number in written or spelt:
            yield number, stems(" ".join(around))
