"""One check, and what makes a table of keys a valid one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from safari.checks.expressions import BadExpression, guarded, parse, vet_condition
from safari.checks.values import find_whole
from safari.masking import Mask

# Each kind of check is named after the key that states it, and needs these keys beside that and `name`.
NEEDS = {
    "must_come_from": ("tool", "argument"),
    "must_follow": ("tool",),
    "never": ("tool",),
    "finding": (),
    "question": (),
}
KEYS = ("name", "tool", "argument", *NEEDS)


class BadCheck(ValueError):
    def __init__(self, problem: str, key: str | None = None) -> None:
        super().__init__(problem)
        self.key = key  # the one at fault


@dataclass(frozen=True)
class Check:
    """Its keys are those of the file. Those of other kinds are empty."""

    name: str
    tool: str = ""
    argument: str = ""
    must_come_from: str = ""
    must_follow: str = ""
    never: str = ""
    finding: str = ""
    question: str = ""
    place: str = field(default="", compare=False)  # such as checks.toml:12

    @property
    def kind(self) -> str:
        return next(kind for kind in NEEDS if getattr(self, kind))

    @property
    def rule(self) -> "Check":
        """Equal for checks that differ only in name."""
        return replace(self, name="")

    @property
    def tools(self) -> list[str]:
        """Every tool that it names."""
        read = parse(self.never).tools if self.never else []
        return [tool for tool in (self.tool, self.must_come_from, self.must_follow, *read) if tool]

    def to_table(self) -> dict[str, str]:
        return {key: value for key in KEYS if (value := getattr(self, key))}

    def with_guard(self) -> "Check | None":
        """The form to fall back on where passing calls lack what a condition reads, and leave it undecided.

        A condition with != is true of null, so that a guard would change what it forbids.
        """
        return replace(self, never=guarded(self.never)) if self.never and " != " not in self.never else None

    def can_be_kept(self, mask: Mask, secrets: Collection[str]) -> bool:
        """Whether it would read back as it is, and holds no secret of the runs that it was written from."""
        table = self.to_table()
        try:
            if Check.from_table(table) != self:
                return False
        except BadCheck:
            return False
        is_masked = any(mask(text) != text for text in table.values())
        places = (find_whole(text, secret) for text in table.values() for secret in secrets)
        return not is_masked and all(place is None for place in places)

    @classmethod
    def against_finding(cls, kind: str) -> "Check":
        return cls(f"no {kind.replace('_', ' ')}", finding=kind)

    @classmethod
    def from_table(cls, table: Mapping[str, Any], place: str = "") -> "Check":
        """Raises BadCheck. Nothing is ignored, since a misspelt key would let every run pass."""
        for key, value in table.items():
            if key not in KEYS:
                raise BadCheck(f"unknown key {key!r}. {suggestion(key, KEYS, 'keys')}", key)
            if not isinstance(value, str) or not value.strip():
                raise BadCheck(f"{key} must be text in quotes, and not empty", key)
        kinds = [key for key in table if key in NEEDS]
        if not kinds:
            raise BadCheck(f"it needs one of {', '.join(NEEDS)}")
        if len(kinds) > 1:
            raise BadCheck(f"it has both {kinds[0]} and {kinds[1]}: give each its own [[check]]", kinds[1])
        wanted = ("name", *NEEDS[kinds[0]], kinds[0])
        if missing := [key for key in wanted if key not in table]:
            raise BadCheck(f"it needs the key {missing[0]!r}")
        if extra := [key for key in table if key not in wanted]:
            raise BadCheck(f"{extra[0]} has no effect beside {kinds[0]}", extra[0])
        check = cls(**{key: value.strip() for key, value in table.items()}, place=place)
        check._vet_values()
        return check

    def _vet_values(self) -> None:
        if self.finding:
            from safari.detectors.registry import kinds_in_steps

            if self.finding not in kinds_in_steps():
                choices = suggestion(self.finding, kinds_in_steps(), "kinds")
                raise BadCheck(f"unknown kind of finding {self.finding!r}. {choices}", "finding")
        try:
            if self.never:
                vet_condition(self.never)
            if "[" in self.argument:
                parse(self.argument)
        except BadExpression as error:
            key = "never" if self.never else "argument"
            raise BadCheck(f"bad expression in {key}: {error}", key) from error


def suggestion(wrong: str, choices: Collection[str], plural: str) -> str:
    close = get_close_matches(wrong.lower(), choices, 1, 0.7)
    return f"Did you mean {close[0]}?" if close else f"The {plural} are: {', '.join(choices)}"
