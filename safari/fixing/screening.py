"""A cheap first look at an edit, by replay. It drops and orders edits, and is never evidence for one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from safari.fixing.edits import Edits
from safari.fixing.subject import Case, Study, Subject

MOST_TRIES = 10  # in an edit's first screening
_FEWEST_BROKEN = 3


@dataclass(frozen=True)
class Screening:
    repairs: tuple[bool, ...]  # the tries of runs that had failed
    passes: tuple[bool, ...]  # and of those that had passed
    broken: tuple[str, ...] = ()  # the passing tasks, if there are several and it broke them all

    @property
    def share(self) -> float:
        tries = self.repairs + self.passes
        return sum(tries) / len(tries) if tries else 0.0

    @property
    def has_no_effect(self) -> bool:
        return bool(self.repairs) and not any(self.repairs)


def screen(subject: Subject, study: Study, edits: Edits, tries: int, others: Sequence[Case]) -> Screening:
    """Failed runs go live at their decisive steps. `others` are further failures that may save the edit."""
    purpose = f"screening {edits[-1].name}"
    passing = study.passes[: tries // 2]
    failing = list(islice(cycle(study.failures), min(tries - len(passing), 3 * len(study.failures))))
    repairs = _counted(subject.retry(failing, edits, purpose))
    if not any(repairs):  # the decisive step may lie before the one that was suspected
        whole = [Case(case.run) for case in (*study.failures, *others)[: 2 * tries]]
        repairs += _counted(subject.retry(whole, edits, purpose))
    if repairs and not any(repairs):
        return Screening(repairs, ())
    outcomes = subject.retry(passing, edits, purpose)
    broke_all = len(outcomes) >= _FEWEST_BROKEN and all(each is False for each in outcomes)
    return Screening(repairs, _counted(outcomes), tuple(case.run.task.id for case in passing if broke_all))


def _counted(outcomes: Sequence[bool | None]) -> tuple[bool, ...]:
    return tuple(each for each in outcomes if each is not None)
