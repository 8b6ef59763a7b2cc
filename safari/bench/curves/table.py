"""A CSV of series with their descriptions: a series in one cell, across columns, or down rows."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from safari.readers.bytes.source import Source
from safari.readers.bytes.tables import Row, find_header, read_rows
from safari.stats.metrics import Floats
from safari.text.excerpts import one_line

_DESCRIPTION = ("description", "descriptions", "desc", "caption", "annotation", "summary", "text", "label")
_VALUES = (
    "values",
    "value",
    "time_series",
    "timeseries",
    "series",
    "curve",
    "risks",
    "risk",
    "data",
    "ts",
    "y",
)
_NAME = ("id", "series_id", "series", "name")
_STEP = ("step", "t", "time", "x")
_DISTRACTOR = re.compile(r"(?:distractor|false|wrong)\w*")
_NUMBERED = re.compile(r"(?:[tvxy]|step|time|value)?_?\d+")
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")
_WRAPPING = re.compile(r"(?:np\.)?(?:float|int)\d+\(|(?:np\.)?array|tensor|,\s*dtype=\S+|[][(){}\"']")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Series:
    values: Floats  # NaN where one is missing
    description: str
    distractors: tuple[str, ...] = ()  # descriptions that are false of it
    is_risk: bool = False


def read_table(source: Source) -> list[Series] | None:
    """None if the file has no such columns."""
    header = find_header(source, lambda names: bool(_first(_DESCRIPTION, names) and _value_columns(names)))
    if header is None:
        return None
    rows = list(read_rows(source, *header))
    if not rows:
        raise source.error("there are no series under the header")
    names = list(dict.fromkeys(name for _, cells in rows for name in cells))
    said, columns = _first(_DESCRIPTION, names), _value_columns(names)
    values = {line: _values(source, (line, cells), columns) for line, cells in rows}
    is_long = all(len(one) <= 1 for one in values.values())
    found = []
    for group in _rows_by_series(rows, names) if is_long else [[row] for row in rows]:
        line, cells = next((row for row in group if row[1].get(said, "").strip()), group[0])
        joined = np.array([value for at, _ in group for value in values[at] or [math.nan]])
        if not cells.get(said, "").strip():
            raise source.error("the series has no description", line)
        if np.isfinite(joined).sum() < 2:
            raise source.error("a series needs two numbers or more, such as [0.1, 0.4, 0.9]", line)
        given = [cell for name, cell in cells.items() if _DISTRACTOR.fullmatch(name) and cell.strip()]
        found.append(Series(joined, cells[said], tuple(given)))
    return found


def _first(wanted: Iterable[str], names: list[str]) -> str:
    return next((name for name in wanted if name in names), "")


def _value_columns(names: list[str]) -> list[str]:
    numbered, single = [name for name in names if _NUMBERED.fullmatch(name)], _first(_VALUES, names)
    return numbered if len(numbered) > 2 else [single] if single else []


def _values(source: Source, row: Row, columns: list[str]) -> list[float]:
    line, cells = row
    if cells[""]:
        raise source.error("there are more cells than columns; put the series and the text in quotes", line)
    if len(columns) == 1:
        parts = _split(cells.get(columns[0], ""))
    else:
        parts = [cells.get(name, "").strip() for name in columns]
    while parts and not parts[-1]:  # a shorter series, among longer ones
        parts.pop()
    return [_number(source, line, part) for part in parts]


def _split(cell: str) -> list[str]:
    """As JSON, Python, NumPy or a person writes a list: `[1, 2]`, `array([1. 2.])`, `1;2`, `0,5 0,7`."""
    text = _WRAPPING.sub("", cell).strip()
    parts = re.split(r"\s*[;|]\s*|\s+", text)
    if all("," not in part or _DECIMAL_COMMA.fullmatch(part) for part in parts):
        return parts
    return re.split(r"\s*[,;|]\s*|\s+", text)


def _number(source: Source, line: int, part: str) -> float:
    if part.lower() in _MISSING:
        return math.nan
    if part in ("...", "…"):
        raise source.error("the series was saved with its middle left out; save it with .tolist()", line)
    try:
        number = float(part.replace(",", ".").replace("−", "-").removesuffix("%"))
    except ValueError:
        number = math.inf
    if not abs(number) < 1e100:
        raise source.error(f"{one_line(part, 40)!r} in the series is not a usable number", line)
    return number


def _rows_by_series(rows: list[Row], names: list[str]) -> Iterable[list[Row]]:
    """Each row is one value, of the series with its id or description. A blank one repeats the last."""
    key = _first((name for name in _NAME if name not in _value_columns(names)), names)
    groups, latest = defaultdict(list), ""
    for row in rows:
        latest = row[1].get(key or _first(_DESCRIPTION, names), "").strip() or latest
        groups[latest].append(row)
    step = _first(_STEP, names)
    if step and all(cells.get(step, "").strip().isdecimal() for _, cells in rows):
        return [sorted(group, key=lambda row: int(row[1][step])) for group in groups.values()]
    return groups.values()
