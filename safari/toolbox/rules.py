"""The run's standing instructions, which a log keeps either outside its steps or in system steps."""

from itertools import takewhile

from safari.signals.voices import Voice, voice_of
from safari.toolbox.evidence import find_passage
from safari.toolbox.view import RunView


def policies(view: RunView) -> list[str]:
    """Masked, in the order in which a rule is sought: the instructions, and then each system step."""
    texts = (view.text(step.index) for step in view.run.steps if step.role == "system")
    return [text for text in (view.mask(view.run.instructions), *texts) if text]


def standing_instructions(view: RunView) -> str:
    """What the agent was told before it began. A later system step is a notice, as of a compaction."""
    opening = takewhile(lambda step: voice_of(step) is not Voice.AGENT, view.run.steps)
    texts = [view.text(step.index) for step in opening if step.role == "system"]
    return view.mask(view.run.instructions) or max(texts, key=len, default="")


def find_rule(view: RunView, quote: str) -> tuple[str, int, int] | None:
    """The first policy that holds the quote, and the quote's offsets in it."""
    if not any(character.isalnum() for character in quote):
        return None
    return next(((text, *span) for text in policies(view) if (span := find_passage(text, quote))), None)
