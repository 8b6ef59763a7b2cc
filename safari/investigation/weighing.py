"""Weighing an answer's top steps against each other, in a call that is not told which was ranked first."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from safari.answers.faults import Fault
from safari.investigation.rivals import Chance, Comparison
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

MOST_RIVALS = 3
_LARGEST_MESSAGE = 6000  # tokens


def compare_rivals(
    loop: Loop[Any], opening: Opening, rivals: Sequence[Fault], examples: str
) -> Comparison | Unfinished:
    system = prompt("investigate/rivals_system", examples=examples)
    text = loop.toolbox.fit(partial(_message, opening, rivals), min(loop.window.room, _LARGEST_MESSAGE))
    request = Request(system, (UserTurn(text),), (), loop.window.reply)
    if loop.client.size(request) > loop.window.prompt:
        return Unfinished("they do not fit the context window")
    read = partial(_comparison, {fault.step for fault in rivals}, opening.view.mask)
    try:
        result = ask_json(partial(loop.ask, "compare"), request, read)
    except (BudgetSpent, ContextOverflow) as stop:
        return Unfinished(str(stop))
    return Unfinished("the model gave no usable reply") if isinstance(result, Unusable) else result


def _message(opening: Opening, rivals: Sequence[Fault], width: int) -> str:
    """The rivals in the run's order, each followed by what happened until the next, or until the end."""
    view, ordered = opening.view, sorted(rivals, key=lambda fault: fault.step)
    share, abridger = width * 7 // 10 // len(ordered), Abridger(view)
    stops = [*(fault.step for fault in ordered[1:]), view.last + 1]
    shown = [
        {
            "fault": fault,
            "text": abridger.abridge(fault.step, min(share * 2 // 5, 3000))[0],
            "quotes": [quote for quote in fault.evidence if quote.step != fault.step][:2],
            "sequel": _sequel(view, abridger, range(fault.step + 1, stop), share * 2 // 5),
        }
        for fault, stop in zip(ordered, stops, strict=True)
    ]
    task, outcome = (
        opening.requirements(width // 5, " ".join(fault.summary for fault in ordered)),
        opening.outcome(width // 7),
    )
    return log_prompt("investigate/rivals", view=view, task=task, outcome=outcome, rivals=shown)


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
        return Unusable("The steps are not each a step with a probability from 0 to 1.")
    chances = {chance.step: chance.probability for chance in given if chance.step in wanted}
    if chances.keys() != wanted:
        return Unusable("A step is missing.")
    total = max(sum(chances.values()), 1)
    steps = tuple(Chance(step, round(chances[step] / total, 3)) for step in sorted(chances))
    return Comparison(steps, one_line(mask(str(answer.get("reason") or "")), 600))
