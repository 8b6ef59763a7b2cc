"""`safari check`."""

from dataclasses import dataclass, field
from typing import Annotated

from safari.commands.declaring import Flag, PathLike
from safari.commands.options import PATHS, BatchOptions, ModelOptions, Runs


@dataclass(frozen=True, kw_only=True)
class CheckOptions(ModelOptions, BatchOptions):
    run: Annotated[Runs, PATHS] = field(kw_only=False)
    checks: Annotated[PathLike, Flag("The checks, as `pin` writes them.", "FILE")] = field(
        default="checks.toml", kw_only=False
    )
