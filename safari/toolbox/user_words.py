"""What the user said besides the task. A rule still binds after a compaction has dropped it."""

import re
from collections import Counter

from safari.signals.harness import is_from_person
from safari.text.excerpts import head_and_tail, one_line
from safari.toolbox.view import RunView

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_RULE = re.compile(r"\b(?:never|always|do not|don['’]t|must|only|from now on|stop|avoid)\b", re.IGNORECASE)
_SHORTEST_LINE, _LONGEST_LINE, _LONGEST_RULE = 120, 500, 240
_READ_FOR_RULES = 4000  # characters of a message
_TEMPLATE_OPENING, _TEMPLATE_TIMES = 60, 3  # so many messages that open alike come from a framework


class UserWords:
    def __init__(self, view: RunView) -> None:
        self._view, task = view, view.run.task
        said = [step for step in view.run.steps if is_from_person(step) and not (task and task in step.text)]
        openings = Counter(step.text[:_TEMPLATE_OPENING] for step in said)
        self._steps = [
            step.index
            for step in said
            if len(step.text) < _TEMPLATE_OPENING or openings[step.text[:_TEMPLATE_OPENING]] < _TEMPLATE_TIMES
        ]
        self._rules = {step: rule for step in self._steps if (rule := _rules_in(view.text(step)))}

    def before(self, end: int, width: int) -> str:
        """The newest messages, and of the older ones the sentences that lay down a rule."""
        steps = [step for step in self._steps if step < end]
        lines: dict[int, str] = {}
        room_for_rules = width * 2 // 3
        for step in filter(self._rules.__contains__, reversed(steps)):
            if len(self._rules[step]) <= room_for_rules and self._rules[step] not in lines.values():
                lines[step] = self._rules[step]
                room_for_rules -= len(lines[step]) + 12
        room = width - sum(len(line) + 12 for line in lines.values())
        newest = steps[max(len(steps) - room // _SHORTEST_LINE, 0) :]
        for step in newest:
            share = min(room // len(newest), _LONGEST_LINE) + len(lines.get(step, ""))
            if step not in lines or len(self._view.text(step)) <= share:
                lines[step] = _ends(self._view.text(step), share)
        return "\n".join(f"  step {step}: {lines[step]}" for step in sorted(lines))

    def after(self, last: int, width: int) -> str:
        """The next two messages, which may correct what was done."""
        steps = [step for step in self._steps if step > last][:2]
        share = min(width // max(len(steps), 1), 2 * _LONGEST_LINE)
        return "\n".join(f"  step {step}: {_ends(self._view.text(step), share)}" for step in steps)


def _rules_in(message: str) -> str:
    sentences = _SENTENCE_END.split(message[:_READ_FOR_RULES])
    return one_line(" … ".join(filter(_RULE.search, sentences)), _LONGEST_RULE)


def _ends(message: str, width: int) -> str:
    """On one line, less its middle: a request often comes last."""
    line = " ".join(head_and_tail(message, 8 * width).split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[len(line) - width // 2 :]}"
