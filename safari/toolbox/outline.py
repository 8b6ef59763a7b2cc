"""The `outline` tool: a line per step, or per stretch of steps where the range is long."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from safari.llm.fence import fence
from safari.signals.harness import is_harness_message
from safari.text.excerpts import one_line
from safari.toolbox.abridging import without_metadata
from safari.toolbox.view import RunView, without_colours

_NARROWEST_LINE, _WIDEST_LINE, _STRETCH_LINE = 70, 180, 190
_HEAD = 3000  # characters of a step in which its gist is sought
_MOST_SAMPLED = 400
_NARROWEST_GIST = 55
_MOST_NAMED = 8  # a stretch with more calls than this also gets a tally of them
_BREAK = re.compile(r"\n|(?<=[.!?]) +(?=[A-Z])")
_WRAPPER = re.compile(
    r"```\w*|</?(?:output|warning|\w*bash_command)>|<returncode>0</returncode>|^THOUGHT:"
    r"|\(https?://[^\s)]*\)|Here is a screenshot of .*|^ *\"\w+\": (?:[{\[]$|(?=\"))",
    re.MULTILINE,
)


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
    size = math.ceil(len(steps) / min(max(room // _STRETCH_LINE, 1), 40))
    stretches = (steps[first : first + size] for first in range(0, len(steps), size))
    width = room // math.ceil(len(steps) / size) - 1
    return "\n".join(_stretch_line(view, stretch, boilerplate, width) for stretch in stretches), size


def _sentences(view: RunView, step: int) -> list[str]:
    """Of the step's start, without wrappers, links and other noise."""
    text = _WRAPPER.sub("", without_metadata(without_colours(view.text(step)[: 4 * _HEAD]))[:_HEAD])
    return [sentence for part in _BREAK.split(text) if any(map(str.isalnum, sentence := part.strip()))]


def _boilerplate(view: RunView, steps: range) -> set[str]:
    sample = steps[:: max(len(steps) // _MOST_SAMPLED, 1) | 1]  # odd, as speakers often alternate
    seen = Counter(sentence for step in sample for sentence in set(_sentences(view, step)))
    return {sentence for sentence, times in seen.items() if times >= max(3, len(sample) // 25)}


def _gist(view: RunView, index: int, boilerplate: set[str], width: int) -> str:
    step = view.run.steps[index]
    if step.tool_calls and step.calls_start is not None:
        calls = _WRAPPER.sub("", view.text(index)[step.calls_start : step.calls_start + width * 8])
        prose = _WRAPPER.sub("", view.text(index)[: min(step.calls_start, _HEAD)]) if width > 100 else ""
        return one_line(f"{one_line(prose, width // 2)} → {calls}", width)
    sentences = _sentences(view, index)
    fresh = [sentence for sentence in sentences if sentence not in boilerplate]
    if fresh and sentences[0] in boilerplate and not sentences[0].endswith(":"):
        fresh.insert(0, one_line(sentences[0], width // 2))  # it may be the action that the step repeats
    return one_line(" ".join(fresh or sentences), width)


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
        prefix = f"{index} {one_line(view.speaker(index), 24)}{error}{size}: "
        yield prefix + _gist(view, index, boilerplate, max(width - len(prefix) - 1, 20))
    yield from _repeat_line(repeats)


def _repeat_line(repeats: list[tuple[int, int]]) -> Iterator[str]:
    if len(repeats) == 1:
        yield f"{repeats[0][0]} same as {repeats[0][1]}"
    elif repeats:
        originals = ", ".join(map(str, dict.fromkeys(original for _, original in repeats)))
        yield f"{repeats[0][0]}-{repeats[-1][0]} repeat {one_line(originals, 40)}"


def _stretch_line(view: RunView, stretch: range, boilerplate: set[str], width: int) -> str:
    """What was done in the stretch: some of its calls, or else the turns of its rarest speaker."""
    steps = view.run.steps[stretch.start : stretch.stop]
    errors = [index for index in stretch if _failed(view, index)]
    line = f"{stretch[0]}-{stretch[-1]} " + (f"{len(errors)} error(s) from {errors[0]} · " if errors else "")
    tools = Counter(call.name for step in steps for call in step.tool_calls)
    if tools.total() > _MOST_NAMED:
        line += (
            one_line(view.mask(", ".join(f"{n}×{times}" for n, times in tools.most_common(3))), 64) + " · "
        )
    # The busiest speaker is often an orchestrator that only hands out turns.
    spoken = [step for step in steps if step.role not in ("tool", "system") and not is_harness_message(step)]
    turns = Counter(step.agent for step in spoken)
    rare = [step for step in spoken if turns[step.agent] < max(turns.values())]
    acts = [step for step in steps if step.tool_calls] or rare or spoken or steps
    room = width - len(line)
    acts = acts[:: math.ceil(len(acts) / max(room // _NARROWEST_GIST, 1))]
    share = max(room // len(acts) - 8, 20)
    return line + " | ".join(f"{step.index}: {_gist(view, step.index, boilerplate, share)}" for step in acts)
