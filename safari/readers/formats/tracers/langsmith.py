"""LangSmith runs: flat, nested or in pages in exports, and as a post and a patch in the SDK's traffic."""

import re
from collections.abc import Iterator
from typing import Any

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.format import EventFormat
from safari.readers.messages.building import Message
from safari.readers.messages.history import interned
from safari.readers.messages.model_calls import read_model_call
from safari.readers.scalars import as_name, as_text, as_time
from safari.readers.traces.conventions import agent_in
from safari.readers.traces.spans import Kind, Span, fill, read_traces
from safari.readers.values import Json, as_dict, dicts, dig, has, with_first_items
from safari.trajectory import LabelledRun

_KINDS: dict[str, Kind] = {"llm": "llm", "tool": "tool", "retriever": "retriever", "chain": "chain"}
_KINDS["chat_model"] = "llm"  # in the runs that LangChain collects itself
_SELECTS = ["ID", "TRACE_ID", "PARENT_RUN_IDS", "NAME", "RUN_TYPE", "START_TIME", "END_TIME", "STATUS",
            "ERROR", "INPUTS", "OUTPUTS", "EXTRA"]  # fmt: skip


def recognises(record: Json) -> bool:
    return any(
        has(run, "run_type", "inputs") or has(run, "run_type", "id") or "dotted_order" in run
        for run in with_first_items(record, "post", "runs", "items")
    )


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    spans: dict[object, Span] = {}
    early: dict[object, Json] = {}  # patches that came before their posts
    known: dict[object, Message] = {}
    has_content = False
    for run in _runs(records):
        has_content |= run.get("inputs") is not None or run.get("outputs") is not None
        key = as_name(run.get("id")) or object()
        if key not in spans and not run.get("run_type"):
            early[key] = early.get(key, {}) | run
            continue
        if key not in spans:
            spans[key] = _span(run)
        for part in (run, early.pop(key, {})):
            _update(spans[key], part)
        spans[key].request = interned(spans[key].request, known)
    if (early and not spans) or (spans and not has_content):
        raise source.not_a_log(
            f"its runs lack their {'inputs and outputs' if spans else 'run_type'}. LangSmith returns only "
            f"the fields that are asked for: export them again with selects={_SELECTS}"
        )
    return read_traces(spans.values(), source)


def _runs(records: Iterator[Record]) -> Iterator[Json]:
    for _, record in records:
        pending = dicts(record)[::-1]
        while pending:
            run = pending.pop()
            for key in ("patch", "post", "runs", "items", "child_runs"):
                for child in reversed(dicts(run.pop(key, None))):
                    child.setdefault("parent_run_id", run.get("id"))
                    child.setdefault("trace_id", run.get("trace_id") or run.get("id"))
                    pending.append(child)
            if "id" in run or "run_type" in run:
                yield run


def _span(run: Json) -> Span:
    run_id, order = as_name(run.get("id")), as_text(run.get("dotted_order"))
    ancestors = embedded(run.get("parent_run_ids"))  # from the root down
    parent = as_name(run.get("parent_run_id") or dig(ancestors, -1))
    trace = (
        as_name(run.get("trace_id") or dig(ancestors, 0)) or order.partition(".")[0].partition("Z")[2] or None
    )
    span = Span(run_id, parent, trace or (None if parent else run_id), as_text(run.get("name")), None, None)
    span.kind = _KINDS.get(as_text(run["run_type"]).lower(), "other")
    return span


def _update(span: Span, run: Json) -> None:
    span.start = as_time(run.get("start_time")) or span.start
    span.end = as_time(run.get("end_time")) or span.end
    metadata = as_dict(dig(run, "extra", "metadata") or run.get("metadata"))
    span.agent = agent_in(metadata) or span.agent
    error = run.get("error") or run.get("error_preview")
    if error or as_text(run.get("status")).lower() == "error":
        span.error = as_text(error)
    span.model_call |= read_model_call(dig(run, "extra", "invocation_params"))
    if span.kind == "llm":
        span.model_call |= read_model_call({"model": metadata.get("ls_model_name"), "usage": run})
    fill(span, _unflattened(run.get("inputs")) or None, run.get("outputs") or None)


def _unflattened(inputs: Any) -> Any:
    """LangChain's own collectors keep a chat as one prompt, with turns that open with `Human:` and the like.

    Calls and results are left out of it, as their own runs have them in full.
    """
    prompt = dig(inputs, "prompts", 0)
    if not (isinstance(prompt, str) and prompt.startswith(("System: ", "Human: "))):
        return inputs
    _, *pieces = re.split(r"(?:\A|\n)(System|Human|AI|Tool): ", prompt)
    return [
        {"role": speaker.lower(), "content": text}
        for speaker, text in zip(pieces[::2], pieces[1::2], strict=True)
        if speaker != "Tool" and not text.endswith("'type': 'tool_call'}]")
    ]


FORMAT = EventFormat("langsmith", recognises, read)
