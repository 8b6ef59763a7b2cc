"""What the server may read, and where it may save."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from safari.readers import find_files
from safari.readers.newest_log import logs_of_project
from safari.toolbox.view import BadCall


class Places:
    """The given folders. With none, the working folder and this project's sessions."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.has_sessions = not folders
        self._roots = [folder.resolve() for folder in folders or [Path.cwd()]]

    def sessions(self) -> list[tuple[float, Path]]:
        """The newest first, with their times. They are looked for anew, as more may have begun."""
        if not self.has_sessions:
            raise BadCall("I was started with folders, and read no sessions outside them: give a `path`.")
        if not (found := list(logs_of_project())):
            raise BadCall(f"No coding agent's session belongs to {Path.cwd()}: give the `path` of a log.")
        return found

    def file_and_run(self, path: str, run: str | None) -> tuple[Path, str | None]:
        """The path may be `FILE#ID`, as safari's commands print it."""
        with suppress(BadCall):
            return self.readable(path), run
        file, _, named = path.partition("#")
        if self.has_sessions and any(str(log) == path for _, log in logs_of_project()):
            # A database holds other projects' sessions too, so the listed id is the only one to be had.
            return (Path(path), run) if Path(path).is_file() else (Path(file), named)
        return self.readable(file), run or named

    def readable(self, path: str) -> Path:
        """Links are followed first, and a path outside gets the same answer whether it exists or not."""
        try:
            places = ((start / path).resolve() for start in (*self._roots, Path()))
            inside = list(filter(self._is_inside, places))
            found = next((place for place in inside if place.is_file() or place.is_dir()), None)
        except (OSError, ValueError, RuntimeError):
            found = None
        if found is None:
            raise BadCall(f"No such file below the folders that I may read: {self._named}.")
        return found

    def logs_in(self, folder: Path, most: int) -> list[str]:
        """Just the folder itself, where it is one run, as a job's trial is."""
        found = (Path(file.path) for file in find_files([folder]))
        return [str(path) for path in islice(filter(self.is_wholly_inside, found), most)]

    def is_wholly_inside(self, path: Path) -> bool:
        """Whether no link in it leads out."""
        links = (each for each in path.rglob("*") if each.is_symlink()) if path.is_dir() else ()
        return all(self._is_inside(each.resolve()) for each in (path, *links))

    def new_file(self, name: str, suffix: str) -> Path:
        try:
            path = (self._roots[0] / name).resolve()
            is_taken = self._is_inside(path) and path.exists()
        except (OSError, ValueError, RuntimeError) as error:
            raise BadCall(f"That is no usable name for a file: {error}") from error
        if not self._is_inside(path) or path.suffix != suffix:
            raise BadCall(f"Give a name that ends in {suffix}, below {self._named}.")
        if is_taken:
            raise BadCall(f"{path} exists, and I replace no file: give another name.")
        return path

    @property
    def _named(self) -> str:
        return ", ".join(map(str, self._roots))

    def _is_inside(self, resolved: Path) -> bool:
        return any(resolved.is_relative_to(root) for root in self._roots)
