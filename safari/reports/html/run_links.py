"""The runs behind a result about many: putting them into the viewer, and the addresses that open them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from safari.answers.evidence import Evidence, GraderEvidence
from safari.reports.html.report import HtmlReport
from safari.reports.html.run_data import summary_data
from safari.reports.summary.batch import Entry, outcome_in_words
from safari.reports.summary.model import Item, Place, RunSummary, Sections, Tone
from safari.reports.wording import dotted
from safari.results import Outcome, RunInfo
from safari.triage.collection import Collection

MOST_RUNS = 2000
_MOST_NAMED = 3  # behaviours, in a run's headline
_TONES: dict[str, Tone] = {"failed": "bad", "not graded": "open", "passed": "good", "": "plain"}


@dataclass(frozen=True)
class Topic:
    """A behaviour that the overview tells of, and that each run which shows it has a card for."""

    id: str
    label: str  # such as C2, on both
    section: str
    name: str
    tone: Tone
    fix: str = ""
    party: str | None = None


@dataclass
class RunNotes:
    """What a command adds to one run's page."""

    figure: str = ""
    sections: Sections = field(default_factory=dict)
    lists: dict[str, Place] = field(default_factory=dict)  # the lists that it is in, each with its step


@dataclass(frozen=True)
class Link:
    name: str
    short_name: str
    step: Place
    address: str  # empty where the page has no room for the run
    outcome: str
    tone: Tone


class RunLinks:
    """Runs are numbered as in the collection. A list is a key that narrows the viewer to some of them."""

    def __init__(self, runs: Collection, topics: Sequence[Topic], named: Iterable[str]) -> None:
        """If there are too many runs, those that are `named` are kept first, and passing ones last."""
        self._runs, self._topics = runs, topics
        self._infos = [runs.shown_info(number) for number in range(len(runs))]
        self._numbers = {info.name: number for number, info in enumerate(self._infos)}
        self._short_names = _without_shared_folders([info.name for info in self._infos])
        first = {self._numbers[name] for name in named if name in self._numbers}
        by_need = sorted(range(len(runs)), key=lambda n: (n not in first, bool(self._infos[n].passed)))
        self._kept = set(by_need[:MOST_RUNS])
        self._lists: dict[str, list[Link]] = defaultdict(list)
        self.left_out = len(runs) - len(self._kept)
        self.labels = {topic.id: topic.label for topic in topics}
        self.notes: dict[int, RunNotes] = defaultdict(RunNotes)

    def number_of(self, name: str) -> int:
        return self._numbers[name]

    def to(self, run: int | str, step: Place = None, listed_in: str = "") -> Link:
        number = self._numbers[run] if isinstance(run, str) else run
        info, address = (
            self._infos[number],
            self._address(number, "" if step is None else f"/{step}", listed_in),
        )
        outcome = outcome_in_words(info)
        return Link(info.name, self._short_names[number], step, address, outcome, _TONES[outcome])

    def to_quote(self, run: str, quote: Evidence | GraderEvidence, listed_in: str) -> str:
        place = "grader" if quote.step is None else quote.step
        return self._address(self._numbers[run], f"/{place}/{quote.start}", listed_in)

    def _address(self, number: int, place: str, listed_in: str) -> str:
        return f"#run-{number + 1}{place}?list={listed_in}" if number in self._kept else ""

    def listed_in(self, key: str) -> list[Link]:
        """The failed runs first. Known once the runs are added."""
        return sorted(self._lists[key], key=lambda link: list(_TONES).index(link.outcome))

    def add_runs_to(self, page: HtmlReport) -> None:
        for number in sorted(self._kept):
            info, notes = self._infos[number], self.notes[number]
            self._note_topics(number, notes)
            for key, step in notes.lists.items():
                self._lists[key].append(self.to(number, step, key))
            summary, grader_log = _summary(info, notes), self._runs.labels(number).grader_log
            packed = summary_data(self._runs.run(number), summary, self._runs.mask, grader_log)
            page.add_entry(
                Entry(number + 1, info.name, Outcome(info, attachment=packed), summary, notes.lists)
            )

    def _note_topics(self, number: int, notes: RunNotes) -> None:
        told: set[str] = set()
        for topic in self._topics:
            found = self._runs.found_in[topic.id]
            if not found.runs[number]:
                continue
            seen = found.example(number)
            item = Item(
                seen.summary,
                topic.label,
                topic.tone,
                seen.step,
                title=topic.name,
                position=len(told) + 1,
                quotes=seen.evidence,
                fix=topic.fix,
                grader_quotes=seen.grader_evidence,
                party=topic.party,
            )
            notes.lists[topic.label] = item.opens_at
            if topic.name not in told:  # a finding may be a cause too
                told.add(topic.name)
                notes.sections.setdefault(topic.section, []).append(item)


def _summary(info: RunInfo, notes: RunNotes) -> RunSummary:
    outcome = outcome_in_words(info)
    items = [item for section in notes.sections.values() for item in section]
    named = [f"{item.title} ({item.place})" if item.place else item.title for item in items[:_MOST_NAMED]]
    more = len(items) > _MOST_NAMED and f"and {len(items) - _MOST_NAMED} more"
    headline = dotted(*named, more) or "It shows none of the overview's behaviours."
    status, weight = (outcome or "no outcome").capitalize(), len(items) / (len(items) + 1)
    return RunSummary(status, _TONES[outcome], headline, notes.figure, weight=weight, sections=notes.sections)


def _without_shared_folders(names: list[str]) -> list[str]:
    """`job/a/log.json` and `job/b/log.json` become `a` and `b`."""
    paths = [name.split("/") for name in names]
    for end in (0, -1):
        while all(len(path) > 1 for path in paths) and len({path[end] for path in paths}) == 1:
            for path in paths:
                del path[end]
    return ["/".join(path) for path in paths]
