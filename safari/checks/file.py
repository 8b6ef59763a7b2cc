"""The file of checks: TOML that people edit, so errors give a line and appending changes no earlier byte."""

import codecs
import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from safari.checks.check import BadCheck, Check, suggestion
from safari.checks.toml_lines import TomlLines, parse_toml
from safari.errors import InputError
from safari.storage import locked, write_atomically
from safari.text.decoding import code_page, decode, decode_utf8

FORMAT_VERSION = 1
_TOP_KEYS = ("format_version", "check")
# Python's "utf-16" would put another mark before the added text.
_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def load_checks(path: Path) -> tuple[Check, ...]:
    if checks := _parse(_text_of(_read(path), path), path):
        return checks
    raise InputError(f"{path} holds no [[check]], so every run would pass. `safari pin` adds one")


def existing_checks(path: Path) -> tuple[Check, ...]:
    """Those of a file that is about to be added to, and may not be there yet."""
    return _parse(_text_of(_read(path), path), path) if path.is_file() else ()


def append_check(path: Path, check: Check, comment: str = "") -> tuple[Check, bool]:
    """The check as the file now has it, and whether it was added: the same rule is never added twice."""
    with locked(path):
        return _append(path, check, comment)


def _append(path: Path, check: Check, comment: str) -> tuple[Check, bool]:
    data = _read(path) if path.is_file() else b""
    text = _text_of(data, path)
    known = _parse(text, path)
    if same := next((each for each in known if each.rule == check.rule), None):
        return same, False
    added = _section(text, replace(check, name=_free_name(check.name, known)), comment)
    try:
        written = _parse(text + added, path)[-1]
    except InputError as error:  # as in `check = [{...}]`, which TOML lets nothing extend
        raise InputError(f"cannot add to {path}: write each of its checks under [[check]]") from error
    write_atomically(path, data + _encoded_like(data, added))
    return written, True


def _free_name(wanted: str, known: Iterable[Check]) -> str:
    taken = {check.name for check in known}
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted} ({number})"
    return name


def _section(text: str, check: Check, comment: str) -> str:
    """What to put after `text`, in its own line endings."""
    added = "\n" if text and not text.endswith("\n") else ""
    if not tomllib.loads(text):
        added += f"format_version = {FORMAT_VERSION}\n"
    if not (text + added).replace("\r", "").endswith("\n\n"):
        added += "\n"
    if comment:
        added += f"# {_escaped(comment)}\n"
    added += as_toml(check)
    return added.replace("\n", "\r\n") if "\r\n" in text else added


def as_toml(check: Check) -> str:
    lines = (f"{key} = {_quoted(value)}\n" for key, value in check.to_table().items())
    return "[[check]]\n" + "".join(lines)


def _quoted(text: str) -> str:
    return '"' + _escaped(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _escaped(text: str) -> str:
    return "".join(each if each.isprintable() else _escape(each) for each in text)


def _escape(characters: Iterable[str]) -> str:
    return "".join(f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}" for code in map(ord, characters))


def _encoded_like(data: bytes, added: str) -> bytes:
    encoding = next(
        (name for mark, name in _WIDE.items() if data.startswith(mark)), json.detect_encoding(data)
    )
    if not encoding.startswith("utf-8"):
        return added.encode(encoding)
    if decode_utf8(data)[1] is not None:  # a Windows code page, of which only ASCII is safe to add to
        added = re.sub(r"[^\x00-\x7f]+", lambda match: _escape(match[0]), added)
    return added.encode()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the checks in {path}: {error.strerror or error}") from error


def _text_of(data: bytes, path: Path) -> str:
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        if error.encoding != "utf-8":
            raise InputError(f"{path} is damaged {error.encoding} text (byte {error.start})") from error
        return data.removeprefix(codecs.BOM_UTF8).decode(code_page(data) or "utf-8", "replace")


def _parse(text: str, path: Path) -> tuple[Check, ...]:
    document, lines = parse_toml(text, path), TomlLines(text, "check")
    version = document.get("format_version", FORMAT_VERSION)
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        advice = "upgrade safari" if type(version) is int and version > 0 else "write format_version = 1"
        raise InputError(
            f"{path}:{lines.of_key('format_version')}: format_version is {version!r}, and this safari reads "
            f"checks up to version {FORMAT_VERSION}: {advice}"
        )
    for key in document:
        if key not in _TOP_KEYS:
            choices = suggestion(key, _TOP_KEYS, "keys outside a [[check]]")
            raise InputError(f"{path}:{lines.of_key(key)}: unknown key {key!r}. {choices}")
    tables = document.get("check", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(
            f"{path}:{lines.of_key('check')}: each check starts with [[check]], in double brackets"
        )
    checks: dict[str, Check] = {}
    for index, table in enumerate(tables):
        start = lines.of_table(index)
        try:
            check = Check.from_table(table, f"{path}:{start}")
            if check.name in checks:
                raise BadCheck(f"the check at {checks[check.name].place} has the same name", "name")
        except BadCheck as error:
            which = f'"{table["name"]}"' if isinstance(table.get("name"), str) else index + 1
            number = lines.of_key(error.key, start) if error.key else start
            raise InputError(f"{path}:{number}: check {which}: {error}") from error
        checks[check.name] = check
    return tuple(checks.values())
