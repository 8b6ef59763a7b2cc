"""Checking the gates in pyproject.toml, since one that is ignored lets every run pass."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any

_NUMBERS = ("fail-above", "fail-under")
GATES = (*_NUMBERS, "fail-on", "require", "strict")
_ONLY_OURS = "fail-above"  # coverage, pylint and others have a fail-under or a strict of their own
Takes = Callable[[str | None, str], bool]  # whether a command, or with None any command, has an option


def mistakes(document: dict[str, Any], takes: Takes) -> Iterator[str]:
    """A message for each gate that is misspelt, misplaced or of the wrong type."""
    for table, key, value in _settings(document, ()):
        flag = key.replace("_", "-")
        place = f"[{'.'.join(table)}]" if table else "the top of the file"
        is_ours = table[:2] == ("tool", "safari")
        if not (is_ours or flag == _ONLY_OURS or get_close_matches("safari", _words(table), 1, 0.75)):
            continue
        if flag not in GATES:
            meant = get_close_matches(flag.lower().lstrip("-"), GATES, 1, 0.7)
            if (meant or flag.lower().startswith("fail")) and not takes(None, flag):
                choice = f"Did you mean {meant[0]}?" if meant else f"The gates are: {', '.join(GATES)}"
                yield f"{place} has no setting {key}. {choice}"
        elif not is_ours or len(table) > 3:
            yield f"{key} is under {place}, where safari does not look: put it under [tool.safari.COMMAND]"
        elif len(table) == 3 and not takes(table[2], flag):
            own = [gate for gate in GATES if takes(table[2], gate)]
            cause = (
                f"the gates of {table[2]} are {', '.join(own)}" if own else "that is no command with a gate"
            )
            yield f"{key} has no effect under {place}: {cause}"
        elif wanted := _wanted_type(flag, value):
            yield f"{key} under {place} must be {wanted}, not {str(value).lower()}"


def _settings(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    for key, value in table.items():
        is_gate = key.replace("_", "-") in GATES
        if isinstance(value, dict) and not is_gate:
            yield from _settings(value, (*path, key))
        elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            for each in value:  # [[tool.safari.score]]
                yield from _settings(each, (*path, f"{key}[]"))
        else:
            yield path, key, value


def _words(table: tuple[str, ...]) -> list[str]:
    return "-".join(table[:2]).lower().replace("_", "-").split("-")


def _wanted_type(flag: str, value: Any) -> str | None:
    if flag in _NUMBERS:
        return None if type(value) in (int, float, str) else "a number from 0 to 1"
    if flag == "strict":
        return None if type(value) in (bool, str, int) else "true or false"
    texts = value if flag == "require" and isinstance(value, list) else [value]
    return None if all(isinstance(text, str) and text for text in texts) else "text"
