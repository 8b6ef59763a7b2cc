"""The saved list of causes, which keeps their ids and questions from night to night."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from safari.answers.faults import Rule
from safari.errors import InputError
from safari.storage import StoredFormat, locked, read_text
from safari.triage.behaviours import Key
from safari.triage.naming import is_known_kind
from safari.triage.result import Behaviour

_MARK = re.compile(r'(?<!\\)"safari"\s*:\s*"causes"')


@dataclass(frozen=True)
class KnownCause:
    id: str
    name: str
    fix: str = ""
    question: str | None = None  # a no means that a run shows it
    rule: Rule | None = None
    patterns: tuple[tuple[str, ...], ...] = ()
    proposed_from: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if unknown := [pattern for pattern in self.patterns if not is_known_kind(pattern)]:
            raise ValueError(f"{self.id} has a pattern that this safari does not know: {list(unknown[0])}")


@dataclass(frozen=True)
class _CauseList:
    causes: tuple[KnownCause, ...]
    leads: tuple[KnownCause, ...] = ()  # in the output of --json


_FORMAT = StoredFormat("causes", 1, _CauseList, InputError, ": make one with `safari causes --save FILE`")


def is_cause_list(path: Path) -> bool:
    return path.is_file() and _MARK.search(read_text(path)) is not None


def read_causes(path: Path) -> tuple[KnownCause, ...]:
    """From the file of --save, or the output of --json. An empty file is an empty list."""
    if path.is_file() and not read_text(path).strip():
        return ()
    saved = _FORMAT.load(path)
    return united(saved.causes, (lead for lead in saved.leads if lead.question))


def add_causes(path: Path, causes: Iterable[KnownCause]) -> None:
    """The list is read again under a lock, as another process may have added to it meanwhile."""
    with locked(path):
        saved = read_causes(path) if path.exists() else ()
        _FORMAT.save(path, _CauseList(united(saved, causes)))


def as_known(behaviour: Behaviour) -> KnownCause:
    return msgspec.convert(behaviour, KnownCause, from_attributes=True)


def known_as(patterns: Sequence[Key], known: Sequence[KnownCause]) -> KnownCause | None:
    """Another of a group's behaviours may name it tonight. Sharing a lesser one is not enough."""
    key = patterns[0]
    exact = (each for each in known if each.patterns[:1] == (key,))
    renamed = (each for each in known if key in each.patterns and each.patterns[0] in patterns)
    return next(exact, None) or next(renamed, None)


def lesser_patterns(known: Sequence[KnownCause]) -> set[Key]:
    """The behaviours that the list takes for sides of its causes, and not for causes of their own."""
    naming = {pattern for cause in known for pattern in cause.patterns[:1]}
    return {pattern for cause in known for pattern in cause.patterns[1:]} - naming


def united(*lists: Iterable[KnownCause]) -> tuple[KnownCause, ...]:
    """Of two with one id the first is kept, as a person may have reworded it, with the patterns of both."""
    by_id: dict[str, KnownCause] = {}
    for causes in lists:
        for cause in causes:
            first = by_id.get(cause.id, cause)
            patterns = tuple(dict.fromkeys([*first.patterns, *cause.patterns]))
            by_id[cause.id] = replace(first, patterns=patterns)
    return tuple(by_id.values())
