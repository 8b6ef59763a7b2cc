"""A diff within a limit, spending it on the changes to existing source files."""

import re

from safari.text.excerpts import head_and_tail, one_line

_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_GENERATED = re.compile(r"\.(?:lock|bak|orig|log|pyc|min\.js)$|-lock\.|(?:^|/)(?:build|dist|node_modules)/")
_LONG_LINE = re.compile(r"^[+-].{500}", re.MULTILINE)  # as in a parser's tables, or minified code
_TEST = re.compile(r"(?:^|[/_.])(?:tests?|spec)[/_.]")
_SMALLEST_SHARE = 200


def patch_digest(patch: str, width: int) -> str:
    """Files that get no room are named at the end. Scratch scripts are new files, and so come late."""
    files = sorted((part for part in _FILE.split(patch) if part.startswith("diff --git ")), key=_importance)
    shown: list[str] = []
    room = width - min(40 * (len(files) - 1), width // 5)
    for position, file in enumerate(files):
        if shown and room < _SMALLEST_SHARE:
            names = ", ".join(map(_name, files[position:]))
            shown.append(one_line(f"Also changed: {names}", max(width // 5, 60)))
            break
        peers = sum(
            _importance(other)[0] == _importance(file)[0] for other in files[position : position + 20]
        )
        share, hunks = (
            max(room // peers, min(room, _SMALLEST_SHARE)),
            file[max(file.find("\n@@"), 0) :].strip(),
        )
        if len(hunks) > share:
            hunks = "\n".join(line for line in hunks.split("\n") if line.startswith(("+", "-", "@@")))
        shown.append(f"{_name(file)}:\n{head_and_tail(hunks, share)}")
        room -= len(shown[-1])
    return "\n".join(shown)


def _name(file: str) -> str:
    return file.partition("\n")[0].rpartition(" b/")[2].strip()


def _importance(file: str) -> tuple[int, int]:
    """Lower comes first; of one kind, the shorter change."""
    name, header = _name(file), file[:600].partition("\n@@")[0]
    if _GENERATED.search(name) or "\nBinary files" in header or _LONG_LINE.search(file):
        return 3, len(file)
    is_added_or_removed = "\nnew file" in header or "\ndeleted file" in header
    return (2 if is_added_or_removed else 1 if _TEST.search(name) else 0), len(file)
