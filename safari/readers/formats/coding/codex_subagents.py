"""Codex gives each subagent a rollout of its own, whose first line names its parent."""

from collections.abc import Iterator, Sequence

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.messages.building import Message
from safari.readers.neighbours import read_children
from safari.readers.scalars import as_name, counted
from safari.readers.values import Json, as_dict, as_list, dig, first


def spawned_in(event: Json) -> list[str]:
    """The ids of the subagents whose start this event or item records."""
    is_spawn = event.get("tool") == "spawn_agent" or event.get("kind") == "started"
    named = [*as_list(event.get("receiver_thread_ids")), event.get("agent_thread_id")] if is_spawn else []
    return list(filter(None, map(as_name, [*named, event.get("new_thread_id")])))


def launches_in(messages: Sequence[Message]) -> dict[str, str | None]:
    """By the id or the path of each subagent that was started, the call that started it."""
    spawns = {made.id for message in messages for made in message.calls if made.name.endswith("spawn_agent")}
    answers = (output for message in messages for output in message.outputs if output.call_id in spawns)
    names = ((first(as_dict(embedded(each.text)), "agent_id", "task_name"), each.call_id) for each in answers)
    return {name: call_id for name, call_id in names if isinstance(name, str)}


def children_of(
    source: Source, session: str, messages: Sequence[Message], spawned: Sequence[str]
) -> Iterator[tuple[str, str | None, list[Record]]]:
    """Each subagent's id, the call that started it if that is known, and its lines."""
    launches = launches_in(messages)
    found = read_children(source, session, [*launches, *spawned])
    if (missing := len(launches) - len(found)) > 0:
        source.lose(
            f"the own steps of {counted(missing, 'subagent')} are left out: no rollout is near the log"
        )
    for child, records in found.items():
        path = as_name(dig(records[0][1], "payload", "source", "subagent", "thread_spawn", "agent_path"))
        yield child, launches.get(child) or launches.get(path or ""), records


def own_part(messages: list[Message], parent: Sequence[Message]) -> list[Message]:
    """From the subagent's prompt on. Before that come the client's notes, and a fork's inherited turns."""
    inherited = {message.text for message in parent}
    prompts = [n for n, message in enumerate(messages) if message.role == "user" and not message.outputs]
    start = next((n for n in prompts if messages[n].text not in inherited), prompts[-1] if prompts else 0)
    return messages[start:]


def between_agents(item: Json) -> Message:
    """A job for a subagent is its prompt. What it sends back is news. The payload may be ciphertext."""
    author, recipient = as_name(item.get("author")) or "agent", as_name(item.get("recipient")) or ""
    texts = (as_name(dig(part, "text")) for part in as_list(item.get("content")))
    text = "\n".join(filter(None, texts))
    return (
        Message("user", text, agent=author) if recipient.startswith(f"{author}/") else Message("system", text)
    )
