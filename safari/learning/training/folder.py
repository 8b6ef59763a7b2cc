"""The output folder: which training it belongs to, and how far that came."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from safari.errors import UsageError
from safari.learning.rows import Row
from safari.learning.training.options import TrainingSettings, flag
from safari.learning.training.result import Training
from safari.storage import StoredFormat, check_writable, locked


@dataclass(frozen=True)
class _Record:
    settings: TrainingSettings
    rows: str  # a hash of their content
    result: Training | None = None  # once the adapter is saved


_FORMAT = StoredFormat("training", 1, _Record)


class Folder:
    """Refuses a folder that holds anything but this training, or one that saved nothing."""

    def __init__(self, path: Path, settings: TrainingSettings, rows: list[Row]) -> None:
        self.path, self._file = path, path / "safari-training.json"
        content = json.dumps(
            [(row.prompt, row.completion, row.tools, row.is_cgd, row.is_undesirable) for row in rows]
        )
        self._record = _Record(settings, hashlib.sha256(content.encode()).hexdigest())
        self.finished: Training | None = None
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file, and -o takes a folder")
        check_writable(self._file)
        if self._file.exists():
            earlier = _FORMAT.load(self._file)
            if earlier.result or self.checkpoint():
                self._refuse_if_other(earlier)
            if (path / "adapter_model.safetensors").exists():
                self.finished = earlier.result
        elif any(path.glob("[!.]*")):
            raise UsageError(f"{path} holds other files, so it is left as it is: give -o a new folder")

    def checkpoint(self) -> Path | None:
        """The newest that is whole. The trainer writes its state last, so a kill shows there."""
        whole = {}
        for file in self.path.glob("checkpoint-*/trainer_state.json"):
            with suppress(ValueError):
                state = json.loads(file.read_bytes())
                if state["global_step"] < state["max_steps"]:  # from the last, it would take a step too many
                    whole[state["global_step"]] = file.parent
        return whole[max(whole)] if whole else None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with locked(self._file, wait=False):
            _FORMAT.save(self._file, self._record)
            yield

    def finish(self, result: Training) -> None:
        _FORMAT.save(self._file, replace(self._record, result=result))
        for checkpoint in self.path.glob("checkpoint-[0-9]*"):
            shutil.rmtree(checkpoint, ignore_errors=True)

    def _refuse_if_other(self, earlier: _Record) -> None:
        now = asdict(self._record.settings)
        changes = [
            f"{flag(name)} was {_shown(value)}, and is now {_shown(now[name])}"
            for name, value in asdict(earlier.settings).items()
            if value != now[name]
        ]
        if changes or earlier.rows != self._record.rows:
            raise UsageError(
                f"{self.path} holds another training ({'; '.join(changes) or 'the rows differ'}). "
                "Resume it with the same rows and settings, or give -o a new folder"
            )


def _shown(value: object) -> object:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "not given" if value is None else value
