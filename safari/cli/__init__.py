"""The `safari` command."""

import gc
import io
import os
import sys


def main() -> None:
    gc.set_threshold(200_000)  # a run is millions of objects with no cycles, which each collection walks
    from safari.cli.app import run
    from safari.errors import SafariError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a narrow locale must not cost the answer
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:  # a full disk, most likely
        print(f"error: {error}", file=sys.stderr, flush=True)
        os._exit(SafariError.exit_code)  # flushing standard output again would only fail again
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(SafariError.exit_code)  # Python's own 1 would read as a tripped gate
    finally:
        gc.freeze()  # or Python walks every object once more as it exits
