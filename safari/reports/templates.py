"""The Jinja environment of the Markdown and HTML reports."""

from typing import Any

import jinja2

from safari.reports.wording import count, dotted, spending, whose


def environment(package: str, folder: str, **options: Any) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(package, folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    templates.globals.update(count=count, dotted=dotted, spending=spending, whose=whose)
    templates.filters["thousands"] = "{:,}".format
    return templates
