from pathlib import Path
from typing import Annotated

from typer import Argument

from safari.cli.options import Redact
from safari.errors import import_extra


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
    from safari.investigation.desk import Desk
    from safari.investigation.mcp_server import serve
    from safari.masking import masker

    serve(Desk(folders or [Path.cwd()], masker(redact)))
