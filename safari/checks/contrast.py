"""A wrong call beside right calls of the same tool, and how much a difference between them can mean."""

from safari.checks.candidate import Candidate, Rank
from safari.checks.check import Check
from safari.checks.expressions import path
from safari.checks.fields import Field, Situation
from safari.checks.policy import Policy
from safari.checks.values import dig

_FEW_FIELDS = 12  # among more, some field always differs from the passing runs' by chance
_ENOUGH_CALLS = 10  # for what all passing calls have in common to count, however many fields there are


class CallContrast:
    """`wrong` is the call to be caught, and `right` are calls of the same tool in passing runs."""

    def __init__(self, tool: str, wrong: Situation, right: list[Situation], policy: Policy) -> None:
        self.tool, self.wrong, self.right, self.policy = tool, wrong, right, policy
        self.fields = wrong.fields()
        self.has_few_fields = sum(bool(each.source) for each in self.fields) <= _FEW_FIELDS
        # Whether a difference that no rule names is worth proposing.
        self.is_telling = self.has_few_fields or len(right) >= len(self.fields)
        self.has_enough = self.is_telling or len(right) >= _ENOUGH_CALLS  # the same, for an argument

    def unstated_rank(self, field: Field) -> Rank | None:
        """The rank of a value that no rule names, or None where it is as likely to be chance."""
        if field.source:
            return Rank.UNSTATED_RESULT if self.is_telling else None
        return Rank.UNSTATED_ARGUMENT if self.has_enough else None

    def never(self, what: str, condition: str, rank: Rank, rule: str = "", source: str = "") -> Candidate:
        """`source` is the tool whose result the condition reads."""
        looked_at_others = any(source in each.about_others for each in self.right)
        if looked_at_others and (key := self._shared_key(source)):
            condition += f" && {path(('results', source, key))} == {path(('arguments', key))}"
        return Candidate(Check(f"no {self.tool} {what}", self.tool, never=condition), rank, rule)

    def _shared_key(self, source: str) -> str | None:
        """An argument of the wrong call that the result repeats, such as the order."""
        arguments, result = self.wrong.given["arguments"], self.wrong.given["results"][source]
        if not isinstance(arguments, dict):
            return None
        return next((key for key, value in arguments.items() if dig(result, (key,)) == value), None)
