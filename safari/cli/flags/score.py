"""The options that score, fit and bench risk share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ProfileFile = Annotated[
    Path | None,
    Option("--profile", metavar="FILE", help="A profile from safari fit. Default: the shipped one."),
]
Embedder = Annotated[
    str | None,
    Option(
        "--embedder", metavar="NAME", help="lexical (the default), minilm, or a folder with an ONNX model."
    ),
]
SurprisalModel = Annotated[
    str | None,
    Option("--surprisal-model", metavar="NAME", help="A small local language model, in place of logprobs."),
]
FalseAlarms = Annotated[
    float,
    Option("--false-alarms", metavar="SHARE", help="The share of passing runs that may raise the alarm."),
]
