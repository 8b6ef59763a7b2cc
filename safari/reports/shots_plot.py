"""The picture of `bench shots --plot`: rates by the counts, beside the effects and their intervals."""

import io
from itertools import groupby
from pathlib import Path

from safari.bench.shots.result import ShotsBenchmark
from safari.errors import UsageError, import_extra
from safari.reports.summary.shots import CHANGES, finding
from safari.storage import check_writable, write_atomically


def check_plot(path: Path) -> None:
    """Before any call is paid for."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"--plot takes a .png, .svg or .pdf file; not {path}")
    check_writable(path)
    import_extra("matplotlib.figure", "plot")


def save_plot(result: ShotsBenchmark, path: Path) -> None:
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=(11, 4), layout="constrained")
    figure.suptitle(finding(result))
    rates, effects = figure.subplots(1, 2, width_ratios=(3, 2))
    for first, cells in groupby((cell for cell in result.cells if cell.answers), lambda cell: cell.first):
        points = [(cell.second, 100 * cell.yes / cell.answers) for cell in cells]
        rates.plot(*zip(*points, strict=True), marker="o", label=str(first))
    rates.set(xlabel="Examples of the second kind", ylabel="Replies with the behaviour (%)", ylim=(-3, 103))
    rates.set_xticks(sorted({cell.second for cell in result.cells}))
    rates.legend(title="First kind")
    for effect in reversed(result.effects):
        label = CHANGES[effect.change].format(effect.examples)
        effects.plot([100 * effect.low, 100 * effect.high], [label, label], color="black")
        effects.plot([100 * effect.difference], [label], "o", color="black")
    effects.axvline(0, color="grey", linewidth=0.8)
    effects.set(xlabel="Change in points, with its 95% interval", visible=bool(result.effects))
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix.removeprefix("."), dpi=150)
    write_atomically(path, picture.getvalue())
