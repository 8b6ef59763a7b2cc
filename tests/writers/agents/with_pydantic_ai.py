"""pydantic-ai. It downloads prices only when asked to."""

import shop

# isort: split

from pydantic_ai import Agent, InstrumentationSettings, ModelRetry
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


def refund(order: int) -> str:
    """Refund an order."""
    raise ModelRetry(shop.REFUSAL)


provider, save_spans = shop.span_recorder()
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
model = OpenAIChatModel(shop.MODEL, provider=OpenAIProvider(base_url=shop.url("tools"), api_key=shop.KEY))
agent = Agent(model, name="clerk", instructions=shop.INSTRUCTIONS, tools=[shop.lookup, refund])
shop.save("messages.json", agent.run_sync(shop.TASK).all_messages_json().decode())
save_spans("spans.jsonl")
