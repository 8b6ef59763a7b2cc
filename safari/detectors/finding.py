"""What a detector reports, and how it is put into words with its evidence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from string import Formatter

from safari.answers.evidence import Evidence
from safari.answers.findings import Finding
from safari.answers.party import Party
from safari.detectors.kind import FindingKind
from safari.masking import Mask
from safari.text.excerpts import Span, line_at, whole_words

Mark = tuple[int, Span]  # a step and a passage of its text
MaskedText = Callable[[int], str]  # gives a step's text with its secrets masked

_CONTEXT = 60  # characters of its line that are quoted to either side of a short passage


@dataclass(frozen=True)
class Detection:
    """A finding that holds places in the log, and no text from it that is yet to be masked.

    `summary` and `fix` are format strings: `{0}` quotes the first mark, `{at0}` is that mark's step, and
    `{tool}` and the keys of `values` are filled in masked. Log text belongs in marks and values.
    """

    kind: FindingKind
    step: int
    summary: str
    fix: str
    marks: tuple[Mark, ...]
    tool: str | None = None
    values: Mapping[str, object] = field(default_factory=dict)
    led_to: tuple[int, ...] = ()  # later steps that inherit the fault
    last_step: int | None = None  # set where it is a stretch of steps
    party: Party | None = None  # where it is not the kind's

    @property
    def is_from_outside(self) -> bool:
        """Whether it is the provider's or the environment's fault, for which no step is to blame."""
        return (self.party or self.kind.party) in (Party.PROVIDER, Party.ENVIRONMENT)

    def finding(self, masked: MaskedText, mask: Mask) -> Finding:
        quotes = [quote(mark, masked) for mark in self.marks]
        fields = {f"at{number}": str(step) for number, (step, _) in enumerate(self.marks)}
        for name, value in {"tool": self.tool or "a tool", **self.values}.items():
            fields[name] = mask(str(value))
        summary = _masked_wording(self.summary, mask).format(*quotes, **fields)
        fix = _masked_wording(self.fix, mask).format(*quotes, **fields)
        evidence, party = evidence_for(self.marks, masked), self.party or self.kind.party
        return Finding(self.kind.name, self.step, summary, fix, evidence, party)


def _masked_wording(template: str, mask: Mask) -> str:
    """The words between a template's fields are masked too, in case a plugin wrote log text into them."""
    masked = ""
    for words, name, _, _ in Formatter().parse(template):
        masked += mask(words).replace("{", "{{").replace("}", "}}")
        if name is not None:
            masked += "{" + name + "}"
    return masked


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
            start, end = _with_context(text, start, end)
        start, end = whole_words(text, start, min(end, len(text)))
        if passage := text[start:end].strip():
            start = text.index(passage, start)
            found.append(Evidence(step, passage, start, start + len(passage)))
    return tuple(found)


def _with_context(text: str, start: int, end: int) -> Span:
    """A short passage with the rest of its line. Where the line goes on for long, it is cut at a space."""
    low, high = line_at(text, start, _CONTEXT)[0], line_at(text, end, _CONTEXT)[1]
    if start - low == _CONTEXT and (space := text.find(" ", low, start)) >= 0:
        low = space + 1
    if high - end == _CONTEXT:
        high = max(end, text.rfind(" ", end, high))
    return low, high
