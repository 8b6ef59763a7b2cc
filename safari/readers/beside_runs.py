"""The records of a document that are no runs, found by where they stand and never by what they are called.

They are the other members of a list or an object of runs, the records in any list beside a list of runs, and
conversations that lie outside every run.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from safari.readers.discovery import KeyPath, all_conversations
from safari.readers.values import Json, as_dict


class Stray(NamedTuple):
    name: str  # the key that it stands under; empty in a list of runs
    record: Any
    is_apart: bool  # it is not among the runs, so it may well be about one of them


def strays_in(document: Any, chosen: list[list[Any]]) -> list[Stray]:
    """`chosen` are the lists of messages that are read as the document's runs."""
    if len(chosen) == 1 and any(value is chosen[0] for value in as_dict(document).values()):
        return []  # the document is the run
    runs = set(map(id, chosen))
    conversations = all_conversations(document)
    paths = [path for path, _, messages in conversations if id(messages) in runs]
    leading = {path[:length] for path in paths for length in range(len(path) + 1)}
    strays = list(_beside(document, (), leading, runs))
    roots = set(map(_root_of, paths))
    if len(paths) > 1 or any(isinstance(key, int) for path in paths for key in path):
        reported = {id(stray.record) for stray in strays}
        for path, holder, messages in conversations:
            is_inside_a_run = any(path[:length] in roots for length in range(len(path) + 1))
            if not (is_inside_a_run or id(holder) in reported or messages in chosen):
                strays.append(Stray(str(path[0]), holder, is_apart=True))
    return strays


def _root_of(messages: KeyPath) -> KeyPath:
    """Where a run begins: at its place in a list, or else at the object that holds its messages."""
    places = [depth for depth, key in enumerate(messages) if isinstance(key, int)]
    return messages[: places[-1] + 1] if places else messages[:-1]


def _beside(node: Any, path: KeyPath, leading: set[KeyPath], runs: set[int]) -> Iterator[Stray]:
    """`leading` has the paths that lead to a run's messages."""
    if id(node) in runs:
        return
    members: dict[Any, Any] = node if isinstance(node, dict) else dict(enumerate(node))
    with_runs = {key: value for key, value in members.items() if (*path, key) in leading}
    others = {key: value for key, value in members.items() if key not in with_runs}
    for key, value in with_runs.items():
        yield from _beside(value, (*path, key), leading, runs)
    if isinstance(node, list):
        yield from (Stray("", value, is_apart=False) for value in others.values())
    else:
        yield from _in_object(others, list(with_runs.values()), runs)


def _in_object(others: Json, with_runs: list[Any], runs: set[int]) -> Iterator[Stray]:
    if any(isinstance(value, list) and id(value) not in runs for value in with_runs):
        for key, value in others.items():
            if isinstance(value, list):
                records = (each for each in value if isinstance(each, dict | list))
                yield from (Stray(key, record, is_apart=True) for record in records)
        return
    message_keys = {key for run in with_runs for key, value in as_dict(run).items() if id(value) in runs}
    for key, value in others.items():
        is_one_of_many = len(with_runs) > 1 and (value is None or type(value) is type(with_runs[0]))
        if is_one_of_many or not message_keys.isdisjoint(as_dict(value)):
            yield Stray(key, value, is_apart=False)
