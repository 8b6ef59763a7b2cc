"""One small agent in each of several real clients, for clients.py: `python client_agents.py NAME`.

Each does the task once for every API that it speaks, streamed and not, and passes if no shelf was "wrong".
"""

import asyncio
import json
import sys
from datetime import datetime
from pathlib import Path

GPT, CLAUDE = "gpt-4.1", "claude-haiku-4-5"
shelves = []


def count(shelf: str) -> str:
    """Count what is on a shelf."""
    shelves.append(shelf)
    return f"12 items at {datetime.now()}"


def with_litellm():
    import litellm

    parameters = {"type": "object", "properties": {"shelf": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "count", "parameters": parameters}}]
    for model in (f"openai/{GPT}", f"anthropic/{CLAUDE}"):
        for stream in (False, True):
            messages = [{"role": "user", "content": f"Count the stock: {model}, {stream}."}]
            while True:
                response = litellm.completion(model, messages, tools=tools, stream=stream)
                reply = (
                    (litellm.stream_chunk_builder(list(response)) if stream else response).choices[0].message
                )
                if not reply.tool_calls:
                    break
                (call,) = reply.tool_calls
                result = count(**json.loads(call.function.arguments))
                messages += [reply.model_dump(), {"role": "tool", "tool_call_id": call.id, "content": result}]


async def with_agents_sdk():
    import agents
    import openai

    agents.set_tracing_disabled(True)
    client = openai.AsyncOpenAI()

    async def run(kind, stream):
        tools = [agents.function_tool(count)]
        agent = agents.Agent("clerk", instructions="Be exact.", tools=tools, model=kind(GPT, client))
        task = f"Count the stock: {kind.__name__}, {stream}."
        if not stream:
            return await agents.Runner.run(agent, task)
        return [event async for event in agents.Runner.run_streamed(agent, task).stream_events()]

    kinds = (agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel)
    await asyncio.gather(*(run(kind, stream) for kind in kinds for stream in (False, True)))  # side by side


async def with_pydantic_ai():
    from pydantic_ai import Agent

    async def drain(_, events):
        async for _event in events:
            pass

    for model in (f"openai-chat:{GPT}", f"openai-responses:{GPT}", f"anthropic:{CLAUDE}"):
        for stream in (False, True):
            agent = Agent(model, instructions="Be exact.", tools=[count])
            await agent.run(
                f"Count the stock: {model}, {stream}.", event_stream_handler=drain if stream else None
            )


def with_mini_swe_agent():
    import yaml
    from minisweagent import package_dir
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.litellm_model import LitellmModel

    settings = yaml.safe_load((package_dir / "config" / "mini.yaml").read_text())
    model = LitellmModel(model_name=f"openai/{GPT}", cost_tracking="ignore_errors", **settings["model"])
    own = {key: settings["agent"][key] for key in ("system_template", "instance_template")}
    agent = DefaultAgent(model, LocalEnvironment(), output_path=Path("mini.traj.json"), **own)
    agent.run("Count the stock.")
    shelves.extend("wrong" if "wrong" in str(each["content"]) else "right" for each in agent.messages[2:])


if __name__ == "__main__":
    if work := globals()[f"with_{sys.argv[1].replace('-', '_')}"]():
        asyncio.run(work)
    sys.exit(not shelves or "wrong" in shelves)
