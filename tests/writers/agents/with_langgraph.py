"""LangGraph, and the LangSmith runs that it makes. They are collected here, and not sent."""

import json

import shop

# isort: split

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.load import dumpd
from langchain_core.messages import messages_to_dict
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_openai import ChatOpenAI
from langsmith._internal._serde import dumps_json
from langsmith.types.run import Run


def run_agent(*callbacks):
    model = ChatOpenAI(model=shop.MODEL, base_url=shop.url("tools"), api_key=shop.KEY)
    report_errors = ToolRetryMiddleware(max_retries=0)
    agent = create_agent(
        model, [shop.lookup, shop.refund], system_prompt=shop.INSTRUCTIONS, middleware=[report_errors]
    )
    return agent.invoke({"messages": [("user", shop.TASK)]}, {"callbacks": list(callbacks)})


def as_queried(run, parents=()):
    """Each run as the type that `client.runs.query()` returns."""
    yield Run(
        **{key: getattr(run, key) for key in ("name", "start_time", "end_time", "error", "extra")},
        **{key: json.loads(dumps_json(getattr(run, key))) for key in ("inputs", "outputs")},
        id=str(run.id),
        trace_id=str(run.trace_id),
        parent_run_ids=list(parents),
        run_type=run.run_type.replace("chat_model", "llm").upper(),
        status="ERROR" if run.error else "SUCCESS",
    )
    for child in run.child_runs:
        yield from as_queried(child, (*parents, str(run.id)))


if __name__ == "__main__":
    # LangSmith's tracer asks for this schema. The default one flattens each request into a prompt.
    collectors = {
        "langsmith.jsonl": RunCollectorCallbackHandler(_schema_format="original+chat"),
        "collected.jsonl": RunCollectorCallbackHandler(),
    }
    messages = run_agent(*collectors.values())["messages"]
    shop.save("messages.json", messages_to_dict(messages))
    shop.save("dumpd.json", dumpd(messages))
    shop.save("state.json", {"values": {"messages": [message.model_dump() for message in messages]}})
    for name, collector in collectors.items():
        shop.save_lines(name, (run.model_dump_json() for run in as_queried(collector.traced_runs[0])))
