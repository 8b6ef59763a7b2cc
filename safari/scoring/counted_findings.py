"""The findings that a risk counts, as they come and go."""

from collections.abc import Iterable

from safari.detectors.finding import Detection
from safari.scoring.features import STANDING_KINDS, UNFINISHED_KINDS

Key = tuple[str, int]  # a finding's kind and step


def key_of(detection: Detection) -> Key:
    return detection.kind.name, detection.step


def feature_of(detection: Detection) -> str | None:
    kind = detection.kind
    if kind.name in STANDING_KINDS:
        return "harmful_findings" if kind.is_harmful else "other_findings"
    return "unfinished" if kind.name in UNFINISHED_KINDS else None


class CountedFindings:
    def __init__(self) -> None:
        self.standing: list[Detection] = []
        self._history: list[tuple[int, list[Detection]]] = []  # what stood from each step on
        self._shown_at: dict[Key, int] = {}  # the step since which each has stood
        self._shown: dict[Key, Detection] = {}
        self.endings: dict[int, list[Detection]] = {}  # by the last step of a request

    def __bool__(self) -> bool:
        return bool(self._history) or any(self.endings.values())

    def update(self, standing: Iterable[Detection], step: int) -> bool:
        """Whether they differ from those that stood before."""
        counted = [each for each in standing if each.kind.name in STANDING_KINDS]
        if counted == self.standing:
            return False
        stood = set(map(key_of, self.standing))
        self._shown_at.update({key_of(each): step for each in counted if key_of(each) not in stood})
        self._shown.update({key_of(each): each for each in counted})
        self.standing = counted
        self._history.append((step, counted))
        return True

    def at(self, step: int) -> list[Detection]:
        standing = next((each for since, each in reversed(self._history) if since <= step), [])
        return [*standing, *self.endings.get(step, ())]

    def by_step(self, upheld: set[Key]) -> dict[tuple[int, str | None], Detection]:
        """By the step that brought each to light, which may be later than its own, and by feature."""
        shown = [(self._shown_at[key], each) for key, each in self._shown.items()]
        shown += [(step, each) for step, endings in self.endings.items() for each in endings]
        return {(step, feature_of(each)): each for step, each in shown if key_of(each) in upheld}
