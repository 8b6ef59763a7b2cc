"""Plain help in sections. Typer's own sections need rich, whose import would double the start-up time."""

import re
from typing import Any, ClassVar

from typer.core import TyperCommand, TyperGroup

_NOISE = re.compile(r" <[\w\[\]]+>$|;? ?(?:[\d.]+<=)?x[<>]=[\d.]+(?=\]$)|required(?=\]$)")


class SectionedGroup(TyperGroup):
    sections: ClassVar[dict[str, tuple[str, ...]]]  # the commands under each heading

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in self.sections.items():
            with formatter.section(title):
                commands = ((name, self.commands[name]) for name in names)
                formatter.write_dl(
                    [(name.ljust(width), each.short_help or each.help) for name, each in commands]
                )


class SectionedCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An option shown as `--passing PATH...` takes every value up to the next option, as a glob needs."""
        options = (p for p in self.params if p.param_type_name == "option" and p.metavar == "PATH...")
        taking_many = {name for option in options for name in option.opts}
        spelt_out: list[str] = []
        current = ""
        for argument in args:
            if argument.startswith("-") and argument != "-":
                current = argument.partition("=")[0]
            elif current in taking_many and spelt_out[-1] != current:
                spelt_out.append(current)
            spelt_out.append(argument)
        return super().parse_args(ctx, spelt_out)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (p for p in self.params if p.param_type_name == "argument")
        return ["[OPTIONS]", *(p.metavar or str(p.name).upper() for p in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        section_of = getattr(self.callback, "section_of", {})
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                name, meaning = (_NOISE.sub("", part).removesuffix("[]").rstrip() for part in record)
                is_argument = parameter.param_type_name == "argument"
                title = "Arguments" if is_argument else section_of.get(parameter.name, "Options")
                sections.setdefault(title, []).append((name, meaning))
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
