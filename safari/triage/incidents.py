"""A request that the user objected to, as it is listed in the result and shown to a model."""

from functools import cached_property

from safari.answers.evidence import Evidence
from safari.signals.objections import Objection, objections_in
from safari.text.excerpts import head_and_tail, one_line
from safari.toolbox.fold import Fold
from safari.toolbox.view import RunView
from safari.triage.collection import Collection
from safari.triage.result import Correction

FEWEST_FOR_A_RULE = 2  # requests
_LONGEST_QUOTE, _MOST_SHOWN = 400, 3
_SCALE = 0.5  # of the fold: what the agent did matters here, and not the details


class Incident:
    def __init__(self, runs: Collection, number: int) -> None:
        self.number, self._info = number, runs.shown_info(number)
        self.view = RunView(runs.run(number), runs.mask)

    @cached_property
    def objections(self) -> list[Objection]:
        return objections_in(self.view.run)

    def corrections(self) -> list[Correction]:
        info, found = self._info, []
        for each in self.objections:
            words = self.words_of(each)
            step, quote = (words.step, words.quote) if words else (each.step, None)
            found.append(Correction(info.name, info.path, info.request or 1, each.kind, step, quote))
        return found

    def words_of(self, objection: Objection) -> Evidence | None:
        if objection.words is None:
            return None
        length = min(len(self.view.run.steps[objection.words].prose), _LONGEST_QUOTE)
        quote = self.view.text(objection.words)[:length]
        return Evidence(objection.words, quote, 0, len(quote))

    def render(self, width: int) -> str:
        """The request, and before each objection as much of the work as there is room for."""
        view, shown = self.view, self.objections[:_MOST_SHOWN]
        lines = [f"Request: {head_and_tail(view.mask(view.run.task), width // 6)}"]
        share, start = width * 5 // 6 // len(shown), view.run.scope.start + 1
        for objection in shown:
            words = self.words_of(objection)
            reaction = f"THE USER {objection.kind.upper()} THIS"
            reaction += (
                f", and said at step {words.step}: {one_line(words.quote, share // 3)}" if words else "."
            )
            lines += [*self._last_steps(range(start, objection.after + 1), share - len(reaction)), reaction]
            start = objection.last_step + 1
        return "\n".join(lines)

    def _last_steps(self, steps: range, room: int) -> list[str]:
        """Of results, only errors, so that more of the agent's own turns fit."""
        lines: list[str] = []
        for index in reversed(steps):
            step = self.view.run.steps[index]
            if step.role in ("tool", "system") and not step.is_error:
                continue
            text = Fold(self.view, _SCALE).step(index)
            if lines and len(text) > room:
                return ["…", *reversed(lines)]
            lines.append(head_and_tail(text, max(room, 80)))
            room -= len(text)
        return lines[::-1]
