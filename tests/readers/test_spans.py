import json

import pytest

from safari.readers import NotALog
from support.logs import ANSWER, CHAT, RESULT, TASK, assert_refund, lines, run, runs, said

ARGUMENTS = '{"order": 1042}'
START = 1_700_000_000


def parts(role, **part):
    return {"role": role, "parts": [part]}


GENAI = [
    parts("user", type="text", content=TASK),
    parts("assistant", type="tool_call", id="c1", name="refund", arguments={"order": 1042}),
    parts("tool", type="tool_call_response", id="c1", response=RESULT),
    parts("assistant", type="text", content=ANSWER),
]


def genai(request, reply):
    return {"gen_ai.input.messages": json.dumps(request), "gen_ai.output.messages": json.dumps([reply])}


def spelled(prefix, messages, inner="", call=""):
    attributes = {}
    for number, message in enumerate(messages):
        at = f"{prefix}.{number}.{inner}"
        attributes |= {at + key: value for key, value in message.items() if isinstance(value, str)}
        for made in message.get("tool_calls", ()):
            attributes[f"{at}tool_calls.0.{call}id"] = made["id"]
            attributes |= {f"{at}tool_calls.0.{call}function.{k}": v for k, v in made["function"].items()}
    return attributes


def openinference(request, reply):
    return {
        "openinference.span.kind": "LLM",
        **spelled("llm.input_messages", request, "message.", "tool_call."),
        **spelled("llm.output_messages", [reply], "message.", "tool_call."),
    }


def older(request, reply):
    return spelled("gen_ai.prompt", request) | spelled("gen_ai.completion", [reply])


def span(name, start, attributes, parent="agent", **more):
    times = {"start_time": START + start, "end_time": START + start + 1}
    return {
        "trace_id": "t",
        "span_id": name,
        "parent_span_id": parent,
        "name": name,
        "attributes": attributes,
        **times,
        **more,
    }


TOOL = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "refund",
    "gen_ai.tool.call.result": RESULT,
}
AGENT = span("agent", 0, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk"}, None)
SPANS = [
    span("second", 5, genai(GENAI[:3], GENAI[3])),
    span("tool", 3, TOOL),
    span("first", 1, genai(GENAI[:1], GENAI[1])),
    AGENT,
]


def otlp(flat):
    return {
        "traceId": flat["trace_id"],
        "spanId": flat["span_id"],
        "parentSpanId": flat["parent_span_id"],
        "name": flat["name"],
        "startTimeUnixNano": str(flat["start_time"] * 10**9),
        "endTimeUnixNano": str(flat["end_time"] * 10**9),
        "attributes": [
            {"key": key, "value": {"stringValue": value}} for key, value in flat["attributes"].items()
        ],
    }


def jaeger(flat):
    return {
        "spanID": flat["span_id"],
        "references": [{"spanID": flat["parent_span_id"]}],
        "operationName": flat["name"],
        "startTime": flat["start_time"] * 10**6,
        "duration": 10**6,
        "tags": [{"key": key, "value": value} for key, value in flat["attributes"].items()],
    }


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": [otlp(each) for each in spans]}]}]}


CONTAINERS = {
    "flat": SPANS,
    "otlp": request(*SPANS),
    "collector": lines(*map(request, [*SPANS, SPANS[0]])),
    "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": list(map(otlp, SPANS))}]}]},
    "jaeger": {"data": [{"traceID": "t", "spans": list(map(jaeger, SPANS))}]},
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_each_container_gives_the_same_steps(container):
    found = run(CONTAINERS[container])
    assert_refund(found, "otel-genai")
    assert [step.source_id for step in found.steps] == ["first", "first", "tool", "second"]
    assert (found.id, found.steps[3].agent, found.steps[3].time) == ("t", "clerk", START + 6)


@pytest.mark.parametrize(("convention", "format"), [(openinference, "openinference"), (older, "otel-genai")])
def test_results_come_from_the_next_request_without_tool_spans(convention, format):
    assert_refund(
        run([span("a", 1, convention(CHAT[:2], CHAT[2])), span("b", 3, convention(CHAT[:4], CHAT[4]))]),
        format,
    )


def test_history_is_dropped_but_real_repetition_is_kept():
    chat = [
        {"role": "assistant" if n % 2 else "user", "content": "No." if n % 2 else "Again?"} for n in range(24)
    ]
    for window in (24, 3):
        spans = [span(f"s{n}", n, older(chat[max(0, n - window) : n], chat[n])) for n in range(1, 24, 2)]
        assert said(run(spans)) == [(message["role"], message["content"]) for message in chat]


def test_repeated_call_ids_in_history():
    chat = [CHAT[1], *[CHAT[2], CHAT[3]] * 3, CHAT[4]]
    found = run([span(f"s{n}", n, openinference(chat[:n], chat[n])) for n in (1, 3, 5, 7)])
    assert [call.result_step for step in found.steps for call in step.tool_calls] == [2, 4, 6]


def test_nested_spans_of_one_request_count_once():
    outer = span("outer", 0.5, older(CHAT[1:2], CHAT[2]))
    first = {**SPANS[2], "parent_span_id": "outer"}
    assert_refund(run([outer, first, *SPANS[:2], AGENT]), "otel-genai")


def test_an_error_is_told_once_however_far_it_rises():
    failed = {"status": {"code": "STATUS_CODE_ERROR", "message": "KeyError: 1042"}}
    tool = span("tool", 3, {key: TOOL[key] for key in list(TOOL)[:2]}, **failed)
    found = run([SPANS[2], tool, {**AGENT, "end_time": START + 9, **failed}])
    assert [(step.text, step.is_error) for step in found.steps[2:]] == [("KeyError: 1042", True)]


def test_messages_in_span_events_and_in_log_records():
    events = [
        {"name": "gen_ai.user.message", "attributes": {"content": json.dumps([{"text": TASK}])}},
        {"name": "gen_ai.choice", "attributes": {"message": json.dumps([{"text": ANSWER}])}},
    ]
    bare = span("chat", 1, {"gen_ai.operation.name": "chat"})
    assert said(run([{**bare, "events": events}])) == [("user", TASK), ("assistant", ANSWER)]

    def record(name, key, value):
        return {
            "traceId": "t",
            "spanId": "chat",
            "eventName": name,
            "body": {"kvlistValue": {"values": [{"key": key, "value": value}]}},
        }

    reply = {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": ANSWER}}]}}
    records = [
        record("gen_ai.user.message", "content", {"stringValue": TASK}),
        record("gen_ai.choice", "message", reply),
    ]
    logged = lines(request(bare), {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    assert said(run(logged)) == [("user", TASK), ("assistant", ANSWER)]


def test_each_trace_is_a_run_and_empty_traces_are_explained():
    noise = {**span("GET", 0, {"http.method": "GET"}), "trace_id": "noise"}
    assert [each.id for each in runs([*SPANS, noise, *({**each, "trace_id": "u"} for each in SPANS)])] == [
        "t",
        "u",
    ]
    with pytest.raises(NotALog, match="content capture"):
        runs([noise])


def test_parents_that_form_a_loop():
    assert_refund(run([*SPANS[:3], span("agent", 0, {}, "up"), span("up", 0, {}, "agent")]), "otel-genai")


def test_a_phoenix_table():
    def row(name, start, request, reply):
        def nested(message):
            calls = [
                {
                    "tool_call.id": made["id"],
                    **{f"tool_call.function.{k}": v for k, v in made["function"].items()},
                }
                for made in message.get("tool_calls", ())
            ]
            return {f"message.{key}": value for key, value in {**message, "tool_calls": calls}.items()}

        return {
            "name": name,
            "span_kind": "LLM",
            "start_time": start,
            "context.span_id": name,
            "context.trace_id": "t",
            "attributes.llm.input_messages": list(map(nested, request)),
            "attributes.llm.output_messages": [nested(reply)],
        }

    assert_refund(run(lines(row("b", 2, CHAT[:4], CHAT[4]), row("a", 1, CHAT[:2], CHAT[2]))), "openinference")


def test_trail_reads_the_tree_and_never_its_logs():
    def node(name, second, attributes, *children, **more):
        return {
            "span_id": name,
            "span_name": name,
            "timestamp": f"2025-03-19T16:00:{second:02}Z",
            "duration": "PT1M48.7S" if children else "PT0.5S",
            "status_code": "Unset",
            "span_attributes": attributes,
            "logs": [{"body": {"true_answer": "GOLD"}}],
            "child_spans": list(children),
            **more,
        }

    prompt = {"role": "user", "content": f"New task:\n{TASK}"}
    retold = [
        {"role": "tool-call", "content": "Calling tools:\n[{'id': 'c1'}]"},
        {"role": "tool-response", "content": f"Call id: c1\nObservation:\n{RESULT}"},
    ]
    tool = {"openinference.span.kind": "TOOL", "tool.name": "refund", "output.value": RESULT}
    agent = node(
        "CodeAgent.run",
        1,
        {"openinference.span.kind": "AGENT", "input.value": json.dumps({"task": TASK})},
        node("llm-1", 2, openinference([prompt], CHAT[2]), parent_span_id="CodeAgent.run"),
        node("tool", 3, tool, status_code="Error"),
        node("llm-2", 4, openinference([prompt, *retold], CHAT[4])),
    )
    found = run({"trace_id": "t", "spans": [node("main", 0, {}, agent), node("other root", 0, {})]})
    assert (found.format, found.task, found.id) == ("trail", TASK, "t")
    assert [(step.source_id, step.agent, step.is_error) for step in found.steps[1:]] == [
        ("llm-1", "CodeAgent", False),
        ("tool", "refund", True),
        ("llm-2", "CodeAgent", False),
    ]
    assert "GOLD" not in repr(found)


EXCHANGES = [
    ("llm", "first", {"messages": CHAT[:2]}, {"choices": [{"message": CHAT[2]}]}),
    ("tool", "refund", {"order": 1042}, {"output": RESULT}),
    ("llm", "second", {"messages": CHAT[:4]}, {"choices": [{"message": CHAT[4]}]}),
]


def test_langsmith_exports_and_traffic():
    whole = [
        {
            "id": name,
            "name": name,
            "run_type": kind,
            "trace_id": "t",
            "start_time": START + n,
            "inputs": given,
            "outputs": returned,
        }
        for n, (kind, name, given, returned) in enumerate(EXCHANGES)
    ]
    assert_refund(run(lines(*reversed(whole))), "langsmith")
    assert_refund(run({"id": "t", "run_type": "chain", "child_runs": whole}), "langsmith")
    patches = [{"id": each["id"], "outputs": each.pop("outputs")} for each in whole]
    assert_refund(run({"post": whole, "patch": patches}), "langsmith")
    assert_refund(run(lines(*patches, *whole)), "langsmith")


def test_langfuse_exports():
    observations = [
        {
            "id": name,
            "name": name,
            "type": "GENERATION" if kind == "llm" else "SPAN",
            "traceId": "t",
            "startTime": START + n,
            "input": json.dumps(json.dumps(given)),
            "output": returned,
        }
        for n, (kind, name, given, returned) in enumerate(EXCHANGES)
    ]
    for log in (
        {"trace": {"id": "t"}, "observations": observations},
        {"id": "t", "observations": observations},
        {"data": observations, "meta": {}},
        lines(*observations),
    ):
        assert_refund(found := run(log), "langfuse")
        assert found.steps[3].source_id == "refund"


def test_the_agents_sdks_own_traces():
    def entry(number, **data):
        return {
            "object": "trace.span",
            "id": f"s{number}",
            "trace_id": "t",
            "started_at": START + number,
            "span_data": data,
        }

    log = lines(
        {"object": "trace", "id": "t"},
        entry(1, type="generation", input=CHAT[:2], output=[CHAT[2]]),
        entry(2, type="function", name="refund", input=ARGUMENTS, output=RESULT),
        entry(3, type="generation", input=CHAT[:4], output=[CHAT[4]]),
    )
    assert_refund(run(log), "openai-agents")


def test_a_providers_own_tool_a_link_and_a_cut_reply_are_read():
    asked = [{"type": "uri", "modality": "image", "uri": "s3://scans/7.png"}]
    answered = [
        {"type": "server_tool_call", "id": "s", "name": "lookup", "server_tool_call": {"query": "part 7"}},
        {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {"found": "a valve"}},
    ]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": asked}]),
        "gen_ai.output.messages": json.dumps(
            [{"role": "assistant", "parts": answered, "finish_reason": "length"}]
        ),
    }
    found = run([{"trace_id": "t", "span_id": "1", "name": "chat", "attributes": attributes}])
    prompt, reply, ending = found.steps
    assert (prompt.text, reply.tool_calls[0].arguments) == ("[image s3://scans/7.png]", {"query": "part 7"})
    assert "a valve" in reply.text and ending.is_error and "length" in found.stop_reason
