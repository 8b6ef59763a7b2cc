"""The `safari` command."""

import io
import sys


def main() -> None:
    from safari.cli.app import run
    from safari.errors import SafariError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a narrow locale must not cost the answer
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(SafariError.exit_code)  # Python's own 1 would read as a tripped gate
