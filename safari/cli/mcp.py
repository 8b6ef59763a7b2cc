from pathlib import Path
from typing import Annotated

from typer import Argument

from safari.cli.flags.common import Redact
from safari.errors import import_extra
from safari.masking import Mask


def mcp(
    folders: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FOLDER]...", exists=True, file_okay=False, help="All that it may read. Default: here."
        ),
    ] = None,
    redact: Redact = True,
) -> None:
    """Serve the toolbox over MCP on stdio, for your own coding agent."""
    import_extra("mcp", "mcp")
    from safari.mcp_server.server import serve
    from safari.mcp_server.session import McpSession

    serve(McpSession(folders or [Path.cwd()], Mask(is_on=redact)))
