"""Running clients: a few at a time, and leaving none behind."""

import atexit
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from safari.llm.agents.agent import Launch

# However many runs, questions and pieces are under way: each client takes hundreds of megabytes.
MOST_AT_ONCE = 4
_slots = threading.BoundedSemaphore(MOST_AT_ONCE)
_running: set[subprocess.Popen[bytes]] = set()


class Ended(NamedTuple):
    code: int
    output: str
    errors: str


def run(program: str, launch: Launch, workspace: Path, timeout: float) -> Ended:
    """Raises subprocess.TimeoutExpired. The wait for a free slot does not count."""
    # What it leaves in its temporary folder, such as a report with the prompt, is deleted with ours.
    ours = {"PWD": str(workspace)} | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(workspace.parent))
    variables = {**os.environ, **ours, **launch.variables}
    with (
        _slots,
        subprocess.Popen(
            [program, *launch.arguments],
            cwd=workspace,
            env={name: value for name, value in variables.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # npm's launchers start the real program as a child
        ) as process,
    ):
        _running.add(process)
        try:
            printed = process.communicate(launch.input.encode("utf-8", "replace"), timeout)
        except BaseException:
            _kill(process)
            raise
        finally:
            _running.discard(process)
    return Ended(process.returncode, *(stream.decode("utf-8", "replace") for stream in printed))


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(
                ["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False
            )
        else:
            os.killpg(process.pid, signal.SIGKILL)


@atexit.register
def _kill_all() -> None:
    """Ctrl-C reaches neither these processes nor the threads that wait for them."""
    for process in list(_running):
        _kill(process)
