"""`safari learn credit` and `safari.credit`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, Options, PathLike, as_list, as_path, with_keywords
from safari.commands.options import PATHS, LabelOptions, MaskOptions, Runs
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.learning.credit.gradients import RankSettings
    from safari.learning.credit.result import Credits

_UNCONFIRMED = ("finding", "model")


@dataclass(frozen=True, kw_only=True)
class GradientOptions(Options):
    section = "Gradients"

    local_model: Annotated[
        PathLike | None,
        Flag("Measure the effective rank of its gradients in each group.", "NAME", typed_as=str),
    ] = None
    max_groups: Annotated[int, Flag("How many groups to measure.", "N", least=1)] = 4
    max_turns: Annotated[int, Flag("How many turns of each run.", "N", least=2)] = 4
    max_length: Annotated[int, Flag("Tokens of a turn with its context.", "N", least=2)] = 512

    @property
    def rank_settings(self) -> "RankSettings | None":
        from safari.learning.credit.gradients import RankSettings

        if not self.local_model:
            return None
        return RankSettings(
            model=fspath(self.local_model),
            max_groups=self.max_groups,
            max_turns=self.max_turns,
            max_length=self.max_length,
        )


@dataclass(frozen=True, kw_only=True)
class CreditOptions(GradientOptions, LabelOptions, MaskOptions):
    paths: Annotated[Runs, PATHS] = field(kw_only=False)
    report: Annotated[
        PathLike | Iterable[PathLike],
        Flag("JSON from `replay --find` or `investigate`. Repeatable.", "FILE", typed_as=list[Path]),
    ] = ()
    trust: Annotated[
        str | Iterable[str],
        Flag(
            "Also move blame on this kind of label, which replay has not confirmed. Repeatable.",
            "finding|model",
            typed_as=list[str],
        ),
    ] = ()
    output: Annotated[
        PathLike | None, Flag("Write a training row for each turn.", "FILE", ("-o", "--output"))
    ] = None


def credit(options: CreditOptions, on_run: Callable[[str], None] = lambda path: None) -> "Credits":
    """`on_run` is told the path of each run that has been read."""
    from safari.answers.reports import Reports
    from safari.learning.credit.engine import CreditSettings, give_credit

    reports, trusted = as_list(options.report), as_list(options.trust)
    for source in trusted:
        if source not in _UNCONFIRMED:
            raise UsageError(f"--trust is 'finding' or 'model', not {source!r}")
    if trusted and not reports:
        raise UsageError("--trust needs --report FILE, which holds the labels")
    settings = CreditSettings(
        reports=Reports([Path(name) for name in reports]),
        trusted=frozenset({"replay", *trusted}),
        labels=options.label_table,
        reading=options.reading,
        output=as_path(options.output),
        rank=options.rank_settings,
        mask=options.masking,
    )
    return give_credit(options.sources(options.paths), settings, on_run)


@with_keywords(CreditOptions)
def credit_runs(options: CreditOptions) -> "Credits":
    """Give each run in these files and folders its GRPO advantage, and one for each of the agent's turns.

    Blame moves only to a step that replay confirmed, unless `trust` names "finding" or "model".
    A run that cannot be read raises nothing: it is in the result's `errors`.
    """
    return credit(options)
