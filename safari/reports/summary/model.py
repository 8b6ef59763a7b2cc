"""An outcome in words, the same for JUnit, Markdown and HTML and for all three engines.

The text in a brief is masked but otherwise untrusted: each report makes it inert in its own way.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from safari.toolbox.evidence import Evidence

# Only what was verified is "bad". A "doubt" is a suspect or a lead, and "open" is a question left open.
Tone = Literal["bad", "doubt", "open", "good", "plain"]
Facts = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Item:
    """A fault, a suspect, an episode, a verdict or a note."""

    text: str
    label: str = ""  # a rank or a verdict; an item with a label and a step is pinned to the timeline
    tone: Tone = "plain"
    step: int | None = None
    last_step: int | None = None
    title: str = ""
    remark: str = ""
    quotes: tuple[Evidence, ...] = ()
    led_to: tuple[int, ...] = ()
    fix: str = ""

    @property
    def place(self) -> str:
        if self.step is None:
            return ""
        is_stretch = self.last_step not in (None, self.step)
        return f"steps {self.step}–{self.last_step}" if is_stretch else f"step {self.step}"

    @property
    def heading(self) -> str:
        return dotted(self.place, self.title, self.remark)


@dataclass(frozen=True)
class Section:
    title: str
    items: tuple[Item, ...]
    is_aside: bool = False  # background, which only the HTML report has room for


@dataclass(frozen=True)
class Theme:
    """Something that a run may have in common with others, such as its cause."""

    kind: str  # the title of its table
    name: str
    tone: Tone
    example: str
    step: int | None = None
    is_new: bool = False


@dataclass(frozen=True)
class RunSummary:
    status: str  # a word or two
    tone: Tone
    headline: str
    figure: str = ""  # such as "risk 0.75"
    caveat: str = ""  # how far the rest can be trusted
    weight: float = 0.0  # among runs of one tone, the heavier is listed first
    sections: tuple[Section, ...] = ()
    facts: Facts = ()
    themes: tuple[Theme, ...] = ()

    @property
    def summary(self) -> str:
        return dotted(self.status, self.figure, self.headline)

    @property
    def items(self) -> Iterable[Item]:
        return (item for section in self.sections for item in section.items)


def dotted(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def filled(*sections: Section) -> tuple[Section, ...]:
    return tuple(section for section in sections if section.items)


def stated(facts: Mapping[str, str | None]) -> Facts:
    return tuple((name, value) for name, value in facts.items() if value)


def in_order(quotes: Iterable[Evidence]) -> tuple[Evidence, ...]:
    return tuple(sorted(quotes, key=lambda quote: (quote.step, quote.start)))


def chain(steps: tuple[int, ...], most: int) -> list[int | None]:
    """At most `most` steps, the last included, with None where some are left out."""
    return [*steps[: most - 2], None, steps[-1]] if len(steps) > most else list(steps)
