"""What the agent was told, searched for the rule behind a proposed check."""

import re
from functools import lru_cache

from safari.text.words import STOP_WORDS, words
from safari.trajectory import Run

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n")
_NUMBER = re.compile(r"(?<![\w.:-])\d{1,12}(?:,\d{3})*(?:\.\d+)?(?![\d:-])")
_LIST_MARK = re.compile(r"\s*(?:[-*#]+|\d+[.)])(?:\s+|$)")
_SPELT = {
    word: number
    for number, word in enumerate("one two three four five six seven eight nine ten".split(), 1)  # noqa: SIM905
}
_MOST_READ = 100_000


class Policy:
    def __init__(self, run: Run) -> None:
        told = [run.instructions, *(step.text for step in run.steps if step.role == "system")]
        told += [tool.description for tool in run.tools]
        sentences = _SENTENCE_END.split("\n".join(told)[:_MOST_READ])
        bare = (each[mark.end() :] if (mark := _LIST_MARK.match(each)) else each for each in sentences)
        self._sentences = {sentence.strip(): stems(sentence) for sentence in bare if sentence.strip()}

    def limits(self, name: str) -> list[tuple[float, str]]:
        """The numbers in sentences that share a word with `name`, each with its sentence."""
        return [
            (number, sentence)
            for sentence, own in self._sentences.items()
            if own & stems(name)
            for number in _numbers(sentence)
        ]

    def rule_on(self, tool: str, *subjects: str) -> str:
        """A sentence with a word of the tool's name and one of each subject, or "" if there is none."""
        wanted = [stems(tool), *(stems(each) - stems(tool) or stems(each) for each in subjects)]
        fitting = (each for each, own in self._sentences.items() if all(own & part for part in wanted))
        return max(fitting, key=lambda each: (len(self._sentences[each] & wanted[0]), -len(each)), default="")


@lru_cache(maxsize=1024)
def stems(text: str) -> frozenset[str]:
    """Crude, but enough to match days_since_delivery with "30 days" and "delivered"."""
    parts = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return frozenset(word.removesuffix("s")[:5] for word in parts if word not in STOP_WORDS)


def _numbers(sentence: str) -> list[float]:
    written = [float(number.replace(",", "")) for number in _NUMBER.findall(sentence)]
    return written + [_SPELT[word] for word in words(sentence) if word in _SPELT]
