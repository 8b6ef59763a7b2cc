from safari.commands import mcp as command


def mcp(options: command.McpOptions) -> None:
    """Serve the toolbox over MCP on stdio, for your own coding agent."""
    command.mcp(options)
