"""An engine with faults, in a module that worker processes can import."""

import os

from safari.investigation.engine import investigate


def crash_or_die(run):
    if run.id == "03":
        raise ZeroDivisionError
    if run.id == "11":
        os._exit(9)
    return investigate(run)
