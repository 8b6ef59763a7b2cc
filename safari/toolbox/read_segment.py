"""The `read_segment` tool: numbered steps, a page at a time."""

from dataclasses import dataclass

from safari.llm.fence import fence
from safari.toolbox.abridging import Abridger, noise, with_gaps
from safari.toolbox.view import EMPTY, BadCall, RunView, without_colours

INSTRUCTIONS_STEP, GRADER_STEP = -1, -2  # the numbers by which a model asks for what is no step
FRAME = 220  # characters kept for the fence and the line that says how to go on


@dataclass(frozen=True)
class Page:
    text: str
    whole: tuple[int, ...] = ()
    partly: tuple[int, ...] = ()


def numbered(view: RunView, step: int) -> str:
    return f"[{view.label(step)}]\n{without_colours(view.text(step)) or EMPTY}"


def read_segment(view: RunView, width: int, start: int, end: int | None = None, offset: int = 0) -> Page:
    room = max(width - FRAME, 80)
    if start == INSTRUCTIONS_STEP and end in (None, start) and view.run.instructions:
        return Page(_page_of_step(view.mask(view.run.instructions), "instructions", start, offset, room)[0])
    if start == GRADER_STEP and end in (None, start) and view.grader_output:
        return Page(_page_of_step(view.grader_output, "the grader's output", start, offset, room)[0])
    steps = view.between(start, start if end is None else end)
    if not steps:
        raise BadCall("The run has no steps.")
    first = steps[0]
    if not offset and len(steps) > 1:
        return _several(view, steps, room)
    text, is_whole = _page_of_step(view.text(first), view.label(first), first, offset, room)
    if start > view.last:
        text += f"\nStep {view.last} is the last."
    if len(steps) > 1:
        text += f"\nAn offset reads one step only. Next: read_segment(start={first + 1}, end={steps[-1]})."
    return Page(text, (first,), ()) if is_whole else Page(text, (), (first,))


def _page_of_step(text: str, label: str, step: int, offset: int, room: int) -> tuple[str, bool]:
    if offset >= max(len(text), 1):
        raise BadCall(f"Step {step} has only {len(text):,} characters.")
    if offset < 0:  # the reader wants the end, so what does not fit is dropped from the start
        begin, gaps = max(len(text) - min(-offset, room), 0), []
    else:  # an offset that a gap named shows that gap; a rule is never left out as noise
        begin, gaps = offset, [] if step == INSTRUCTIONS_STEP else noise(text)
    shown, stop = with_gaps(text, gaps, begin, room)
    if (begin, stop) == (0, len(text)):
        return fence(f"[{label}]\n{shown}"), True
    page = fence(f"[{label} · characters {begin} to {stop} of {len(text)}]\n{shown}")
    if stop < len(text):
        tail = min(room, 1500)
        page += f"\nMore: read_segment(start={step}, offset={stop}); offset=-{tail} gives its tail."
    return page, False


def _several(view: RunView, steps: range, room: int) -> Page:
    """Where the range does not fit, long steps are abridged so that they don't hide the rest."""
    floor = max(min(room // 4, 2000), 90)
    even_share, abridger = _even_share(view, steps, room), Abridger(view)
    parts: list[str] = []
    whole: list[int] = []
    partly: list[int] = []
    more = ""
    for step in steps:
        # What the agents said and did matters more than the bulk of what tools returned.
        is_bulk = view.run.steps[step].role == "tool" and len(view.text(step)) > floor
        text, is_cut = abridger.abridge(step, max(even_share, floor // 2 if is_bulk else floor))
        part = f"[{view.label(step)}]\n{text}"
        if parts and len(part) > room:
            more = f"\nMore: read_segment(start={step}, end={steps[-1]})."
            break
        parts.append(part)
        (partly if is_cut else whole).append(step)
        room -= len(part) + 2
    return Page(fence("\n\n".join(parts)) + more, tuple(whole), tuple(partly))


def _even_share(view: RunView, steps: range, room: int) -> int:
    """The largest cap on a step's length that lets the whole range fit."""
    if len(steps) * 30 > room:
        return 0
    lengths = sorted(len(view.run.steps[step].text) for step in steps)
    for position, length in enumerate(lengths):
        share = room // (len(lengths) - position) - 150
        if length > share + 100:
            return share
        room -= length + 50
    return lengths[-1]
