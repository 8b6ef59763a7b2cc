"""`safari mcp`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from safari.commands.declaring import Flag
from safari.commands.options import MaskOptions
from safari.errors import UsageError, import_extra


@dataclass(frozen=True, kw_only=True)
class McpOptions(MaskOptions):
    folders: Annotated[
        Sequence[Path],
        Flag("All that it may read. Default: here.", "[FOLDER]...", typed_as=list[Path], is_argument=True),
    ] = ()


def mcp(options: McpOptions) -> None:
    for folder in options.folders:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
    import_extra("mcp", "mcp")
    from safari.mcp_server.server import serve
    from safari.mcp_server.session import McpSession

    serve(McpSession(options.folders or [Path.cwd()], options.masking))
