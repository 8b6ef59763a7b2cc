"""History that the user rewound or rolled back. The agent no longer saw it, so it is no part of the run."""

from collections.abc import Iterable

from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.messages.building import RunBuilder
from safari.readers.messages.dialects import read_message
from safari.readers.scalars import as_name, counted
from safari.readers.values import as_dict, first
from safari.trajectory import Run

_PARENT_KEYS = ("parentId", "parent_id", "parentMessageId", "parent_message_id", "parent_message_uuid")


def note_withdrawn(run: Run, withdrawn: RunBuilder, source: Source, turns: int | None = None) -> None:
    """Keep the rewound steps beside the run, and say so. A turn is a user's message and all that followed."""
    run.withdrawn = tuple(withdrawn.finish().run.steps)
    if run.withdrawn:
        turns = turns or sum(step.role == "user" for step in run.withdrawn)
        what = f"{counted(turns, 'withdrawn turn')} ({counted(len(run.withdrawn), 'step')})"
        run.warnings.append(source.describe(f"left out {what}, which the user rewound or rolled back"))


class Branches:
    """Records that each name their parent. Of several prompts that follow one reply, one was kept.

    Other branches are no rewinds: parallel calls and their results make them too.
    """

    def __init__(self) -> None:
        self._parents: dict[str, str | None] = {}  # in the order of the log
        self._anchors: dict[str | None, str | None] = {}  # the nearest reply or result, at or above a record
        self._prompts: dict[str | None, list[str]] = {}  # by their anchor

    def add(self, name: str, parent: str | None, *, is_prompt: bool, is_notice: bool = False) -> None:
        """A notice is any record that is not said by the user, the agent or a tool."""
        is_linked = parent is None or parent in self._parents
        self._parents.setdefault(name, parent if is_linked else None)
        anchor = self._anchors.get(parent) if is_linked else name
        self._anchors[name] = anchor if is_notice else name
        if is_prompt:
            self._prompts.setdefault(anchor, []).append(name)

    def start_afresh(self) -> None:
        """The context was cleared, so a new first prompt is no rival of the earlier ones."""
        self._prompts[f"start {len(self._parents)}"] = self._prompts.pop(None, [])

    def withdrawn(self, *, at_root: bool) -> tuple[set[str], int]:
        """The records, and the count of prompts among them. `at_root` lets the first prompt be one."""
        rivals = {key: names for key, names in self._prompts.items() if len(names) > 1}
        if not rivals:
            return set(), 0
        latest = {name: position for position, name in enumerate(self._parents)}  # of its descendants
        for name, parent in reversed(self._parents.items()):
            if parent is not None:
                latest[parent] = max(latest[parent], latest[name])
        if roots := rivals.pop(None, None):  # where no record names a parent, every prompt is a root
            answered = set(self._parents.values())
            rivals[None] = [name for name in roots if at_root and (name in answered or name == roots[-1])]
        gone = {name for names in rivals.values() for name in sorted(names, key=latest.__getitem__)[:-1]}
        for name, parent in self._parents.items():
            if parent in gone:
                gone.add(name)
        return gone, sum(name in gone for names in self._prompts.values() for name in names)


def names_parents(messages: Iterable[object]) -> bool:
    return any(not as_dict(message).keys().isdisjoint(_PARENT_KEYS) for message in messages)


def live_messages(records: Iterable[Record], run: Run, source: Source) -> list[Record]:
    """A list of messages that name their parents, without its withdrawn turns, which are noted on `run`."""
    records, branches = list(records), Branches()
    names = [as_name(first(as_dict(value), "id", "uuid", "messageId", "message_id")) for _, value in records]
    for name, (_, value) in zip(names, records, strict=True):
        if name:
            message = read_message(value)
            is_prompt = message.role == "user" and not message.outputs
            parent = as_name(first(value, *_PARENT_KEYS))
            branches.add(name, parent, is_prompt=is_prompt, is_notice=message.role in ("system", "unknown"))
    gone, turns = branches.withdrawn(at_root=False)
    named = list(zip(names, records, strict=True))
    withdrawn = RunBuilder(read_message(value) for name, (_, value) in named if name in gone)
    note_withdrawn(run, withdrawn, source, turns)
    return [record for name, record in named if name not in gone]
