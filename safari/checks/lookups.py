"""One tool's results in a run, indexed by what each is about and by the values that it holds."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile
from typing import Any

from safari.checks.returned import Returned
from safari.checks.rows import ID_WORDS, Named, as_id
from safari.checks.values import as_number, is_identifier, whole_words
from safari.signals.actions import name_words

_FEW_RESULTS = 30  # which are searched sooner than they are indexed
_MOST_JOINED = 20  # results that hold one row, of which the latest are read


@dataclass(frozen=True)
class Subject:
    """What a call is about, in a lookup's terms: for a refund of order B-1, `order` and B-1."""

    key: str
    ids: frozenset[str]


class Lookups:
    """Results are numbered in the order of the run."""

    def __init__(self, tool: str, results: list[Returned]) -> None:
        self._tool, self._results = tool, results
        self._first_sources: dict[tuple[str, Subject | None], int | None] = {}
        self._lacking: dict[str, list[int]] = {}

    def subject_of(self, arguments: Any, apart_from: Collection[str] = ()) -> Subject | None:
        """By an argument of the same name, or else by an id that some lookup was made for."""
        if not isinstance(arguments, dict):
            return None
        given = {key: as_id(value) for key, value in arguments.items()}
        given = {key: value for key, value in given.items() if value and value not in apart_from}
        for key, by_id in self._by_id.items():
            if key in given:
                return Subject(key, frozenset([given[key]]))
            named = (value for name, value in given.items() if self._is_id(name, value))
            if ids := frozenset(value for value in named if value in by_id):
                return Subject(key, ids)
        return None

    def latest(self, step: int, subject: Subject | None = None) -> Returned | None:
        """The last result before `step` that is about `subject`, or else that is about nothing else."""
        count = bisect_left(self._results, step, key=lambda each: each.step)
        if subject is None:
            return self._results[count - 1] if count else None
        for groups in (self._about(subject), [self._without(subject.key)]):
            earlier = [group[at - 1] for group in groups if (at := bisect_left(group, count))]
            if earlier:
                return self._results[max(earlier)]
        return None

    def answered(self, asked: str, step: int) -> bool:
        """Whether a lookup for this id gave something before `step`, other than an error or an echo."""
        results = (self._results[number] for by_id in self._by_id.values() for number in by_id.get(asked, ()))
        return any(each.step < step and not each.is_error and each.tells_more for each in results)

    def with_row(self, named: list[Named], step: int) -> Iterator[Returned]:
        """The results before `step` with a row that the call names, from the latest back."""
        count = bisect_left(self._results, step, key=lambda each: each.step)
        groups = (self._by_row.get(value, []) for _, value in named)
        latest = {number for group in groups for number in group[: bisect_left(group, count)][-_MOST_JOINED:]}
        results = (self._results[number] for number in sorted(latest, reverse=True))
        return (each for each in results if any(table.ids_among(named) for table in each.tables))

    def supplied_for(self, wanted: str, step: int, subject: Subject | None, named: list[Named]) -> bool:
        """Where a call names a row, the other rows of its kind supply nothing."""
        if not self.supplied(wanted, step, subject):
            return False
        tables = (table for result in self.with_row(named, step) for table in result.tables)
        shapes = {table.shape for table in tables if table.ids_among(named)}
        if not shapes:
            return True
        for result in takewhile(lambda each: each.step < step, self._candidates(wanted, subject)):
            alike = [table for table in result.tables if table.shape in shapes]
            is_about_others = alike and not any(table.ids_among(named) for table in alike)
            if not is_about_others and result.about(named).supplies(wanted):
                return True
        return False

    def supplied(self, wanted: str, step: int, subject: Subject | None = None) -> bool:
        if (wanted, subject) not in self._first_sources:
            sources = (each.step for each in self._candidates(wanted, subject) if each.supplies(wanted))
            self._first_sources[wanted, subject] = next(sources, None)
        first = self._first_sources[wanted, subject]
        return first is not None and first < step

    def _candidates(self, wanted: str, subject: Subject | None) -> Iterator[Returned]:
        """In order, the results that may hold the value and are about nothing else."""
        numbers = self._mentioning(wanted)
        if subject is None:
            return (self._results[number] for number in numbers)
        groups = [*self._about(subject), self._without(subject.key)]
        if sum(map(len, groups)) < len(numbers):
            numbers = sorted(chain(*groups))
        fitting = (None, *subject.ids)
        return (self._results[n] for n in numbers if self._ids[n].get(subject.key) in fitting)

    def _mentioning(self, wanted: str) -> list[int]:
        if len(self._results) <= _FEW_RESULTS:
            return [number for number, each in enumerate(self._results) if each.may_hold(wanted)]
        by_term = self._by_term
        by_word = [by_term.get(word, []) for word in whole_words(wanted)]
        rarest = min(by_word, key=len, default=by_term.get(wanted, []))
        if (number := as_number(wanted)) is None:
            return rarest
        as_value = by_term.get(number, [])
        return as_value if as_value == rarest else sorted({*rarest, *as_value})

    def _about(self, subject: Subject) -> list[list[int]]:
        return [self._by_id[subject.key].get(each, []) for each in subject.ids]

    def _without(self, key: str) -> list[int]:
        if key not in self._lacking:
            self._lacking[key] = [number for number, ids in enumerate(self._ids) if key not in ids]
        return self._lacking[key]

    @cached_property
    def _ids(self) -> list[dict[str, str]]:
        """For each result, the ids that its call asked about."""
        found = []
        for returned in self._results:
            asked = returned.asked if isinstance(returned.asked, dict) else {}
            values = {key: as_id(value) for key, value in asked.items()}
            found.append({key: value for key, value in values.items() if value and self._is_id(key, value)})
        return found

    @cached_property
    def _by_id(self) -> dict[str, dict[str, list[int]]]:
        """The key that tells most lookups apart comes first: the order before its customer."""
        index: dict[str, dict[str, list[int]]] = defaultdict(dict)
        for number, ids in enumerate(self._ids):
            for key, value in ids.items():
                index[key].setdefault(value, []).append(number)
        return dict(sorted(index.items(), key=lambda item: -len(item[1])))

    @cached_property
    def _by_row(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = defaultdict(list)
        for number, returned in enumerate(self._results):
            for row_id in {row_id for table in returned.tables for row_id in table.rows}:
                index[row_id].append(number)
        return index

    @cached_property
    def _by_term(self) -> dict[str | float, list[int]]:
        index: dict[str | float, list[int]] = defaultdict(list)
        for number, returned in enumerate(self._results):
            for term in returned.terms:
                index[term].append(number)
        return index

    def _is_id(self, key: str, value: str) -> bool:
        """Such as `order_id`, `order` in `get_order`, or any B-1, but not a limit of 10."""
        words = name_words(key)
        if words and (words[-1] in ID_WORDS or words[-1] in name_words(self._tool)):
            return True
        return is_identifier(value) and as_number(value) is None
