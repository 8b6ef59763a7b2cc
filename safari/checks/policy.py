"""What the agent was told, searched for the rule behind a proposed check."""

import re
from collections.abc import Iterator
from functools import lru_cache

from safari.text.words import STOP_WORDS, words
from safari.trajectory import Run

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n")
_NUMBER = re.compile(r"(?<![\w.:-])\d{1,12}(?:,\d{3})*(?:\.\d+)?(?![\d:]|-\d)")
_LIST_MARK = re.compile(r"^\s*(?:[-*#]+|\d+[.)])(?:\s+|$)")
_SPELT = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9, "ten": 10}
_FORBIDS = re.compile(r"\b(?:cannot|never|not|no)\b|n['’]t\b", re.IGNORECASE)
_RESTRICTS = re.compile(r"\b(?:only|must|unless|requires?)\b", re.IGNORECASE)
_NEAR = 3  # words between a number and what it counts
_MOST_READ = 100_000


class Policy:
    def __init__(self, run: Run) -> None:
        told = [run.instructions, *(step.text for step in run.steps if step.role == "system")]
        told += [tool.description for tool in run.tools]
        sentences = _SENTENCE_END.split("\n".join(told)[:_MOST_READ])
        bare = (_LIST_MARK.sub("", sentence) for sentence in sentences)
        self._sentences = {sentence.strip(): stems(sentence) for sentence in bare if sentence.strip()}

    def limits(self, name: str, *, anywhere: bool = False) -> list[tuple[float, str]]:
        """The numbers that stand near a word of `name`, or `anywhere` in its sentence, each with that."""
        wanted = stems(name)
        return [
            (number, sentence)
            for sentence, own in self._sentences.items()
            if own & wanted
            for number, near in _numbers(sentence)
            if anywhere or near & wanted
        ]

    def forbids(self, tool: str, subject: str) -> str:
        """A sentence such as "Basic economy flights cannot be changed", or "" if there is none."""
        return self._about(tool, subject, _FORBIDS)

    def requires(self, tool: str, subject: str) -> str:
        """A sentence such as "Refund only delivered orders", or "" if there is none."""
        return self._about(tool, subject, _RESTRICTS)

    def _about(self, tool: str, subject: str, wording: re.Pattern[str]) -> str:
        action, wanted = stems(tool), stems(subject)
        fitting = [
            sentence
            for sentence, own in self._sentences.items()
            if wanted and wanted <= own and own & action and wording.search(sentence)
        ]
        return max(fitting, key=lambda each: (len(self._sentences[each] & action), -len(each)), default="")


@lru_cache(maxsize=1024)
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
