"""What a detector reports, and how it is put into words with its evidence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from safari.answers.evidence import Evidence
from safari.answers.findings import Finding
from safari.masking import Mask
from safari.text.excerpts import Span, line_at, whole_words

Mark = tuple[int, Span]  # a step and a passage of its text
MaskedText = Callable[[int], str]  # gives a step's text with its secrets masked

_CONTEXT = 60  # characters of its line that are quoted to either side of a short passage


@dataclass(frozen=True)
class Detection:
    """A finding that holds places in the log, and no text from it that is yet to be masked.

    `summary` and `fix` are format strings: `{0}` quotes the first mark, `{at0}` is that mark's step, and
    `{tool}` and the keys of `values` are filled in masked. Log text must never be part of the strings.
    """

    kind: str
    step: int
    summary: str
    fix: str
    marks: tuple[Mark, ...]
    tool: str | None = None
    values: Mapping[str, object] = field(default_factory=dict)
    led_to: tuple[int, ...] = ()  # later steps that inherit the fault
    last_step: int | None = None  # set where it is a stretch of steps

    def finding(self, masked: MaskedText, mask: Mask) -> Finding:
        quotes = [quote(mark, masked) for mark in self.marks]
        fields = {f"at{number}": str(step) for number, (step, _) in enumerate(self.marks)}
        fields |= {
            name: mask(str(value)) for name, value in {"tool": self.tool or "a tool", **self.values}.items()
        }
        summary, fix = (text.format(*quotes, **fields) for text in (self.summary, self.fix))
        return Finding(self.kind, self.step, summary, fix, evidence_for(self.marks, masked))


def quote(mark: Mark, masked: MaskedText, width: int = 90) -> str:
    """The marked passage on one line."""
    step, (start, end) = mark
    line = " ".join(masked(step)[start:end].strip("=\n ").split())
    return line if len(line) <= width else line[: whole_words(line, 0, width - 1)[1]].rstrip() + "…"


def evidence_for(marks: tuple[Mark, ...], masked: MaskedText) -> tuple[Evidence, ...]:
    """Each mark with enough of its line to be understood, in the order of the run."""
    found: list[Evidence] = []
    for step, (start, end) in sorted(marks):
        text = masked(step)
        if found and found[-1].step == step and end <= found[-1].end:
            continue
        if end - start < _CONTEXT:
            low, high = line_at(text, start, _CONTEXT)[0], line_at(text, end, _CONTEXT)[1]
            # Where the line goes on, cut at a space.
            start = text.find(" ", low, start) + 1 or low if start - low == _CONTEXT else low
            end = max(end, text.rfind(" ", end, high)) if high - end == _CONTEXT else high
        start, end = whole_words(text, start, min(end, len(text)))
        if passage := text[start:end].strip():
            start = text.index(passage, start)
            found.append(Evidence(step, passage, start, start + len(passage)))
    return tuple(found)
