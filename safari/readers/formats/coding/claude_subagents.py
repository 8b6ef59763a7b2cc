"""Where Claude Code keeps a subagent's lines: in a file of its own, or in the session's `progress` lines."""

import re
from collections.abc import Iterator

from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source, stem
from safari.readers.messages.building import Message
from safari.readers.neighbours import names_beside, read_beside
from safari.readers.scalars import as_name, as_text
from safari.readers.values import Json, as_dict, dig

_FILE = re.compile(r"(?:\A|/)agent-([^/]+?)\.jsonl(?:\.gz|\.zst)?\Z")
_CHORES = ("acompact-", "aprompt_suggestion-", "aside_question-")  # agents that the client starts for itself


class SubagentLogs:
    def __init__(self, source: Source) -> None:
        self._launches: set[str | None] = set()  # the calls that left their subagent at work
        self._source = source
        self._calls: dict[str, str | None] = {}  # by a subagent's id, the call that started it
        self._progress: dict[str, list[Record]] = {}

    def note_progress(self, line: int | None, entry: Json) -> None:
        data = as_dict(entry.get("data"))
        if (agent := as_name(data.get("agentId"))) and dig(data, "message", "message"):
            self._calls.setdefault(agent, as_name(entry.get("parentToolUseID")))
            self._progress.setdefault(agent, []).append((line, data["message"]))

    def note_result(self, entry: Json, message: Message) -> None:
        result, call_id = as_dict(entry.get("toolUseResult")), message.outputs[0].call_id
        if result.get("isAsync") or as_text(result.get("status")).endswith(("launched", "spawned")):
            self._launches.add(call_id)
        if agent := as_name(result.get("agentId")):
            self._calls.setdefault(agent, call_id)

    def is_launch(self, call_id: str) -> bool:
        return call_id in self._launches

    def each(self, session: str | None) -> Iterator[tuple[str | None, list[Record]]]:
        """Each subagent's lines, with its call if that is known. Reading one may name further ones."""
        files = self._files(session)
        done: set[str] = set()
        while waiting := [agent for agent in self._calls if agent not in done] or sorted(files.keys() - done):
            for agent in waiting:
                done.add(agent)
                if records := self._records(agent, files):
                    yield self._calls.get(agent), records

    def _files(self, session: str | None) -> dict[str, str]:
        folders = dict.fromkeys(f"{name}/subagents" for name in (stem(self._source.name), session))
        found = (_FILE.search(name) for folder in folders for name in names_beside(self._source, folder))
        return {each[1]: each.string for each in found if each and not each[1].startswith(_CHORES)}

    def _records(self, agent: str, files: dict[str, str]) -> list[Record]:
        """The file comes first, as `progress` lines hold only calls and results."""
        name = files.get(agent, f"agent-{agent}.jsonl")
        records = read_beside(self._source, name) or self._progress.get(agent)
        if not records:
            if agent in self._calls:
                self._source.lose(f"a subagent's own steps are left out: {name} is not beside the log")
            return []
        return [] if dig(records[0][1], "message", "content") == "Warmup" else records
