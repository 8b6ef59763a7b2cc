"""Running the user's commands, and ending all that they started."""

import asyncio
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from safari.errors import UsageError
from safari.masking import Mask
from safari.replaying.deaths import last_words
from safari.replaying.printing import Printed

T = TypeVar("T")
Command = str | Sequence[str | os.PathLike[str]]
# Where a command's output is shown. Unless that is nowhere, the command keeps our standard input too.
Shown = Literal["as_usual", "on_standard_error", "nowhere"]

_GRACE_SECONDS = 2
_CANNOT_RUN = (126, 127)  # a shell's codes for "not executable" and "not found"
# Kills a process group when its own input closes, which happens even if safari is killed with SIGKILL.
_WATCHER = 'read group && { read _; kill -s KILL -- "-$group"; }'


class Ended(NamedTuple):
    code: int  # as a shell gives it
    printed: str  # the end of it


def checked_command(command: Command, folder: Path | None = None) -> list[str]:
    """The command's words. A string is split as a shell would split it, and nothing in it is expanded."""
    if sys.platform == "win32":
        raise UsageError("recording and replaying need Linux, macOS or WSL")
    try:
        words = shlex.split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
    except ValueError as error:
        raise UsageError(f"cannot split the command into words: {error}") from error
    if not words:
        raise UsageError("give the agent's command after --, such as: -- python agent.py")
    program = words[0]
    file = (folder or Path.cwd()) / program
    if shutil.which(file if "/" in program else program) is None:
        if os.path.isfile(file):  # noqa: PTH113 - never raises
            raise UsageError(f"cannot run {program}: put its interpreter first, as in: python agent.py")
        hint = "; give its words after -- without quotes around them" if " " in program else ""
        raise UsageError(f"cannot run {program}: no such command{hint}")
    return words


class Commands(ExitStack):
    """The commands of one run. A server that one leaves running serves the next, and ends with the block."""

    def __init__(self, shown: Shown, folder: Path | None = None) -> None:
        super().__init__()
        self._shown, self._folder = shown, folder
        self.started: list[int] = []  # the ids of the processes

    async def run(
        self, words: Sequence[str], variables: Mapping[str, str], *, is_agent: bool = True
    ) -> Ended:
        """An agent that is shown has our standard output to itself, so only its errors are kept."""
        printed, shown_on = Printed(), 1 if self._shown == "as_usual" else 2
        if self._shown == "nowhere":
            output = errors = self.enter_context(printed.channel(None))
        else:
            errors = self.enter_context(printed.channel(2, as_terminal=is_agent))
            output = shown_on if is_agent else self.enter_context(printed.channel(shown_on))
        code = await self._run(words, variables, output, errors)
        printed.catch_up()
        return Ended(code, printed.text)

    async def _run(self, words: Sequence[str], variables: Mapping[str, str], output: int, errors: int) -> int:
        watcher = self.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", _WATCHER],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        )
        try:
            process = await asyncio.create_subprocess_exec(
                *words,
                cwd=self._folder,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL if self._shown == "nowhere" else None,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"cannot run {words[0]}: {error.strerror or error}") from error
        self.started.append(process.pid)
        assert watcher.stdin
        watcher.stdin.write(b"%d\n" % process.pid)
        try:
            code = await process.wait()
        except asyncio.CancelledError:
            await _interrupt(process)
            raise
        try:
            os.killpg(process.pid, 0)
        except OSError:  # the group is empty, and its number may go to a stranger
            watcher.kill()
        return code if code >= 0 else 128 - code

    async def run_shell(self, flag: str, line: str, variables: Mapping[str, str]) -> Ended:
        """Run the line of `--check` or `--reset`. A mistyped one must not read as the agent failing."""
        ended = await self.run(["/bin/sh", "-c", line], variables, is_agent=False)
        if ended.code in _CANNOT_RUN:
            raise UsageError(f"the shell cannot run the command of {flag} (exit code {ended.code}): {line}")
        return ended

    async def reset(self, line: str | None, variables: Mapping[str, str], mask: Mask) -> None:
        if line:
            code, printed = await self.run_shell("--reset", line, variables)
            if code:
                raise UsageError(f"the command of --reset exited with {code}{last_words(mask(printed))}")


async def _interrupt(process: asyncio.subprocess.Process) -> None:
    """Send Ctrl-C, and soon kill what is left: also tools that have left the command's process group."""
    import psutil

    family = []
    with suppress(psutil.Error, ProcessLookupError, PermissionError):
        leader = psutil.Process(process.pid)
        family = [leader, *leader.children(recursive=True)]
        os.killpg(process.pid, signal.SIGINT)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        await process.wait()


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Run on a loop and a thread of its own, as the caller may have a loop. Ctrl-C lets it clean up first."""
    started: Future[asyncio.Task[T]] = Future()
    ended = threading.Event()

    async def main() -> None:
        started.set_result(task := asyncio.create_task(work))
        await asyncio.wait([task])

    def serve() -> None:
        try:
            asyncio.run(main())
        finally:
            ended.set()

    threading.Thread(target=serve, daemon=True).start()
    task = started.result()
    try:
        while not ended.wait(0.1):  # an endless wait would miss a signal that lands on another thread
            pass
    except BaseException:
        with suppress(RuntimeError):  # the loop has just closed
            task.get_loop().call_soon_threadsafe(task.cancel)
        ended.wait()
        raise
    return task.result()
