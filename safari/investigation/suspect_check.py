"""Asking of each suspect: could the agent have known, was it repaired, and did it reach the end?

The call is not told which step was ranked first.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from safari.answers.faults import Fault
from safari.errors import ProviderError
from safari.investigation.suspects import Chance, Comparison
from safari.llm.fence import log_prompt
from safari.llm.messages import BudgetSpent, ContextOverflow, Request, UserTurn
from safari.llm.structured import Unusable, ask_json
from safari.loop.loop import Loop, Unfinished
from safari.resources import prompt
from safari.text.excerpts import one_line
from safari.toolbox.abridging import Abridger
from safari.toolbox.opening import Opening
from safari.toolbox.outline import outline_lines
from safari.toolbox.view import RunView

MOST_SUSPECTS = 3
_LARGEST_MESSAGE = 5000  # tokens


def check_suspects(loop: Loop[Any], opening: Opening, suspects: Sequence[Fault]) -> Comparison | Unfinished:
    text = loop.toolbox.fit(partial(_message, opening, suspects), min(loop.window.room, _LARGEST_MESSAGE))
    request = Request(prompt("investigate/suspects_system"), (UserTurn(text),), (), loop.window.reply)
    if loop.client.size(request) > loop.window.prompt:
        return Unfinished("they do not fit the context window")
    read = partial(_comparison, {fault.step for fault in suspects}, opening.view.mask)
    try:
        result = ask_json(partial(loop.ask, "compare"), request, read)
    except (BudgetSpent, ContextOverflow, ProviderError) as stop:
        return Unfinished(str(stop))
    return Unfinished("the model gave no usable reply") if isinstance(result, Unusable) else result


def _message(opening: Opening, suspects: Sequence[Fault], width: int) -> str:
    """The suspects in the run's order, each followed by what happened until the next, or until the end."""
    view, ordered = opening.view, sorted(suspects, key=lambda fault: fault.step)
    share = width * 2 // 3 // len(ordered)
    abridger = Abridger(
        view, " ".join(fault.summary for fault in ordered)
    )  # it keeps the lines that are accused
    stops = [*(fault.step for fault in ordered[1:]), view.run.scope.stop]
    shown = [
        {
            "fault": fault,
            "text": abridger.abridge(fault.step, min(share * 2 // 5, 2500))[0],
            "quotes": [quote for quote in fault.evidence if quote.step != fault.step][:3],
            "sequel": _sequel(view, abridger, range(fault.step + 1, stop), share // 3),
        }
        for fault, stop in zip(ordered, stops, strict=True)
    ]
    task = opening.requirements(width // 5, " ".join(fault.summary for fault in ordered))
    return log_prompt(
        "investigate/suspects", view=view, task=task, ending=opening.ending(width // 8), suspects=shown
    )


def _sequel(view: RunView, abridger: Abridger, steps: range, width: int) -> str:
    """The next step, where a call's result or rejection is, and an outline that shows calls and repairs."""
    if not steps:
        return ""
    first = f"[{view.label(steps[0])}] {abridger.abridge(steps[0], min(width // 3, 800))[0]}"
    rest = outline_lines(view, steps[1:], max(width - len(first), 200))[0] if steps[1:] else ""
    return f"{first}\n{rest}".rstrip()


def _comparison(
    wanted: set[int], mask: Callable[[str], str], answer: dict[str, Any]
) -> Comparison | Unusable:
    try:
        given = msgspec.convert(answer.get("steps"), list[Chance], strict=False)
    except msgspec.ValidationError:
        return Unusable("The steps are not each a step with its three answers and a probability.")
    chances = {chance.step: chance for chance in given if chance.step in wanted}
    if chances.keys() != wanted:
        return Unusable("A step is missing.")
    total = max(sum(chance.probability for chance in chances.values()), 1)
    steps = (chances[step] for step in sorted(chances))
    scaled = tuple(replace(chance, probability=round(chance.probability / total, 3)) for chance in steps)
    return Comparison(scaled, one_line(mask(str(answer.get("reason") or "")), 600))
