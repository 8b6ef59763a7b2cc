"""Changes to files, in one form, whichever tool or command made them."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from safari.detectors.coding.shell import Command, git_command

if TYPE_CHECKING:
    from unidiff.patch import PatchSet

_OLD_KEYS = ("old_string", "old_str", "oldString", "oldText", "old_text", "search", "old")
_NEW_KEYS = ("new_string", "new_str", "newString", "newText", "new_text", "replace", "new", "insert_text")
_WHOLE_KEYS = ("content", "file_text", "contents")
_ENVELOPE_FILE = re.compile(r"^\*\*\* (Update|Add|Delete) File: (.+)\n?", re.MULTILINE)
_SEARCH_AND_REPLACE = re.compile(r"^[<-]{7} SEARCH\n(.*?)^={7}\n(.*?)^[>+]{7} REPLACE", re.M | re.S)
_SED = re.compile(
    r"""\s*(?:/(?P<address>(?:\\.|[^/\\])*)/|\d+|\$)?(?P<range>,(?:/(?:\\.|[^/\\])*/|\+?\d+|\$))?\s*
    (?: s(?P<bar>[^\w\s\\])(?P<old>(?:\\.|(?!(?P=bar))[^\\])*)
         (?P=bar)(?P<new>(?:\\.|(?!(?P=bar))[^\\])*)(?P=bar)\w*
      | (?P<verb>[iac])\\?\n?(?P<text>.*) | (?P<deletes>d) )\s*(?:;|$)""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(slots=True)
class Edit:
    """`old` became `new`. Both may hold lines that did not change."""

    path: str
    old: str = ""
    new: str = ""
    is_whole: bool = False  # `new` is all of the file, and the call does not say what was there
    deletes_file: bool = False


def file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def _first(arguments: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def edits_of_tool(path: str, arguments: Any) -> Iterator[Edit]:
    if not isinstance(arguments, dict):
        yield from edits_of_patch(str(arguments))
        return
    parts = arguments.get("edits")
    for part in parts if isinstance(parts, list) else [arguments]:
        if not isinstance(part, dict):
            continue
        old, new = _first(part, _OLD_KEYS), _first(part, _NEW_KEYS)
        if old is not None or new is not None:
            yield Edit(path, old or "", new or "")
        elif (whole := _first(part, _WHOLE_KEYS)) is not None:
            yield Edit(path, new=whole, is_whole=True)
        elif patch := _first(part, ("patch", "input", "diff", "patchText", "command")):
            yield from (Edit(path, *pair) for pair in _SEARCH_AND_REPLACE.findall(patch))
            yield from edits_of_patch(patch)


def parse_diff(text: str) -> "PatchSet | None":
    """None if it is malformed."""
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    try:
        return PatchSet(text)
    except UnidiffParseError:
        return None


def _of_hunk(path: str, lines: list[str]) -> Edit:
    old, new = ("\n".join(line[1:] for line in lines if line[:1] in (" ", sign)) for sign in "-+")
    return Edit(path, old, new)


def edits_of_patch(text: str) -> Iterator[Edit]:
    """Of a unified diff, or of the `*** Begin Patch` form that `apply_patch` takes."""
    parts = _ENVELOPE_FILE.split(text)
    for verb, path, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        for hunk in body.replace("\n@@", "\n\0 ").removeprefix("@@").split("\0"):
            edit = _of_hunk(path.strip(), hunk.split("\n"))
            edit.is_whole, edit.deletes_file = verb == "Add", verb == "Delete"
            yield edit
    if len(parts) == 1 and "\n+++ " in text:
        for file in parse_diff(text) or ():
            if file.target_file == "/dev/null":
                yield Edit(file.path, deletes_file=True)
                continue
            for lines in file:
                yield _of_hunk(file.path, [f" {lines.section_header}", *str(lines).split("\n")[1:]])


def edits_of_command(command: Command) -> Iterator[Edit]:
    program, git = command.program, git_command(command)
    if program in ("rm", "unlink") or (git and git.program == "rm" and "--cached" not in git.arguments):
        yield from (Edit(path, deletes_file=True) for path in (git or command).operands)
    elif program in ("sed", "perl") and command.has_flag("i", "--in-place"):
        yield from _of_sed(command)
    elif applies_patch(command):
        if not (program != "apply_patch" and command.has_flag("R", "--reverse")):
            yield from edits_of_patch(command.stdin or "".join(command.operands[:1]))
    elif program.startswith("python") and (code := command.stdin or "".join(command.operands[:1])):
        yield from _of_python(code)
    elif (text := command.printed()) is not None:
        path = "".join(command.operands[:1]) if program == "tee" else command.output
        if path:
            yield Edit(path, new=text, is_whole=not (command.appends or "-a" in command.arguments))


def applies_patch(command: Command) -> bool:
    if not {"--check", "--dry-run", "--stat"}.isdisjoint(command.arguments):
        return False
    git = git_command(command)
    return git.program == "apply" if git else command.program in ("patch", "apply_patch")


def _literal(pattern: str) -> str:
    """The text that a simple pattern matches."""
    pattern = re.sub(r"^\^|\$$|\.\*|\\s[*+]|\\[1-9]", "", pattern)
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] in "n\n" else match[1], pattern, flags=re.DOTALL)


def _of_sed(command: Command) -> Iterator[Edit]:
    words = command.arguments
    operands = [word for word in command.operands if word]  # BSD's `-i ''` gives an empty one
    scripts = [words[at + 1] for at, word in enumerate(words[:-1]) if word == "-e"] or operands[:1]
    for path in (word for word in operands if word not in scripts):
        for script in scripts:
            at = 0
            while at < len(script) and (match := _SED.match(script, at)):
                at, address = match.end(), _literal(match["address"] or "")
                if match["bar"]:
                    old = _literal(match["old"])
                    new = _literal(re.sub(r"(?<!\\)&", "\0", match["new"])).replace("\0", old)
                    yield Edit(path, old or address, new if old else new + address)
                elif match["deletes"]:
                    yield Edit(path, address)
                else:
                    text = _literal(match["text"])
                    lines = {"i": f"{text}\n{address}", "a": f"{address}\n{text}", "c": text}
                    yield Edit(path, address, lines[match["verb"]])
            if at == 0:
                yield Edit(path)


def _of_python(code: str) -> Iterator[Edit]:
    """Of a script that opens one file, calls `replace` with literal texts, and writes it back."""
    if ".replace(" not in code or ".write" not in code:
        return
    try:
        with warnings.catch_warnings(action="ignore"):  # of bad escapes in the agent's code
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    names: dict[str, ast.expr | None] = {}
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
            names[name.id] = None if name.id in names else node.value

    def text(node: ast.expr) -> str | None:
        value = names.get(node.id) if isinstance(node, ast.Name) else node
        return value.value if isinstance(value, ast.Constant) and isinstance(value.value, str) else None

    calls = [
        (getattr(node.func, "attr", None) or getattr(node.func, "id", None), [*map(text, node.args)])
        for node in nodes
        if isinstance(node, ast.Call) and node.args
    ]
    paths = {texts[0] for function, texts in calls if function in ("open", "Path") and texts[0]}
    for function, (old, *rest) in calls if len(paths) == 1 else ():
        if function == "replace" and old and rest and rest[0] is not None:
            yield Edit(min(paths), old, rest[0])
