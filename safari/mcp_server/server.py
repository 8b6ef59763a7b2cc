"""Serving a session's tools over the Model Context Protocol."""

import asyncio
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from safari import __version__
from safari.mcp_server.session import MCP_TOOL_NAMES, McpSession, mcp_tool_spec
from safari.resources import prompt
from safari.toolbox.view import BadCall


def _tool(name: str) -> types.Tool:
    spec = mcp_tool_spec(name)
    hints = types.ToolAnnotations(
        read_only_hint=name != "submit", destructive_hint=False, open_world_hint=False
    )
    return types.Tool(
        name=name, description=spec.description, input_schema=spec.parameters, annotations=hints
    )


def serve(session: McpSession) -> None:
    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_tool, MCP_TOOL_NAMES)))

    async def call_tool(_context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in MCP_TOOL_NAMES:
            tools = ", ".join(MCP_TOOL_NAMES)
            raise MCPError(
                types.INVALID_PARAMS, f"Unknown tool: {params.name[:100]}. The tools are: {tools}."
            )
        try:
            text, is_error = session.call(params.name, params.arguments or {}), False
        except BadCall as mistake:
            text, is_error = str(mistake), True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)

    server = Server(
        "safari",
        version=__version__,
        instructions=prompt("mcp/instructions"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def main() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(main())
