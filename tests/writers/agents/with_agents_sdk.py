"""The OpenAI Agents SDK. Its own trace processor, which uploads, is replaced before anything runs."""

import shop

# isort: split

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_trace_processors
from agents.tracing import TracingProcessor
from openai import AsyncOpenAI


class Recorder(TracingProcessor):
    def __init__(self):
        self.records = []

    def on_span_end(self, span):
        self.records.append(span.export())

    def ignore(self, *_):
        pass

    on_trace_start = on_span_end
    on_trace_end = on_span_start = shutdown = force_flush = ignore


recorder = Recorder()
set_trace_processors([recorder])
model = OpenAIChatCompletionsModel(shop.MODEL, AsyncOpenAI(base_url=shop.url("tools"), api_key=shop.KEY))
tools = [
    function_tool(shop.lookup),
    function_tool(shop.refund, failure_error_function=lambda _, error: str(error)),
]
result = Runner.run_sync(Agent("clerk", instructions=shop.INSTRUCTIONS, model=model, tools=tools), shop.TASK)
shop.save("items.json", result.to_input_list())
shop.save_lines("spans.jsonl", recorder.records)
