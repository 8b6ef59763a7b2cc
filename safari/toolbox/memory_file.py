"""`--memory`: the short-term memory, saved as an investigation goes."""

from pathlib import Path
from typing import TypedDict

from safari.masking import Mask
from safari.storage import StoredFormat, check_writable, locked, read_text
from safari.toolbox.memory import Memory, MemoryJson
from safari.trajectory import Run


class _Entry(MemoryJson):
    run: dict[str, str]  # its path and id, and the request if one was chosen


class _Content(TypedDict):
    runs: dict[str, _Entry]  # by "SHA256:ID", so that notes on one log are never taken for notes on another


_FORMAT = StoredFormat("memory", 1, _Content, private=True)


class MemoryFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self) -> None:
        """Refuse a wrong file before anything is paid for."""
        self._entries()
        check_writable(self.path)

    def load(self, run: Run, mask: Mask) -> Memory | None:
        """The run's memory. It is masked anew, as it may have been saved with --no-redact."""
        entry = self._entries().get(_key(run))
        return Memory.from_json(mask.knowing(run).json(entry), len(run.steps)) if entry else None

    def holds_another_version_of(self, run: Run) -> bool:
        return any(entry["run"] == _name(run) for entry in self._entries().values())

    def save(self, run: Run, memory: Memory) -> None:
        entry: _Entry = {"run": _name(run), **memory.to_json()}
        with locked(self.path):  # the runs of a batch share the file
            _FORMAT.save(self.path, {"runs": self._entries() | {_key(run): entry}})

    def _entries(self) -> dict[str, _Entry]:
        is_blank = not self.path.exists() or not read_text(self.path, _FORMAT.error).strip()
        return {} if is_blank else _FORMAT.load(self.path)["runs"]


def _key(run: Run) -> str:
    """Each request has notes of its own, as they answer another question."""
    return f"{run.sha256}:{run.id}" + (f":request {run.request.number}" if run.request else "")


def _name(run: Run) -> dict[str, str]:
    return {"path": run.path, "id": run.id} | ({"request": str(run.request.number)} if run.request else {})
