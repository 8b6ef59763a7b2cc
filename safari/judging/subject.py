"""What is judged, a run or an input/output pair, as a model gets to see it."""

from safari.answers.evidence import Evidence
from safari.llm.fence import fence
from safari.resources import prompt
from safari.toolbox.evidence import Miss, find_passage, locate
from safari.toolbox.read_segment import numbered
from safari.toolbox.view import RunView
from safari.trajectory import Run, Step

PAIRS = "pairs"
MOST_CHARACTERS_A_TOKEN = 8


def pair(given: str, output: str, context: str = "") -> Run:
    """The run that a row of `{input, output, context}` is read as."""
    steps = [Step(0, "user", "input", given)]
    if context:
        steps.append(Step(1, "system", "context", context))
    steps.append(Step(len(steps), "assistant", "output", output))
    return Run(steps, task=given, format=PAIRS)


def output_step(run: Run) -> Step | None:
    """A pair's output, or the last thing that an agent wrote."""
    if run.format == PAIRS:
        return run.steps[-1]
    spoken = (step for step in reversed(run.steps) if step.role in ("assistant", "unknown"))
    return next((step for step in spoken if step.prose.strip()), None)


def outside_steps(view: RunView) -> dict[str, str]:
    """The task and the instructions, masked, where the log keeps them apart from its steps."""
    parts = {"task": view.run.task, "instructions": view.run.instructions}
    return {
        name: view.mask(text)
        for name, text in parts.items()
        if text.strip() and not any(text in step.text for step in view.run.steps)
    }


def may_fit(run: Run, window: int) -> bool:
    """False for a run so far beyond `window` tokens that counting them would be a waste of time."""
    characters = len(run.instructions) + sum(len(step.text) for step in run.steps)
    return characters <= window * MOST_CHARACTERS_A_TOKEN


def whole_text(view: RunView) -> str:
    """A pair as its named parts, or a run as its task and numbered steps."""
    if view.run.format == PAIRS:
        parts = [(step.agent, fence(view.text(step.index))) for step in view.run.steps]
        return prompt("judge/text", parts=parts, steps=None)
    parts = [(name, fence(text)) for name, text in outside_steps(view).items()]
    steps = fence("\n\n".join(numbered(view, step.index) for step in view.run.steps))
    return prompt("judge/text", parts=parts, steps=steps)


def cite(view: RunView, quote: str, step: int | None = None) -> Evidence | Miss:
    """Find a quote whose step may not be given. Late steps come first: a pair's output is its last."""
    named = [step] if step is not None and 0 <= step <= view.last else []
    for index in (*named, *range(view.last, -1, -1)):
        if find_passage(view.text(index), quote):
            return locate(view, index, quote)
    return locate(view, named[0], quote) if named else Miss(prompt("judge/quote_missing"))
