"""What a conversation opens with of the run itself: all of it, all of it folded, or the steps in focus."""

from collections.abc import Iterable

from safari.llm.fence import fence
from safari.toolbox.fold import Fold, folded_length
from safari.toolbox.read_segment import numbered
from safari.toolbox.toolbox import Toolbox

_CHARACTERS_IN_NO_FIT = 8  # for each token: a longer text is not worth counting
_WIDE, _USUAL, _NARROW = 2.0, 1.0, 0.5  # scales of the fold
_MOST_IN_FOCUS = 6


def whole_run(toolbox: Toolbox, tokens: int) -> str:
    """Empty if it does not fit, like the other two."""
    view = toolbox.view
    if sum(len(view.run.steps[step].text) + 20 for step in view.run.scope) > tokens * _CHARACTERS_IN_NO_FIT:
        return ""
    text = fence("\n\n".join(numbered(view, step) for step in view.run.scope))
    return text if toolbox.measure(text) <= tokens else ""


def folded_run(toolbox: Toolbox, tokens: int) -> str:
    """Every turn sends it again, so the wide fold is only for a window with much room to spare."""
    choices = [(_WIDE, tokens // 2), (_USUAL, tokens), (_NARROW, tokens)]
    folds = (_folded(toolbox, toolbox.view.run.scope, scale, limit) for scale, limit in choices)
    return next(filter(None, folds), "")


def steps_in_focus(toolbox: Toolbox, steps: Iterable[int], tokens: int) -> str:
    """As many of `steps` as fit, the first ones first. Each comes with the step that follows it."""
    view = toolbox.view
    chosen = list(dict.fromkeys(filter(view.has, steps)))[:_MOST_IN_FOCUS]
    while chosen:
        shown = sorted({near for step in chosen for near in (step, step + 1) if view.has(near)})
        if text := _folded(toolbox, shown, _WIDE, tokens) or _folded(toolbox, shown, _USUAL, tokens):
            return text
        chosen.pop()
    return ""


def _folded(toolbox: Toolbox, steps: range | list[int], scale: float, tokens: int) -> str:
    if folded_length(toolbox.view.run, steps, scale) > tokens * _CHARACTERS_IN_NO_FIT:
        return ""
    text = fence(Fold(toolbox.view, scale).steps(steps))
    return text if toolbox.measure(text) <= tokens else ""
