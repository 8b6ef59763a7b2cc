"""Finding what an answer quotes: in the steps, the standing instructions or the grader's output."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from safari.answers.evidence import Evidence, GraderEvidence
from safari.answers.faults import Rule
from safari.llm.fence import defuse, fence
from safari.signals.harness import is_from_person
from safari.text.excerpts import one_line
from safari.toolbox.evidence import Miss, find_passage, locate, nearest_passage
from safari.toolbox.read_segment import GRADER_STEP
from safari.toolbox.rules import find_rule, policies
from safari.toolbox.view import RunView

_GAP = re.compile(r"\s*…\s*")


@dataclass(frozen=True)
class Cited:
    evidence: tuple[Evidence, ...] = ()
    grader_evidence: tuple[GraderEvidence, ...] = ()
    rule: Rule | None = None


@dataclass
class Citations:
    """Collects, over one answer, the rules that it quotes and what is wrong with its quotes."""

    view: RunView
    problems: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)

    def cite(self, quotes: list[dict[str, Any]], rule: str = "") -> Cited:
        """A true quote of the instructions or of the grader counts, even if it was given as a step's."""
        passages = [self._rule(rule)] if rule.strip() else []
        for quote in quotes:
            passages += [self._quote(quote["step"], part) for part in self._parts(**quote)]
        found = list(dict.fromkeys(passages))
        rules = [one for one in found if isinstance(one, Rule)]
        self.rules += [one for one in rules if one not in self.rules]
        return Cited(
            tuple(one for one in found if isinstance(one, Evidence)),
            tuple(one for one in found if isinstance(one, GraderEvidence)),
            rules[0] if rules else None,
        )

    def _parts(self, step: int, quote: str) -> list[str]:
        """A quote that was copied across a gap of the folded run is taken as two."""
        if "…" not in quote or isinstance(locate(self.view, step, quote), Evidence):
            return [quote]
        return [part for part in _GAP.split(quote) if any(map(str.isalnum, part))] or [quote]

    def _quote(self, step: int, quote: str) -> Evidence | GraderEvidence | Rule | None:
        is_of_grader = step == GRADER_STEP and bool(self.view.grader_output)
        found = self._missing_from_grader(quote) if is_of_grader else locate(self.view, step, quote)
        if isinstance(found, Evidence):
            return found
        elsewhere = self._in_grader_output(quote) or self._in_policy(quote)
        if elsewhere is None:
            self.problems.append(found.reason)
        return elsewhere

    def _rule(self, quote: str) -> Evidence | GraderEvidence | Rule | None:
        """What the user demanded in a message is no standing instruction, but it is evidence."""
        if rule := self._in_policy(quote):
            return rule
        view = self.view
        for step in filter(is_from_person, view.run.steps):
            if find_passage(view.text(step.index), quote):
                return self._quote(step.index, quote)
        advice = _nearest("\n".join(policies(view)), quote) or "Leave `rule` out."
        self.problems.append(
            f"The standing instructions do not contain the rule {self._named(quote)}. {advice}"
        )
        return None

    def _in_policy(self, quote: str) -> Rule | None:
        if (found := find_rule(self.view, quote)) is None:
            return None
        policy, start, end = found
        return Rule(policy[start:end], start, end)

    def _in_grader_output(self, quote: str) -> GraderEvidence | None:
        output = self.view.grader_output
        if not any(map(str.isalnum, quote)) or (span := find_passage(output, quote)) is None:
            return None
        return GraderEvidence(output[span[0] : span[1]], *span)

    def _missing_from_grader(self, quote: str) -> Miss:
        advice = _nearest(self.view.grader_output, quote)
        return Miss(f"The grader's output does not contain the quote {self._named(quote)}. {advice}".strip())

    def _named(self, quote: str) -> str:
        return json.dumps(defuse(one_line(self.view.mask(quote), 50)), ensure_ascii=False)


def _nearest(text: str, quote: str) -> str:
    nearest = nearest_passage(text, quote)
    return f"The nearest real passage is:\n{fence(nearest)}" if nearest else ""
