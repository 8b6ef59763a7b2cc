"""Reading TOML that people edit, so that an error can name its line."""

import re
import tomllib
from pathlib import Path
from typing import Any

from safari.errors import InputError

_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*''', re.S
)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        number = line[1] if line else len(text.splitlines())
        raise InputError(f"{path}:{number}: this is not valid TOML: {error}") from error


class TomlLines:
    """Where things stand in valid TOML, which tomllib does not tell. Lines count from 1."""

    def __init__(self, text: str, table: str) -> None:
        """`table` is the name of the file's repeated table, such as the check of [[check]]."""

        def emptied(match: re.Match[str]) -> str:  # a long string may hold what looks like a key
            return "\n" * match[0].count("\n") or match[0]

        self._table = table
        self._lines = _STRING_OR_COMMENT.sub(emptied, text).split("\n")
        self._headers = self._matching(rf"""\s*\[\[\s*["']?{table}["']?\s*\]\]""")

    def of_table(self, index: int) -> int:
        return self._headers[index] if index < len(self._headers) else self.of_key(self._table)

    def of_key(self, key: str, start: int = 1) -> int:
        found = self._matching(rf"""[\s\["']*(?:{self._table}\.)?{re.escape(key)}["']?\s*[=.\]]""")
        return next((number for number in found if number >= start), start)

    def _matching(self, pattern: str) -> list[int]:
        return [number for number, line in enumerate(self._lines, 1) if re.match(pattern, line)]
