"""smolagents: an agent that calls tools, and one that writes code."""

import shop

# isort: split

from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool

for name, kind, script in (("tools", ToolCallingAgent, "tools"), ("code", CodeAgent, "code")):
    model = OpenAIModel(shop.MODEL, api_base=shop.url(script), api_key=shop.KEY)
    agent = kind([tool(shop.lookup), tool(shop.refund)], model, verbosity_level=-1)
    result = agent.run(shop.TASK, return_full_result=True)
    shop.save(f"{name}-full.json", agent.memory.get_full_steps())
    shop.save(f"{name}-succinct.json", agent.memory.get_succinct_steps())
    shop.save(f"{name}-result.json", result.dict())

model = OpenAIModel(shop.MODEL, api_base=shop.url("planned"), api_key=shop.KEY)
agent = CodeAgent(
    [tool(shop.lookup), tool(shop.refund)], model, verbosity_level=-1, planning_interval=9, max_steps=2
)
agent.run(shop.TASK)
shop.save("out-of-steps.json", agent.memory.get_full_steps())
