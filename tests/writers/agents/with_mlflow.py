"""MLflow, on a local database: a loop of our own around the OpenAI client, then other frameworks' agents."""

import json
import runpy
import sqlite3
from contextlib import chdir, closing
from tempfile import TemporaryDirectory

import shop

# isort: split

import mlflow
from openai import OpenAI

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}


@mlflow.trace(name="clerk", span_type="AGENT")
def run_agent(question):
    client = OpenAI(base_url=shop.url("tools"), api_key=shop.KEY)
    tools = {tool.__name__: mlflow.trace(tool, span_type="TOOL") for tool in (shop.lookup, shop.refund)}
    offered = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in tools]
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, {"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model=shop.MODEL, messages=messages, tools=offered)
        said = reply.choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said.model_dump(exclude_none=True))
        for made in said.tool_calls:
            try:
                result = tools[made.function.name](**json.loads(made.function.arguments))
            except ValueError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": made.id, "content": result})


def save_trace(name):
    found = mlflow.search_traces(return_type="list", order_by=["timestamp_ms DESC"])
    shop.save(name, found[0].to_json())


def run_elsewhere(module):
    with TemporaryDirectory() as folder, chdir(folder):
        runpy.run_module(module, run_name="__main__")


scratch = TemporaryDirectory()
mlflow.set_tracking_uri(f"sqlite:///{scratch.name}/mlflow.db")
mlflow.openai.autolog()
run_agent(shop.TASK)
save_trace("trace.json")
table = mlflow.search_traces()
table.to_csv("search.csv")
table.to_json("search.jsonl", orient="records", lines=True, default_handler=str)
table[["trace_id", "trace"]].to_parquet("search.parquet")
with closing(sqlite3.connect(f"{scratch.name}/mlflow.db")) as database:
    database.execute("VACUUM INTO 'mlflow.db'")

mlflow.openai.autolog(disable=True)
mlflow.langchain.autolog()
run_elsewhere("with_langgraph")
save_trace("langgraph.json")
mlflow.pydantic_ai.autolog()
run_elsewhere("with_pydantic_ai")
save_trace("pydantic-ai.json")
