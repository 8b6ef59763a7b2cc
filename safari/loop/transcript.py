"""The files that an investigation keeps as it goes: `--memory` and `--transcript`."""

import json
import threading
from dataclasses import asdict
from pathlib import Path

from safari.errors import UsageError
from safari.llm.messages import Reply, Request
from safari.storage import write_atomically
from safari.trajectory import Run

TRANSCRIPT_VERSION = 1
_writing = threading.Lock()  # the runs of a batch share these files


class Transcript:
    """A JSON line per model call, with what was new in the request, and the reply."""

    def __init__(self, path: Path, run: Run) -> None:
        self.path = path
        self._run = {"path": run.path, "id": run.id}
        self._calls = 0

    def record(self, purpose: str, request: Request, reply: Reply) -> None:
        self._calls += 1
        is_new = len(request.messages) == 1
        line = {
            "safari": "transcript",
            "format_version": TRANSCRIPT_VERSION,
            "run": self._run,
            "call": self._calls,
            "purpose": purpose,
            "new_conversation": is_new,
            "system": request.system if is_new else None,
            "sent": asdict(request.messages[-1]),
            "reply": {key: value for key, value in asdict(reply).items() if key != "native"},
        }
        try:
            with _writing, self.path.open("a", encoding="utf-8", errors="replace") as file:
                file.write(json.dumps(line, ensure_ascii=False) + "\n")
        except OSError as error:
            raise UsageError(f"cannot write {self.path}: {error.strerror}") from error


def start_transcript(path: Path) -> None:
    """Empty an earlier transcript, but never a file of another kind."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not file.read(40).startswith(b'{"safari": "transcript"'):
                raise UsageError(f"{path} exists and is not a transcript, so it is left as it is")
    write_atomically(path, "")
