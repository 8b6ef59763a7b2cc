from safari.commands import mcp as command
from safari.errors import import_extra


def mcp(options: command.McpOptions) -> None:
    """Serve the toolbox over MCP on stdio, for your own coding agent."""
    if options.install_skill:
        print(*command.install_skill(options), sep="\n")
        return
    folders = command.checked_folders(options)
    import_extra("mcp", "mcp")
    from safari.mcp_server.server import serve
    from safari.mcp_server.session import McpSession

    serve(McpSession(folders, options.masking))
