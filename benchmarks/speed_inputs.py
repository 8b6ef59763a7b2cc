"""Large logs for the speed benchmark, made of the real coding-agent runs under SAFARI_DATA."""

import gzip
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import orjson

Record = dict[str, Any]
Runs = Iterator[list[Record]]


def real_runs(data: Path) -> Runs:
    """The runs over and over. Each lap marks its messages, so that no cache sees a text twice."""
    files = sorted((data / "outcomes" / "swe-bench" / "runs").glob("*.json.gz"))
    if not files:
        raise SystemExit(f"no runs in {data}/outcomes/swe-bench/runs")
    for lap in count():
        for file in files:
            messages = orjson.loads(gzip.decompress(file.read_bytes()))["messages"]
            yield [{"role": each["role"], "content": f"{_text(each)}\n(lap {lap})"} for each in messages]


def _text(message: Record) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def messages(runs: Runs) -> Iterator[Record]:
    """As the agent wrote them: commands in fences, results as user messages."""
    for run in runs:
        yield from run


def tool_calls(runs: Runs) -> Iterator[Record]:
    """The same text as OpenAI tool calls and results."""
    call_id = None
    for number, message in enumerate(messages(runs)):
        thought, fence, command = message["content"].partition("```bash\n")
        if message["role"] == "assistant" and fence:
            call_id = f"call_{number}"
            function = {"name": "bash", "arguments": orjson.dumps({"command": command}).decode()}
            yield {
                "role": "assistant",
                "content": thought,
                "tool_calls": [{"id": call_id, "function": function}],
            }
        elif call_id:
            yield {"role": "tool", "tool_call_id": call_id, "content": message["content"]}
            call_id = None
        else:
            yield message


def tiny_steps(runs: Runs) -> Iterator[Record]:
    """One short line of the text to a step."""
    lines = (line for message in messages(runs) for line in message["content"].split("\n") if line.strip())
    for number, line in enumerate(lines):
        yield {"role": "assistant" if number % 2 else "user", "content": line.strip()[:40]}


def spans(runs: Runs) -> Iterator[Record]:
    """One trace, in which each run is an agent and every model span repeats that agent's history."""
    clock = count(1_700_000_000)
    for agent, run in enumerate(runs):
        turns = [
            {"role": each["role"], "parts": [{"type": "text", "content": each["content"]}]} for each in run
        ]
        for position, turn in enumerate(turns):
            if turn["role"] == "assistant":
                now = next(clock)
                attributes = {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.agent.name": f"agent-{agent}",
                    "gen_ai.input.messages": orjson.dumps(turns[:position]).decode(),
                    "gen_ai.output.messages": orjson.dumps([turn]).decode(),
                }
                span = {
                    "traceId": "0" * 31 + "1",
                    "spanId": f"{now:016x}",
                    "name": "chat",
                    "startTimeUnixNano": f"{now}000000000",
                    "endTimeUnixNano": f"{now}500000000",
                    "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
                }
                yield {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


LAYOUTS: dict[str, Callable[[Runs], Iterator[Record]]] = {
    "messages": messages,
    "tool-calls": tool_calls,
    "spans": spans,
    "tiny-steps": tiny_steps,
}


def build(data: Path, folder: Path, layout: str, megabytes: float) -> Path:
    """A JSONL file of about that size, reused if it is in `folder` already."""
    path = folder / f"{layout}-{megabytes:g}mb.jsonl"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            for record in LAYOUTS[layout](real_runs(data)):
                if file.tell() >= megabytes * 1e6:
                    break
                file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        partial.replace(path)
    return path
