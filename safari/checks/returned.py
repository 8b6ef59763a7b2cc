"""What a tool gave back, and whether it is the source of a value."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from safari.checks.rows import Named, Table, tables_in, with_rows
from safari.checks.values import as_number, dig, find_whole, numbers_in, scalars, whole_words
from safari.trajectory import ToolResult

_LONGEST_PYTHON_VALUE = 100_000
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
_ERROR_OPENING = re.compile(r"\s*(?:\w*error|\w*exception|failed)\s*[:!-]", re.IGNORECASE)
_PLAIN_WORD, _EXPONENT = re.compile(r"[\w @.#-]+", re.ASCII), re.compile(r"\d[eE][-+]?\d")
_DENIALS = frozenset({"no", "not", "none", "unknown", "invalid", "missing", "cannot", "not_found", "error"})


@dataclass(frozen=True)
class Returned:
    step: int
    result: ToolResult
    text: str
    asked: Any  # the arguments of its call, or None where the log lacks the call
    narrowed: Any = None  # its value with only the rows that some call names
    row_ids: tuple[str, ...] = ()  # of those rows

    @cached_property
    def value(self) -> Any:
        """Parsed, if it is JSON or a dict as Python prints it. Otherwise its text."""
        if self.narrowed is not None:
            return self.narrowed
        with suppress(ValueError, RecursionError):
            return json.loads(self.text)
        if self.text.startswith(("{'", "[{'", "['")) and len(self.text) < _LONGEST_PYTHON_VALUE:
            with suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
                return json.loads(json.dumps(ast.literal_eval(self.text)))
        return self.text

    @cached_property
    def tables(self) -> list[Table]:
        return list(tables_in(self.value, self.result.name or ""))

    def about(self, named: list[Named]) -> "Returned":
        """With each list cut down to the rows that a call names. A list that has none of them stays whole."""
        value, row_ids = self.value, []
        for table in self.tables:
            if table.keys is not None and (ids := table.ids_among(named)):
                value = with_rows(value, table.keys, [table.rows[each] for each in ids])
                row_ids += ids
        return replace(self, narrowed=value, row_ids=tuple(row_ids)) if row_ids else self

    @cached_property
    def terms(self) -> set[str | float]:
        """Its values, words and numbers, by which results are indexed."""
        return {*self._values, *whole_words(self._prose), *numbers_in(self._prose)}

    def may_hold(self, wanted: str) -> bool:
        """A quick test on the text, which rules most results out before they are parsed."""
        if as_number(wanted) is not None:
            whole_part = wanted.lstrip("-").partition(".")[0]
            return whole_part[-3:] in self.text or _EXPONENT.search(self.text) is not None
        is_never_escaped = _PLAIN_WORD.fullmatch(wanted) and "\\u00" not in self.text
        return not is_never_escaped or wanted in self.text or wanted in ("True", "False")

    def supplies(self, wanted: str) -> bool:
        """Neither an error nor an echo of the call supplies a value: "no card mc-9" only repeats it."""
        if self.is_error or not self._holds(wanted):
            return False
        return wanted not in self._asked_values or self.tells_more

    @cached_property
    def is_error(self) -> bool:
        if self.result.is_error or dig(self.value, ("error",)):
            return True
        return isinstance(self.value, str) and _ERROR_OPENING.match(self.value) is not None

    def _holds(self, wanted: str) -> bool:
        """Whether the value is one of the result's own, or stands whole in its text."""
        if wanted in self._values:
            return True
        number = as_number(wanted)
        term = wanted if number is None else number  # as text, 200 would be a word of "1,200"
        return term in self.terms or find_whole(self._prose, wanted) is not None

    @cached_property
    def _values(self) -> dict[str, None]:
        return dict.fromkeys(str(each).strip() for each in scalars(self.value, with_keys=True))

    @cached_property
    def _prose(self) -> str:
        return "\n".join(self._values)

    @cached_property
    def _asked_values(self) -> set[str]:
        return {str(each).strip() for each in scalars(self.asked)}

    @cached_property
    def tells_more(self) -> bool:
        """Whether it says something that the call did not, other than that nothing was found."""
        asked_words = set(whole_words("\n".join(self._asked_values).lower()))
        told = "\n".join(str(each) for each in scalars(self.value) if each)
        for line in told.lower().splitlines():
            own_words = set(whole_words(line)) - asked_words
            if own_words and own_words.isdisjoint(_DENIALS):
                return True
        return False
