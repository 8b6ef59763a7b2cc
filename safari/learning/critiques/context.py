"""What the agent could see when it wrote a step. The teacher and the row get nothing else from the run."""

import json
from dataclasses import dataclass, replace

from safari.learning.labels import agent_turns, is_agents
from safari.masking import Mask
from safari.readers.bytes.parsing import embedded
from safari.readers.formats.recording import messages_in
from safari.readers.formats.recording_lines import NAME, RequestLine
from safari.readers.messages.building import Message, RunBuilder
from safari.readers.messages.export import chat_messages
from safari.readers.messages.payloads import request_settings
from safari.readers.values import Json
from safari.replaying.logged import read_contents
from safari.trajectory import Run, Step, ToolDefinition

_USER = ""  # as the owner of a step; no agent has this name


@dataclass(frozen=True)
class Context:
    """Masked, and in the shapes that chat templates take."""

    step: int  # where the agent's reply starts
    seen: list[Json]
    flawed: Json
    tools: list[Json]
    is_recorded: bool  # `seen` is the very request, and not rebuilt from the steps


class Contexts:
    """The contexts of one run's replies. They share most of their messages, and each is masked only once."""

    def __init__(self, run: Run, mask: Mask, tools: tuple[ToolDefinition, ...] = ()) -> None:
        """`tools` stand in for those that the log does not declare."""
        self._run, self._mask, self._tools = run, mask, tools
        self._turn_of = {step.index: turn for turn in agent_turns(run) for step in turn}
        self._requests = _recorded_requests(run)
        self._masked_by_json: dict[str, Json] = {}

    def at(self, step: int) -> Context | None:
        """None if the step is no reply of an agent."""
        turn, request = self._turn_of.get(step), self._requests.get(step)
        if turn is None:
            return None
        if request:
            turn, offered = [self._run.steps[step]], request_settings(request.body).tools
            advice = [Message("user", request.advice)] if request.advice else []
            before = RunBuilder([*messages_in(request.body), *advice], verbatim=True).run
        else:
            before, offered = _rebuilt(self._run, turn[0]), self._run.tools
        replies = chat_messages(Run([replace(each, role="assistant") for each in turn]))
        if not replies or replies[0]["role"] != "assistant":
            return None
        declared = [{"type": "function", "function": _function(tool)} for tool in offered or self._tools]
        return Context(
            step=turn[0].index,
            seen=[self._masked(_for_templates(message)) for message in chat_messages(before)],
            flawed=self._masked(_for_templates(replies[0])),  # without the results that follow it
            tools=[self._masked(tool) for tool in declared],
            is_recorded=request is not None,
        )

    def _masked(self, value: Json) -> Json:
        key = json.dumps(value)
        if key not in self._masked_by_json:
            self._masked_by_json[key] = self._mask.json(value)
        return self._masked_by_json[key]


def _recorded_requests(run: Run) -> dict[int, RequestLine]:
    """By the step of the reply. Where the provider kept the history, a request holds too little of it."""
    calls = read_contents(run).calls if run.format == NAME else []
    return {call.step: call.request for call in reversed(calls) if not call.request.omits_history}


def context_of(run: Run, step: int, mask: Mask, tools: tuple[ToolDefinition, ...] = ()) -> Context | None:
    return Contexts(run, mask, tools).at(step)


def _rebuilt(run: Run, reply: Step) -> Run:
    """The earlier steps, as they reached the agent that wrote `reply`."""
    steps, agent = run.steps[: reply.index + 1], reply.agent
    owners, subagents = _owners(steps)
    if agent in subagents:
        kept, instructions = [step for step in steps[:-1] if owners[step.index] == agent], ""
    else:
        hidden = {_USER, *subagents}
        kept, instructions = (
            [step for step in steps[:-1] if owners[step.index] not in hidden],
            run.instructions,
        )
        if run.task and all(step.role != "user" for step in run.steps):  # or the task is one of the steps
            kept.insert(0, Step(-1, "user", "user", run.task))
        if f"{agent}:\n" in instructions:  # a group's instructions, with a part for each of its agents
            instructions += f"\n\nYou are {agent}."
    return Run([_as_seen_by(agent, step) for step in kept], instructions=instructions)


def _owners(steps: list[Step]) -> tuple[list[str | None], set[str]]:
    """Whose conversation each step belongs to, and the agents that another one called as a tool."""
    owners: list[str | None] = []
    subagents: set[str] = set()
    busy_until: dict[str, int] = {}  # by agent: the step at which its calls have their results
    prompts: list[Step] = []  # those since the last reply or result
    for step in steps:
        if is_agents(step):
            is_called = any(end > step.index for agent, end in busy_until.items() if agent != step.agent)
            is_prompted = any(each.agent == "assistant" for each in prompts)
            if step.agent not in busy_until and busy_until and (is_called or is_prompted):
                subagents.add(step.agent)
            if step.agent in subagents and (is_called or is_prompted):
                for each in prompts:
                    owners[each.index] = step.agent
            ends = (call.result_step or 0 for call in step.tool_calls)
            busy_until[step.agent] = max((busy_until.get(step.agent, 0), *ends))
            owners.append(step.agent)
        elif step.results and (caller := step.results[0].call_step) is not None and caller < step.index:
            owners.append(owners[caller])
        else:  # in tau2-bench the user has tools too, whose calls and results the agent does not see
            owners.append(_USER if step.role == "user" and step.tool_calls else None)
        prompts = [*prompts, step] if owners[-1] is None and step.role != "tool" else []
    return owners, subagents


def _as_seen_by(agent: str, step: Step) -> Step:
    """Another agent's message is a user's message that starts with its name."""
    if not is_agents(step):
        return step
    if step.agent == agent:
        return replace(step, role="assistant")
    return Step(step.index, "user", "user", f"{step.agent}: {step.text[step.reasoning_end :].lstrip()}")


def _for_templates(message: Json) -> Json:
    """Without names and reasoning, and with each call's arguments as an object."""
    kept = {key: value for key, value in message.items() if key not in ("name", "reasoning_content")}
    for call in kept.get("tool_calls", ()):
        call["function"]["arguments"] = embedded(call["function"]["arguments"])
    return kept


def _function(tool: ToolDefinition) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
