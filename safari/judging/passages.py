"""Cutting text into sentences, and finding those that bear on a claim."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from safari.answers.evidence import Evidence
from safari.text.words import words

_ENDING = re.compile(r"""[.!?]+["'”’)\]]*(?=\s)|[。！？]|\n(?![ \t]*[a-z])""")
_ABBREVIATION = re.compile(
    r"(?:^|[\s(.])(?:[^\W\d]|mrs?|ms|dr|prof|st|jr|sr|vs|inc|ltd|gen|gov|sen|rep|lt|sgt|col|capt|approx)$",
    re.IGNORECASE,
)
_LIST_MARK = re.compile(r"\s*(?:(?:[-*•>]|#{1,6}|\d{1,2}[.)])\s+)?")
_LOOSE_SPACE = re.compile(r" (?=[.,;:!?%)](?: |$)|(?:'s|n't|'re|'ve|'ll|'d|'m)\b)|(?<=\() ")
_LONGEST_SENTENCE = 600  # characters
_STEM = 6  # letters, so that "arrived" matches "arrives"
_CANDIDATES = 200
_ALREADY_COVERED = 0.3  # what a term's weight is multiplied by once a chosen sentence has it
_FEWEST_NEW_TERMS = 3  # as in two words and their pair; fewer are often there by chance
PAIRS, TRIPLES = 2, 3  # lengths of phrases

Term = tuple[str, ...]  # the stems of one word, or of several in a row


def _ends_sentence(text: str, start: int, match: re.Match[str]) -> bool:
    if not match[0].startswith((".", "!", "?")):
        return True
    before = text[max(match.start() - 8, start) : match.start()]
    if before.endswith(" "):  # tokenised text such as "it rained . we left ."
        return True
    is_list_number = match.start() - start <= 8 and before.strip().isdigit()
    is_short_form = match[0] == "." and (is_list_number or bool(_ABBREVIATION.search(before)))
    return not is_short_form and not text[match.end() : match.end() + 2].strip().islower()


def _spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for match in _ENDING.finditer(text):
        if _ends_sentence(text, start, match):
            yield start, match.end()
            start = match.end()
    yield start, len(text)


def sentences(step: int, text: str) -> Iterator[Evidence]:
    """Every word is in one of them: a very long sentence comes in pieces."""
    for start, end in _spans(text):
        mark = _LIST_MARK.match(text, start, end)
        start = mark.end() if mark else start
        while start < end:
            stop = end
            if end - start > _LONGEST_SENTENCE:
                limit = start + _LONGEST_SENTENCE
                breaks = (
                    text.rfind(gap, start + _LONGEST_SENTENCE // 2, limit) for gap in ("\n", "; ", ", ", " ")
                )
                stop = next((position + 1 for position in breaks if position >= 0), limit)
            if words(piece := text[start:stop].strip()):
                first = text.index(piece, start)
                yield Evidence(step, piece, first, first + len(piece))
            start = stop


def tidy(text: str) -> str:
    """Ordinary spacing and quotation marks, as the models saw in training."""
    spaced = _LOOSE_SPACE.sub("", " ".join(text.split()))
    return spaced.replace("`` ", '"').replace(" ''", '"')


def _stems(text: str) -> list[str]:
    return [word[:_STEM] for word in words(text)]


def _phrases(stems: Sequence[str], length: int) -> list[Term]:
    return list(zip(*(stems[offset:] for offset in range(length)), strict=False))


def _terms(text: str, longest: int) -> set[Term]:
    stems = _stems(text)
    return {term for length in range(1, longest + 1) for term in _phrases(stems, length)}


class ClaimSource:
    """The sentences that some claims are checked against."""

    def __init__(self, parts: Sequence[Evidence], claims: Sequence[str]) -> None:
        self.sentences = parts
        # Only the claims' terms are kept, as a long log has millions of others.
        wanted = {term for claim in claims for term in _terms(claim, TRIPLES)}
        self._terms = [_terms(sentence.quote, TRIPLES) & wanted for sentence in parts]
        self._sentences_with = Counter(term for terms in self._terms for term in terms)

    def copied_share(self, claim: str, length: int) -> float:
        """The share of the claim's phrases of `length` words that the source has."""
        stems = _stems(claim)
        terms = _phrases(stems, min(length, len(stems)))
        return sum(term in self._sentences_with for term in terms) / len(terms)

    def retrieve(self, claim: str, size: Callable[[str], int], *, enough: int, most: int) -> list[Evidence]:
        """The best sentence first, then those that add the most, up to a size of `most`.

        Beyond `enough`, a sentence is taken only if it has a part of the claim that the others lack.
        """
        weights = {
            term: math.log(1 + len(self.sentences) / self._sentences_with[term])
            for term in _terms(claim, PAIRS)
            if term in self._sentences_with
        }

        def gain(index: int) -> float:
            return math.fsum(weights.get(term, 0.0) for term in self._terms[index])

        waiting = sorted(heapq.nlargest(_CANDIDATES, range(len(self.sentences)), key=gain))
        chosen: list[Evidence] = []
        uncovered, used = set(weights), 0
        while waiting:
            waiting.remove(best := max(waiting, key=gain))
            used += size(tidy(self.sentences[best].quote))
            is_needed = len(uncovered & self._terms[best]) >= _FEWEST_NEW_TERMS
            if chosen and used > (most if is_needed else min(enough, most)):
                break
            chosen.append(self.sentences[best])
            uncovered -= self._terms[best]
            for term in self._terms[best] & weights.keys():
                weights[term] *= _ALREADY_COVERED
        return chosen


def in_order(found: Sequence[Evidence]) -> str:
    return tidy(" ".join(one.quote for one in sorted(found, key=lambda one: (one.step, one.start))))
