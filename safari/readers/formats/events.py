"""What the formats that record a session as events do when they finish a run."""

from safari.readers.bytes.source import Source
from safari.readers.endings import add_ending
from safari.readers.messages.building import RunBuilder
from safari.readers.withdrawn import withdrawn_warning
from safari.trajectory import Run


def note_last_error(run: Run) -> None:
    """An error of the harness that no step follows is what stopped the run."""
    if run.steps and run.steps[-1].role == "system" and run.steps[-1].is_error:
        add_ending(run, run.steps[-1].text)


def warn_of_withdrawn(run: Run, withdrawn: RunBuilder, source: Source) -> None:
    """Count the steps that the user rewound, which `withdrawn` has been given."""
    if steps := withdrawn.finish().run.steps:
        turns = sum(step.role == "user" for step in steps)
        run.warnings.append(withdrawn_warning(source, turns, len(steps)))
