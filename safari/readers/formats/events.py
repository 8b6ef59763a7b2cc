"""What the formats that record a session as events do when they finish a run."""

from safari.readers.endings import add_ending
from safari.trajectory import Run


def note_last_error(run: Run) -> None:
    """An error of the harness that no step follows is what stopped the run."""
    if run.steps and run.steps[-1].role == "system" and run.steps[-1].is_error:
        add_ending(run, run.steps[-1].text)
