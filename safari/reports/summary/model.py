"""The shape of a result in words. Its text is masked but untrusted: each output escapes it in its own way."""

from dataclasses import dataclass, field
from typing import Literal

from safari.answers.evidence import Evidence, GraderEvidence
from safari.llm.usage import Usage
from safari.reports.wording import dotted

# "bad" is only for what was verified, "doubt" for a suspect or an alarm, "open" for an error or no answer.
Tone = Literal["bad", "doubt", "open", "good", "plain"]
Place = int | Literal["grader"] | None  # where a run's page opens: at a step, or at the grader's output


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
    agent: str = ""
    position: int = 0  # from 1, among the result's faults or verdicts, which sections may regroup
    confidence: float = 1.0
    quotes: tuple[Evidence, ...] = ()  # as the engine gave them
    led_to: tuple[int, ...] = ()
    fix: str = ""
    grader_quotes: tuple[GraderEvidence, ...] = ()
    party: str | None = None  # whose fault it is, as `Party` names them
    showed_at: int | None = None  # the step in which its harm first became visible

    @property
    def steps(self) -> str:
        return str(self.step) if self.last_step in (None, self.step) else f"{self.step}–{self.last_step}"

    @property
    def place(self) -> str:
        return "" if self.step is None else f"{'step' if self.steps.isdigit() else 'steps'} {self.steps}"

    @property
    def heading(self) -> str:
        return dotted(self.place, self.agent, self.title, self.remark)

    @property
    def opens_at(self) -> Place:
        return "grader" if self.grader_quotes and not self.quotes else self.step

    @property
    def showed_later(self) -> bool:
        return self.showed_at not in (None, self.step)

    def quotes_in_order(self, most: int | None = None) -> list[Evidence]:
        return sorted(self.quotes[:most], key=lambda quote: (quote.step, quote.start))

    def chain(self, most: int = 7) -> list[str]:
        """The steps that it led to, with "…" before the last if there are more than `most`."""
        steps = list(map(str, self.led_to))
        return [*steps[: most - 2], "…", steps[-1]] if len(steps) > most else steps


Sections = dict[str, list[Item]]  # by title


@dataclass(frozen=True)
class GroupKey:
    """What a batch groups its runs by, such as a cause or a question answered no."""

    table: str  # the title of its table
    name: str
    tone: Tone
    example: Item  # how it shows in this run
    is_new: bool = False


@dataclass
class RunSummary:
    status: str  # a word or two
    tone: Tone
    headline: str
    figure: str = ""  # such as "risk 0.75"
    caveat: str = ""  # how far the rest can be trusted
    weight: float = 0.0  # among runs of one tone, the heavier is listed first
    sections: Sections = field(default_factory=dict)
    background: Sections = field(default_factory=dict)  # only the HTML report has room for these
    facts: dict[str, str] = field(default_factory=dict)
    group_keys: list[GroupKey] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    steps_read: list[list[int]] | None = None  # ranges, where a model read the run
    is_dry_run: bool = False

    def __post_init__(self) -> None:
        """Empty sections and facts are dropped, so an engine can list all that it may have."""
        self.sections = {title: items for title, items in self.sections.items() if items}
        self.background = {title: items for title, items in self.background.items() if items}
        self.facts = {name: value for name, value in self.facts.items() if value}

    @property
    def line(self) -> str:
        return dotted(self.status, self.figure, self.headline)

    @property
    def items(self) -> list[Item]:
        return [item for items in self.sections.values() for item in items]

    @property
    def ranked(self) -> list[Item]:
        """The faults or verdicts, in the engine's order."""
        return sorted((item for item in self.items if item.position), key=lambda item: item.position)
