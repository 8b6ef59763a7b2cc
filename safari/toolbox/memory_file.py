"""`--memory`: the short-term memory, saved as an investigation goes."""

import json
from pathlib import Path
from typing import Any

from safari.errors import UsageError
from safari.loop.transcript import _writing
from safari.masking import mask_json
from safari.storage import check_writable, write_atomically
from safari.toolbox.memory import Memory
from safari.trajectory import Run

MEMORY_VERSION = 1


class MemoryFile:
    """One memory per run, so that notes on one log are never taken for notes on another."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self) -> None:
        """Refuse a wrong file before anything is paid for."""
        self._stored()
        check_writable(self.path)

    def load(self, run: Run, redact: bool) -> Memory | None:
        stored = self._stored().get(self._key(run))
        if redact:  # it may have been saved with --no-redact
            stored = mask_json(stored)
        try:
            return None if stored is None else Memory.from_json(stored, len(run.steps))
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(f"{self.path}: the memory is damaged ({error!r}); mend or remove it") from error

    def holds_another_version_of(self, run: Run) -> bool:
        places = (entry.get("run") for entry in self._stored().values() if isinstance(entry, dict))
        return {"path": run.path, "id": run.id} in places

    def save(self, run: Run, memory: Memory) -> None:
        with _writing:
            entry = {"run": {"path": run.path, "id": run.id}, **memory.to_json()}
            runs = self._stored() | {self._key(run): entry}
            document = {"safari": "memory", "format_version": MEMORY_VERSION, "runs": runs}
            write_atomically(self.path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")

    def _stored(self) -> dict[str, Any]:
        try:
            content = self.path.read_bytes()
            if not content.strip():
                return {}
            document = json.loads(content)
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise UsageError(f"{self.path}: cannot read it as a memory file: {error}") from error
        if not isinstance(document, dict) or document.get("safari") != "memory":
            raise UsageError(f"{self.path} is not one of safari's memory files, so it is left as it is")
        if document.get("format_version") != MEMORY_VERSION or not isinstance(document.get("runs"), dict):
            raise UsageError(
                f"{self.path}: this safari reads memory format {MEMORY_VERSION} only; upgrade it"
            )
        return dict(document["runs"])

    @staticmethod
    def _key(run: Run) -> str:
        return f"{run.sha256}:{run.id}"
