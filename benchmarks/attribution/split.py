"""The locked third of the tasks. Nothing that ships is fitted on them, or chosen by looking at them."""

import hashlib

# Their runs were read before the split was made, so they cannot serve as a test.
_ALREADY_READ = {"airline/0", "django__django-11276", "django__django-13513", "django__django-11087"}


def is_locked(task: str) -> bool:
    """A task is on one side for all of its trials, agents and data sets."""
    return task not in _ALREADY_READ and hashlib.sha256(task.encode()).digest()[0] % 3 == 0
