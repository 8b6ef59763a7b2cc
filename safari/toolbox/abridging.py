"""Shortening a step for a model: first the noise goes, and then the lines that say least.

Each gap gives the offset at which `read_segment` shows it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from safari.text.excerpts import Span
from safari.text.words import STOP_WORDS, words
from safari.toolbox.view import RunView, without_colours

_METADATA = re.compile(  # what a browser tool dumps of a page's head: an indented JSON object
    r'^[{\[]\n(?=(?: .*\n){0,3}? +"(?:meta_tags|jsonld|microdata|@context)")(?: .*\n)+[}\]]$', re.MULTILINE
)
_OPAQUE = re.compile(
    r"(?<=[?&])[\w.-]+=[^\s)\"'<>]{120,}|(?<![\w+/])(?=[A-Za-z+/]{0,40}\d)[A-Za-z\d+/]{160,}"
)
TROUBLE = re.compile(
    r"\berror|(?-i:Error)|exception|\bfail|denied|not found|no such|\bassert|cannot|invalid", re.IGNORECASE
)
_VERDICT = re.compile(
    r"\bFAIL(?:ED)?\b|^E  |\wError\b|: (?:command )?not found"
)  # as a test runner gives one
_SHORTEST_REPEAT = 300  # characters
_LONGEST_LINE = 300
_LONGEST_SIFTED = 200_000
_GAP = 50  # about the characters that a gap's note takes


class Gap(NamedTuple):
    start: int
    end: int
    what: str

    def __str__(self) -> str:
        return f"[… {self.end - self.start:,} characters {self.what}: offset={self.start} …]"


def noise(text: str, seen: dict[str, int] | None = None) -> list[Gap]:
    """Page metadata, encoded data and repeated lines, in order. `seen` has the lines of other steps."""
    text = text[:_LONGEST_SIFTED]
    found = [Gap(*match.span(), "of page metadata") for match in _METADATA.finditer(text)]
    found += [Gap(*match.span(), "of encoded data") for match in _OPAQUE.finditer(text)]
    gaps: list[Gap] = []
    for gap in sorted([*found, *_repeats(text, seen or {})]):
        # Never from 0, since that offset is the one that asks for a step without its noise.
        if gap.end - (start := max(gap.start, gaps[-1].end if gaps else 1)) > 2 * _GAP:
            gaps.append(gap._replace(start=start))
    return gaps


def without_metadata(text: str) -> str:
    return _METADATA.sub("", text)


def without_encoded_data(text: str) -> str:
    return _OPAQUE.sub("…", text)


def _repeats(text: str, seen: dict[str, int]) -> Iterator[Gap]:
    """Stretches of whole lines that were all shown before. The first line stays, to say what they are."""
    own: set[str] = set()
    lines, start = [], 0
    for line in text.splitlines(keepends=True):
        key = line.rstrip()
        lines.append((start, start + len(line), not key or key in own or key in seen, seen.get(key)))
        own.add(key)
        start += len(line)
    for is_old, group in groupby(lines, lambda line: line[2]):
        _, *rest = group
        if is_old and len(rest) >= 4 and rest[-1][1] - rest[0][0] >= _SHORTEST_REPEAT:
            step = next((line[3] for line in rest if line[3] is not None), None)
            where = "above" if step is None else f"in step {step}"
            yield Gap(rest[0][0], rest[-1][1] - 1, f"of lines shown {where}")


def with_gaps(text: str, gaps: Sequence[Gap], begin: int = 0, room: int | None = None) -> tuple[str, int]:
    """The text from `begin`, in about `room` characters, and the offset at which that stops."""
    shown, at = "", begin
    for gap in [*(gap for gap in gaps if gap.start > begin), None]:
        end = gap.start if gap else len(text)
        if room is not None and len(shown) + end - at > room:
            end = at + max(room - len(shown), 0)
            return shown + without_colours(text[at:end]), end
        shown += without_colours(text[at:end]) + str(gap or "")
        at = gap.end if gap else end
    return shown, at


class Abridger:
    """Shortens the steps of one page, and remembers their lines so that a listing is shown only once."""

    def __init__(self, view: RunView, about: str = "") -> None:
        """Lines are kept for the words that they share with `about`, or else with the task and last step."""
        self._view = view
        self._seen: dict[str, int] = {}
        asked = about or f"{view.run.task[:2000]} {view.run.steps[-1].text[-500:] if view.run.steps else ''}"
        self._wanted = key_words(asked)

    def abridge(self, step: int, width: int) -> tuple[str, bool]:
        """The step in about `width` characters, and whether more than its noise was left out."""
        text = self._view.text(step)
        gaps = noise(text, self._seen)
        shown, stop = with_gaps(text, gaps, 0, width + 100)
        if is_cut := stop < len(text):
            shown = with_gaps(text, self._cuts(text, gaps, width))[0]
        for line in shown.splitlines():
            if line.strip():
                self._seen.setdefault(line.rstrip(), step)
        return shown, is_cut

    def abridge_text(self, text: str, width: int) -> str:
        """A text that is no step, so that its gaps have no offsets to give."""
        if len(text) <= width + 100:
            return text
        return re.sub(r": offset=\d+ …]", " …]", with_gaps(text, self._cuts(text, [], width))[0])

    def _cuts(self, text: str, gaps: list[Gap], width: int) -> list[Gap]:
        spans = telling_spans(text, width, self._wanted, gaps)
        cuts = [Gap(before[1], after[0], "left out") for before, after in pairwise(spans)]
        in_head = [gap for gap in gaps if gap.end <= spans[0][1]]
        return [*in_head, *(cut for cut in cuts if cut.end - cut.start > _GAP)]


def key_words(text: str) -> set[str]:
    return {word for word in words(text) if len(word) > 2} - STOP_WORDS


def telling_spans(
    text: str, width: int, wanted: set[str], gaps: Sequence[Gap] = (), gap_size: int = _GAP
) -> list[Span]:
    """The head, the tail (calls and exceptions come last), and the telling lines between, in order.

    `gap_size` is what it takes to mark a place where something is left out.
    """
    head = max(with_gaps(text, gaps, 0, width // 4)[1], 1)
    tail = max(len(text) - width // 4, head)
    # A long line, such as a JSON result, is taken in parts.
    line_part = re.compile(rf"[^\n]{{1,{min(max(width // 4, 40), _LONGEST_LINE)}}}\n?|\n")
    stretches = zip([0, *(gap.end for gap in gaps)], [*(gap.start for gap in gaps), tail], strict=True)
    lines = [
        line
        for start, end in stretches
        for line in line_part.finditer(text, max(start, head), min(end, tail, _LONGEST_SIFTED))
    ]
    kept, room = set[int](), width // 2
    worth = [_worth(line[0], wanted) for line in lines]
    for n in sorted(range(len(lines)), key=lambda n: -worth[n]):  # equals stay in order, and so join up
        cost = len(lines[n][0]) + (0 if n == 0 or kept & {n - 1, n + 1} else gap_size)
        if cost <= room:
            kept.add(n)
            room -= cost
    return [(0, head), *(lines[n].span() for n in sorted(kept)), (tail, len(text))]


def _worth(line: str, wanted: set[str]) -> int:
    """A line tells more if it reports trouble, or has several of the wanted words."""
    shared = len(wanted.intersection(words(line)))
    trouble = 8 if _VERDICT.search(line) else 4 if TROUBLE.search(line) else 0
    return trouble + (min(shared, 3) if shared > 1 else 0)
