"""Tool calls that a model wrote as tagged text, because its server did not parse them."""

import json
from dataclasses import replace

from safari.llm.messages import Reply, Request, ToolRequest, made_up_call_id
from safari.text.tagged_calls import split_calls, split_reasoning


def with_text_calls(reply: Reply, request: Request) -> Reply:
    """The reply as the server should have given it. A tag that names none of the tools is only text."""
    if reply.calls or reply.stop == "refusal" or not request.tools:
        return reply
    text, written = split_calls(split_reasoning(reply.text)[1])
    if not {call.name for call in written} & {tool.name for tool in request.tools}:
        return reply
    calls = tuple(
        ToolRequest(
            made_up_call_id(request, position),
            call.name,
            call.arguments
            if isinstance(call.arguments, str)
            else json.dumps(call.arguments, ensure_ascii=False),
        )
        for position, call in enumerate(written)
    )
    return replace(reply, text=text.strip(), calls=calls, native=None)
