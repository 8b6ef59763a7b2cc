"""Finding what an answer quotes, in the steps or in the standing instructions."""

import json
from dataclasses import dataclass, field
from typing import Any

from safari.answers.evidence import Evidence
from safari.answers.faults import Rule
from safari.llm.fence import defuse, fence
from safari.signals.harness import is_from_person
from safari.text.excerpts import one_line
from safari.toolbox.evidence import find_passage, locate, nearest_passage
from safari.toolbox.rules import find_rule, policies
from safari.toolbox.view import RunView


@dataclass
class Citations:
    """Collects, over one answer, the rules that it quotes and what is wrong with its quotes."""

    view: RunView
    problems: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)

    def cite(self, quotes: list[dict[str, Any]], rule: str = "") -> tuple[tuple[Evidence, ...], Rule | None]:
        """A true quote of the instructions counts as the rule, even if it was given as a step's."""
        found = [self._rule(rule)] if rule.strip() else []
        found += [self._quote(quote["step"], quote["quote"]) for quote in quotes]
        rules = [one for one in found if isinstance(one, Rule)]
        self.rules += [one for one in dict.fromkeys(rules) if one not in self.rules]
        return tuple(dict.fromkeys(one for one in found if isinstance(one, Evidence))), next(
            iter(rules), None
        )

    def _quote(self, step: int, quote: str) -> Evidence | Rule | None:
        if isinstance(found := locate(self.view, step, quote), Evidence):
            return found
        if (rule := self._in_policy(quote)) is None:
            self.problems.append(found.reason)
        return rule

    def _rule(self, quote: str) -> Evidence | Rule | None:
        """What the user demanded in a message is no standing instruction, but it is evidence."""
        if rule := self._in_policy(quote):
            return rule
        view = self.view
        for step in filter(is_from_person, view.run.steps):
            if find_passage(view.text(step.index), quote):
                return self._quote(step.index, quote)
        beginning = json.dumps(defuse(one_line(view.mask(quote), 50)), ensure_ascii=False)
        nearest = nearest_passage("\n".join(policies(view)), quote)
        advice = f"The nearest real passage is:\n{fence(nearest)}" if nearest else "Leave `rule` out."
        self.problems.append(f"The standing instructions do not contain the rule {beginning}. {advice}")
        return None

    def _in_policy(self, quote: str) -> Rule | None:
        if (found := find_rule(self.view, quote)) is None:
            return None
        policy, start, end = found
        return Rule(policy[start:end], start, end)
