"""The parts of the HTML report that can be read with scripts turned off."""

from collections.abc import Iterable, Iterator
from html import escape

from safari.reports.summary.batch import Entry, Tally, ThemeGroup
from safari.reports.summary.model import Item, Section, Tone, chain, dotted
from safari.reports.terminal.console import count, inert
from safari.text.excerpts import head_and_tail, one_line

_MOST_UNFOLDED = 6
_MOST_GROUPS = 200


class Html(str):
    """Markup made by `tag`. Any other string is text."""


Child = str | Iterable["Child"] | None


def markup(child: Child) -> str:
    if isinstance(child, str):
        return child if isinstance(child, Html) else escape(inert(child))
    return "".join(map(markup, child or ()))


def tag(selector: str, /, *children: Child, **attributes: object) -> Html:
    """`tag("a.step", "49", href="#run-1/49")`. The selector is never log text."""
    name, *classes = selector.split(".")
    written = "".join(
        f' {key.replace("_", "-")}="{markup(str(value))}"'
        for key, value in ({"class": " ".join(classes) or None} | attributes).items()
        if value is not None
    )
    return Html(f"<{name}{written}>{markup(children)}</{name}>")


def _badge(text: str, tone: Tone) -> Html:
    return tag(f"span.badge.{tone}", text)


def _badges(entry: Entry) -> list[Html]:
    gate = [tag("span.badge.gate", "Gate tripped")] if entry.gate_tripped else []
    return [*gate, _badge(entry.brief.status, entry.brief.tone)]


def _address(*parts: int | None) -> str:
    return "#run-" + "/".join(str(part) for part in parts if part is not None)


def summary(tally: Tally) -> Iterator[Html]:
    tiles = [("Gate tripped", "bad", tally.tripped)] if tally.tripped else []
    yield tag("h1", count(tally.runs, "run"), tag("small", tally.spent))
    yield tag(
        "div.tiles",
        (
            tag(f"button.tile.{tone}", tag("b", f"{runs:,}"), status, data_filter=_key(status))
            for status, tone, runs in [*tiles, *tally.statuses()]
        ),
    )
    for kind, groups in tally.tables().items():
        most = max(group.runs for group in groups)
        rows = [_group(group, most) for group in groups[:_MOST_GROUPS]]
        yield tag("h2", kind)
        yield tag("div.groups", rows[:_MOST_UNFOLDED])
        if rest := rows[_MOST_UNFOLDED:]:
            rarer = len(groups) > _MOST_GROUPS and tag("p.dim", "Rarer ones are listed only in their runs.")
            yield tag(
                "details.more", tag("summary", f"{len(rest):,} more"), tag("div.groups", rest), rarer or ""
            )


def _key(status: str) -> str:
    return status.lower().replace(" ", "-")


def _group(group: ThemeGroup, most: int) -> Html:
    theme = group.theme
    where = dotted(_tail(group.run_name), None if theme.step is None else f"step {theme.step}")
    bar = tag("rect", width=f"{100 * group.runs / most:.1f}%", height="100%", rx=3)
    return tag(
        f"div.group.{theme.tone}",
        tag("b.runs", f"{group.runs:,}"),
        tag("svg.bar", bar, aria_hidden="true"),
        tag(
            "div",
            tag("button.name", one_line(theme.name, 300), data_filter=group.number, title="List these runs"),
            _badge("New", "bad") if theme.is_new else None,
            tag(
                "p.dim",
                tag("a", where, href=_address(group.run_number, theme.step)),
                f" {one_line(theme.example, 240)}",
            ),
        ),
    )


def _tail(name: str, width: int = 44) -> str:
    """Runs differ at the ends of their names."""
    if len(name) <= width:
        return name
    tail = name[-width:]
    return "…" + tail[max(tail.find("/"), 0) :]


def run_row(entry: Entry, groups: list[int], spark: list[float]) -> Html:
    brief = entry.brief
    keys = [_key(brief.status), *["gate-tripped"] * entry.gate_tripped, *map(str, groups)]
    name = tag("a.name", _tail(entry.name), href=_address(entry.number), title=entry.name)
    return tag(
        "li",
        tag("span.badges", _badges(entry)),
        tag("span", name, tag("small", entry.details)),
        tag("span", tag("b", brief.figure), one_line(brief.headline, 240), tag("small.hits")),
        _sparkline(spark),
        data_run=entry.number,
        data_keys=" ".join(keys),
    )


def _sparkline(risks: list[float]) -> Html | None:
    if not risks:
        return None
    risks = risks * 2 if len(risks) == 1 else risks
    points = " ".join(f"{100 * i / (len(risks) - 1):.0f},{25 - 24 * x:.0f}" for i, x in enumerate(risks))
    shapes = [tag("polygon", points=f"0,26 {points} 100,26"), tag("polyline", points=points)]
    return tag("svg.spark", shapes, viewBox="0 0 100 26", role="img", aria_label="The risk, step by step")


def run_article(entry: Entry, packed: str) -> Html:
    brief = entry.brief
    facts = tag("dl", ([tag("dt", name), tag("dd", value)] for name, value in brief.facts))
    headline = head_and_tail(brief.headline, 2000)
    return tag(
        "article",
        tag(
            "header",
            tag("p.run-name", _badges(entry), tag("b", entry.name), tag("span.dim", entry.details)),
            tag(f"h1.{brief.tone}", tag("b", brief.figure), headline, tabindex=-1),
        ),
        tag(
            "div.findings",
            tag("p.caveat", brief.caveat) if brief.caveat else None,
            (_section(section, entry.number) for section in brief.sections),
            facts if brief.facts else None,
            (tag("p.warning", tag("b", "Warning "), warning) for warning in entry.warnings),
        ),
        tag("script", Html(packed), type="application/octet-stream") if packed else None,
        "\n",
        id=f"run-{entry.number}",
    )


def _section(section: Section, run: int) -> Html:
    items = [_item(item, run) for item in section.items]
    if section.is_aside:
        return tag("details", tag("summary", f"{section.title} ({len(items):,})"), items)
    return tag("section", tag("h2", section.title), items)


def _item(item: Item, run: int) -> Html:
    heading = [
        _badge(item.label, item.tone) if item.label else None,
        tag("a", item.place, href=_address(run, item.step)) if item.place else None,
        tag("span", item.title) if item.title else None,
        tag("small", item.remark) if item.remark else None,
    ]
    quotes = (
        tag(
            "a.quote",
            tag("span", str(quote.step)),
            tag("q", head_and_tail(quote.quote, 300)),
            href=_address(run, quote.step, quote.start),
        )
        for quote in item.quotes
    )
    links = [
        [" → " if position else "", "…" if step is None else tag("a", str(step), href=_address(run, step))]
        for position, step in enumerate(chain(item.led_to, 20))
    ]
    return tag(
        f"div.item.{item.tone}" + (".card" if item.label or item.quotes else ""),
        tag("h3", heading) if any(heading) else None,
        tag("p", head_and_tail(item.text, 4000)) if item.text else None,
        quotes,
        tag("p.after", tag("b", "Led to"), tag("span", links)) if links else None,
        tag("p.after", tag("b", "Fix"), tag("span", item.fix)) if item.fix else None,
    )
