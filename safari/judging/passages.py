"""Cutting text into sentences, and finding those that bear on a claim."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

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

Term = tuple[str, ...]  # the stem of one word, or those of two in a row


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


def _terms(text: str) -> set[Term]:
    stems = _stems(text)
    return {*zip(stems), *pairwise(stems)}


class ClaimSource:
    """The sentences that some claims are checked against."""

    def __init__(self, parts: Sequence[Evidence], claims: Sequence[str]) -> None:
        self.sentences = parts
        # Only the claims' terms are kept, as a long log has millions of others.
        wanted = {term for claim in claims for term in _terms(claim)}
        self._terms = [_terms(sentence.quote) & wanted for sentence in parts]
        self._sentences_with = Counter(term for terms in self._terms for term in terms)

    def copied_share(self, claim: str) -> float:
        """The share of the claim's word pairs that the source has. A lone word counts as a pair."""
        stems = _stems(claim)
        terms: list[Term] = list(pairwise(stems)) or [tuple(stems)]
        return sum(term in self._sentences_with for term in terms) / len(terms)

    def closest(self, claim: str) -> Evidence:
        return self.sentences[next(self._ranked(claim))]

    def passage(self, claim: str, size: Callable[[str], int], *, usual: int, most: int) -> list[Evidence]:
        """The closest sentence, its neighbours, and further ones until the next would make it too long.

        The neighbours may say who is meant, or take the sentence back. They and the sentences that add a
        part of the claim may bring the size up to `most`, and mere context only up to `usual`.
        """
        ranked = self._ranked(claim)
        closest = next(ranked)
        neighbours = [index for index in (closest - 1, closest + 1) if self._in_one_step(closest, index)]
        chosen = [closest]
        uncovered = _terms(claim) - self._terms[closest]
        passage_size = size(tidy(self.sentences[closest].quote))
        for index in chain(neighbours, (index for index in ranked if index not in neighbours)):
            is_needed = index in neighbours or len(uncovered & self._terms[index]) >= _FEWEST_NEW_TERMS
            passage_size += size(tidy(self.sentences[index].quote))
            if passage_size > (most if is_needed else min(usual, most)):
                break
            chosen.append(index)
            uncovered -= self._terms[index]
        return [self.sentences[index] for index in chosen]

    def _in_one_step(self, index: int, other: int) -> bool:
        return 0 <= other < len(self.sentences) and self.sentences[other].step == self.sentences[index].step

    def _ranked(self, claim: str) -> Iterator[int]:
        """The index of the closest sentence, and then each time of the one that adds the most."""
        weights = {
            term: math.log(1 + len(self.sentences) / self._sentences_with[term])
            for term in _terms(claim)
            if term in self._sentences_with
        }

        def gain(index: int) -> float:
            return math.fsum(weights.get(term, 0.0) for term in self._terms[index])

        waiting = sorted(heapq.nlargest(_CANDIDATES, range(len(self.sentences)), key=gain))
        while waiting:
            waiting.remove(best := max(waiting, key=gain))
            yield best
            for term in self._terms[best] & weights.keys():
                weights[term] *= _ALREADY_COVERED


def in_order(found: Sequence[Evidence]) -> str:
    return tidy(" ".join(one.quote for one in sorted(found, key=lambda one: (one.step, one.start))))
