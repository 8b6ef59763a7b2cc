"""Finding a model's quote in the log. Only white space, colours, escapes and curly quotes may differ."""

import json
import re
from bisect import bisect_right
from dataclasses import dataclass

from safari.answers.evidence import Evidence
from safari.llm.fence import defuse, fence
from safari.text.excerpts import one_line
from safari.toolbox.view import COLOUR_CODE, EMPTY, RunView, without_colours

_MAY_DIFFER = re.compile(
    rf"(?P<space>(?:\s|\\++[nrt]|{COLOUR_CODE})++)"
    r"""
      | (?P<escaped>\\++u[dD][89abAB][0-9a-fA-F]{2}\\++u[dD][c-fC-F][0-9a-fA-F]{2}|\\++u[0-9a-fA-F]{4})
      | \\++(?P<quoted>["'/])?
      | (?P<curly>[\u2018\u2019\u201c\u201d])
      | (?P<fenced>‹)""",
    re.VERBOSE,
)
_AFTER_WORD = re.compile(r"(?<=[A-Za-z0-9])(?<!\\u[0-9a-fA-F]{4})")
_BEFORE_WORD = re.compile(r"[A-Za-z0-9]")
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_LONGEST_COMPARED = 300
_NEAR_ENOUGH = 55


@dataclass(frozen=True)
class Miss:
    """Why a quote is not evidence, worded for the model that gave it."""

    reason: str


def _plain_form(match: re.Match[str]) -> str:
    if match["space"]:
        text, start, end = match.string, match.start(), match.end()
        if not without_colours(match["space"]):
            return ""
        # Space counts only where it separates two words: {"a": 1} is {"a":1}, but "1 400" is not "1400".
        return " " if _AFTER_WORD.match(text, start) and _BEFORE_WORD.match(text, end) else ""
    if match["escaped"]:
        return str(json.loads('"' + re.sub(r"\\+", r"\\", match["escaped"]) + '"')).translate(_STRAIGHT)
    if match["curly"]:
        return match["curly"].translate(_STRAIGHT)
    return "<" if match["fenced"] else match["quoted"] or "\\"


class _PlainText:
    """A text with its escapes undone and its spacing levelled, which knows its original offsets."""

    def __init__(self, original: str) -> None:
        pieces: list[str] = []
        self._plain_starts, self._original_starts = [0], [0]
        done = length = 0
        for match in _MAY_DIFFER.finditer(original):
            plain = _plain_form(match)
            if plain != match[0]:
                pieces += [original[done : match.start()], plain]
                length += match.start() - done + len(plain)
                done = match.end()
                self._plain_starts.append(length)
                self._original_starts.append(done)
        self.text = "".join([*pieces, original[done:]])

    def original_offset(self, offset: int) -> int:
        piece = bisect_right(self._plain_starts, offset) - 1
        return self._original_starts[piece] + offset - self._plain_starts[piece]


def find_passage(text: str, quote: str) -> tuple[int, int] | None:
    quote = quote.strip()
    if not quote:
        return None
    if (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    wanted, plain = _PlainText(quote).text, _PlainText(text)
    if not wanted or (found := plain.text.find(wanted)) < 0:
        return None
    start, end = plain.original_offset(found), plain.original_offset(found + len(wanted))
    return start, start + len(text[start:end].rstrip())


def locate(view: RunView, step: int, quote: str) -> Evidence | Miss:
    """The quote as the step's own text, or else what stands nearest to it."""
    if not view.has(step):
        return Miss(view.no_such_step(step))
    text = view.text(step)
    if not text.strip() and quote.strip() in ("", EMPTY):  # that it is empty may be the point
        return Evidence(step, "", 0, 0)
    if not any(character.isalnum() for character in quote) and not (quote and quote == text.strip()):
        return Miss(f"The quote from step {step} holds no words.")
    if span := find_passage(text, quote):
        return Evidence(step, text[span[0] : span[1]], *span)
    beginning = json.dumps(defuse(one_line(view.mask(quote), 50)), ensure_ascii=False)
    missing = f"Step {step} does not contain the quote that begins {beginning}."
    holders = (s.index for s in view.run.steps if quote in s.text and quote in view.text(s.index))
    if (holder := min(holders, key=lambda index: abs(index - step), default=None)) is not None:
        return Miss(f"{missing} It is in step {holder}.")
    if nearest := nearest_passage(text, quote):
        return Miss(f"{missing} The nearest real passage is:\n{fence(nearest)}")
    return Miss(f"{missing} Nothing there is like it: read the step and copy from it.")


def nearest_passage(text: str, quote: str) -> str | None:
    from rapidfuzz.fuzz import partial_ratio_alignment

    alignment = partial_ratio_alignment(quote[:_LONGEST_COMPARED], text, score_cutoff=_NEAR_ENOUGH)
    return text[max(alignment.dest_start - 20, 0) : alignment.dest_end + 20] if alignment else None
