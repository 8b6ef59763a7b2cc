"""Google ADK. Its Gemini model looks for cloud credentials, so the agent uses its OpenAI one."""

import asyncio

import shop

# isort: split

from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types
from opentelemetry import trace

IDS = {"user_id": "ada", "session_id": "s1"}


async def start(sessions):
    agent = LlmAgent(
        name="clerk",
        model=OpenAILlm(model=shop.MODEL, base_url=shop.url("tools"), api_key=shop.KEY),
        instruction=shop.INSTRUCTIONS,
        tools=[shop.lookup, shop.refund],
        on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
    )
    await sessions.create_session(app_name="shop", **IDS)
    return Runner(app_name="shop", agent=agent, session_service=sessions)


async def ask(runner, mode=StreamingMode.NONE):
    task = types.Content(role="user", parts=[types.Part(text=shop.TASK)])
    events = runner.run_async(**IDS, new_message=task, run_config=RunConfig(streaming_mode=mode))
    return [event async for event in events]


async def session_of(runner):
    return await runner.session_service.get_session(app_name="shop", **IDS)


async def main():
    provider, save_spans = shop.span_recorder()
    trace.set_tracer_provider(provider)
    runner = await start(SqliteSessionService("session.db"))
    await ask(runner)
    save_spans("spans.jsonl")
    session = await session_of(runner)
    shop.save("session.json", session.model_dump_json(by_alias=True, exclude_none=True))
    shop.save("session-snake-case.json", session.model_dump_json())

    runner = await start(InMemorySessionService())
    streamed = await ask(runner, StreamingMode.SSE)
    events = [(await session_of(runner)).events[0], *streamed]
    shop.save_lines("stream.jsonl", (event.model_dump_json(by_alias=True) for event in events))
    again = await ask(runner)
    await runner.rewind_async(**IDS, rewind_before_invocation_id=again[0].invocation_id)
    shop.save("rewound.json", (await session_of(runner)).model_dump_json(by_alias=True))


asyncio.run(main())
