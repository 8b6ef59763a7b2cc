"""The series to ask about, each with its true description and three false ones."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from safari.bench.curves.distractors import Distractors
from safari.bench.curves.table import Series, read_table
from safari.errors import InputError
from safari.masking import Mask
from safari.readers import LogFile, NotALog, ReadOptions, find_files, read_file
from safari.readers.bytes.source import TEXT_SUFFIXES, log_suffix
from safari.readers.bytes.tables import column_names
from safari.readers.bytes.unpacking import open_text
from safari.readers.loading import no_runs
from safari.readers.selection import NoSuchRun
from safari.scoring.engine import ScoreSettings, score
from safari.text.excerpts import one_line
from safari.text.words import words

OPTIONS = 4
_MOST_TRIED = 300  # other series, for one series' distractors
_MOST_MISSES = 10  # series that start no group, before the search for groups ends
_LONGEST_DESCRIPTION = 2000
_PLAIN_CURVES = [
    Series(np.array(values), "", is_risk=True)
    for values in ([0.1], [0.5], [0.9], [0.1, 0.9], [0.9, 0.1], [0.1, 0.5], [0.9, 0.5])
]


@dataclass(frozen=True)
class Item:
    series: Series  # with three distractors
    place: int  # of the true description among the options

    @property
    def options(self) -> list[str]:
        others = self.series.distractors
        return [*others[: self.place], self.series.description, *others[self.place :]]


def read_items(
    paths: Sequence[str], inputs: ReadOptions, scoring: ScoreSettings, limit: int
) -> tuple[list[Item], list[str]]:
    """A seeded sample of at most `limit` series, and warnings."""
    warnings: list[str] = []
    found = [
        one for file in find_files(paths, inputs.exclude) for one in _read(file, inputs, scoring, warnings)
    ]
    if not found:
        raise no_runs(paths, inputs, [], 0)
    generator, false = random.Random(0), Distractors(found)
    kept, lacking, alone = [], 0, 0
    for series, group in _in_groups(_varied(found, generator), false):
        others = generator.sample(found, min(len(found), _MOST_TRIED))
        plain = generator.sample(_PLAIN_CURVES, len(_PLAIN_CURVES))
        taken = (false.taken_from(other, series) for other in chain(group, others, plain))
        if distractors := _three(chain(series.distractors, filter(None, taken)), series.description):
            kept.append(replace(series, distractors=distractors))
            alone += not group and not series.distractors
        else:
            lacking += 1
        if len(kept) == limit:
            break
    if not kept:
        raise InputError(
            f"{', '.join(paths)}: no series has three descriptions that are false of it. Add series of other "
            "shapes or, in a CSV, the columns distractor_1, distractor_2 and distractor_3"
        )
    if lacking:
        warnings.append(f"series without three false descriptions are left out: {lacking:,}")
    if alone:
        warnings.append(
            f"the series are too few or too alike to balance the distractors of {alone:,}, so their wording "
            "may give answers away; --condition blind measures that"
        )
    # Each place once in every four series. A larger limit keeps the earlier, cached questions.
    blocks = (random.Random(block).sample(range(OPTIONS), OPTIONS) for block in range(len(kept)))
    return list(map(Item, kept, chain.from_iterable(blocks))), warnings


def _read(
    file: LogFile, inputs: ReadOptions, scoring: ScoreSettings, warnings: list[str]
) -> Iterator[Series]:
    hide, columns = scoring.mask, None
    if log_suffix(file.path) in TEXT_SUFFIXES:
        with open_text(file.path, inputs) as source:
            columns = one_line(hide(", ".join(column_names(source))), 200) or "none"
            if table := read_table(source):
                warnings += source.take_warnings()
                yield from (_fit_to_send(series, hide) for series in table)
                return
    try:
        for labelled in read_file(file.path, inputs, file.other_pages):
            warnings += labelled.run.warnings
            result = score(labelled.run, scoring)
            yield Series(result.steps.risks, result.description, is_risk=True)
    except NoSuchRun:
        return
    except NotALog:
        if file.named and columns:
            wanted = "a table needs the columns series and description"
            raise InputError(f"{file.path}: it is not a log, and {wanted}; it has {columns}") from None
        if file.named:
            raise


def _fit_to_send(series: Series, hide: Mask) -> Series:
    true, *false = (
        one_line(hide(text), _LONGEST_DESCRIPTION) for text in (series.description, *series.distractors)
    )
    return Series(series.values, true, tuple(false))


def _varied(found: list[Series], generator: random.Random) -> list[Series]:
    """Shuffled, with each description once before any comes again, as many runs are "low throughout"."""
    seen: Counter[str] = Counter()

    def turn(series: Series) -> int:
        seen[series.description] += 1
        return seen[series.description]

    return sorted(generator.sample(found, len(found)), key=turn)


def _in_groups(found: list[Series], false: Distractors) -> Iterator[tuple[Series, list[Series]]]:
    """Each series with the three others of its group, and then those that are in no group.

    The four of a group are each other's distractors, so each description is as often true as any other.
    Otherwise the distractors of a quiet run would be the eventful ones, and the shortest option would win.
    """
    yield from ((series, []) for series in found if series.distractors)
    waiting, missed = [series for series in found if not series.distractors], list[Series]()
    while waiting and len(missed) < _MOST_MISSES:
        group = [waiting.pop(0)]
        for other in waiting[:_MOST_TRIED]:
            if all(false.taken_from(other, one) and false.taken_from(one, other) for one in group):
                group.append(other)
            if len(group) == OPTIONS:
                yield from ((one, [*group[at + 1 :], *group[:at]]) for at, one in enumerate(group))
                waiting = [series for series in waiting if series not in group]
                break
        else:
            missed.append(group[0])
    yield from ((series, []) for series in [*missed, *waiting])


def _three(texts: Iterable[str], true: str) -> tuple[str, ...] | None:
    distinct = {tuple(words(true)): true}
    for text in texts:
        distinct.setdefault(tuple(words(text)), text)
        if len(distinct) == OPTIONS:
            return tuple(distinct.values())[1:]
    return None
