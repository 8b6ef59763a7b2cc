"""The `outline` tool: a line per step, or per stretch of steps where the range is long."""

import math
from collections import Counter
from collections.abc import Iterator

from safari.llm.fence import fence
from safari.text.excerpts import one_line
from safari.toolbox.view import RunView

_NARROWEST_LINE, _WIDEST_LINE, _STRETCH_LINE = 70, 180, 190
_HEAD = 3000  # characters of a step in which its gist is sought
_MOST_SAMPLED = 400


def outline(view: RunView, width: int, start: int | None = None, end: int | None = None) -> str:
    room = min(max(width - 200, _STRETCH_LINE), 14_000)
    lines, size = outline_lines(view, view.between(start, end), room)
    if size == 1:
        return fence(lines)
    detailed = room // _NARROWEST_LINE
    return f"{fence(lines)}\nEach line covers {size} steps. Outline up to {detailed} steps for a line each."


def outline_lines(view: RunView, steps: range, room: int) -> tuple[str, int]:
    """The outline in about `room` characters, and how many steps each line covers."""
    boilerplate = _boilerplate(view, steps)
    if len(steps) <= 4 * room // _NARROWEST_LINE:
        line_width = min(max(room // max(len(steps), 1), _NARROWEST_LINE), _WIDEST_LINE)
        lines = "\n".join(_step_lines(view, steps, boilerplate, line_width))
        if len(lines) <= room or len(steps) <= 1:
            return lines, 1
    size = math.ceil(len(steps) / min(room // _STRETCH_LINE, 40))
    stretches = (steps[first : first + size] for first in range(0, len(steps), size))
    return "\n".join(_stretch_line(view, stretch, boilerplate) for stretch in stretches), size


def _head_lines(view: RunView, step: int) -> list[str]:
    return [line for raw in view.text(step)[:_HEAD].split("\n") if (line := raw.strip())]


def _boilerplate(view: RunView, steps: range) -> set[str]:
    sample = steps[:: max(len(steps) // _MOST_SAMPLED, 1) | 1]  # odd, as speakers often alternate
    seen = Counter(line for step in sample for line in set(_head_lines(view, step)))
    return {line for line, times in seen.items() if times >= max(3, len(sample) // 25)}


def _gist(view: RunView, index: int, boilerplate: set[str], width: int) -> str:
    step, lines = view.run.steps[index], _head_lines(view, index)
    if step.tool_calls and step.calls_start is not None:
        calls = view.text(index)[step.calls_start :]
        prose = one_line(view.text(index)[: step.calls_start], width // 2) if width > 100 else ""
        return one_line(f"{prose} → {calls[: width * 4]}", width)
    fresh = [line for line in lines if line not in boilerplate]
    if fresh and lines[0] in boilerplate:  # it may be the action that the step repeats
        fresh.insert(0, one_line(lines[0], width // 2))
    return one_line(" ".join(fresh or lines), width)


def _failed(view: RunView, index: int) -> bool:
    step = view.run.steps[index]
    return step.is_error or any(result.exit_code for result in step.results)


def _step_lines(view: RunView, steps: range, boilerplate: set[str], width: int) -> Iterator[str]:
    first_with: dict[tuple[str, str], int] = {}
    repeats: list[tuple[int, int]] = []
    for index in steps:
        step = view.run.steps[index]
        original = first_with.setdefault((step.agent, step.text), index)
        if original != index:
            repeats.append((index, original))
            continue
        yield from _repeat_line(repeats)
        repeats = []
        size = f" ({len(step.text) // 1000}k chars)" if len(step.text) >= 4000 else ""
        error = " ERROR" if _failed(view, index) else ""
        prefix = f"{index} {one_line(view.agent(index), 24)}{error}{size}: "
        yield prefix + _gist(view, index, boilerplate, max(width - len(prefix) - 1, 20))
    yield from _repeat_line(repeats)


def _repeat_line(repeats: list[tuple[int, int]]) -> Iterator[str]:
    if len(repeats) == 1:
        yield f"{repeats[0][0]} same as {repeats[0][1]}"
    elif repeats:
        originals = ", ".join(map(str, dict.fromkeys(original for _, original in repeats)))
        yield f"{repeats[0][0]}-{repeats[-1][0]} repeat {one_line(originals, 40)}"


def _stretch_line(view: RunView, stretch: range, boilerplate: set[str]) -> str:
    steps = view.run.steps[stretch.start : stretch.stop]
    tools = Counter(call.name for step in steps for call in step.tool_calls)
    busiest = (tools or Counter(step.agent for step in steps)).most_common(3)
    activity = one_line(view.mask(", ".join(f"{name}×{times}" for name, times in busiest)), 64)
    errors = [index for index in stretch if _failed(view, index)]
    trouble = f" · {len(errors)} error(s) from {errors[0]}" if errors else ""
    # The rarest speaker is shown: the busiest is often an orchestrator that only hands out turns.
    turns = Counter(step.agent for step in steps)
    speaker = min(steps, key=lambda step: (step.role == "tool", turns[step.agent])).index
    gist = _gist(view, speaker, boilerplate, 70)
    return f"{stretch[0]}-{stretch[-1]} {activity}{trouble} · {speaker}: {gist}"
