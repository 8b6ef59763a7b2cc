"""The `safari` command."""

import sys


def main() -> None:
    from safari.cli.app import run

    sys.exit(run(sys.argv[1:]))
