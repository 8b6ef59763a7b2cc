"""The run's standing instructions, which a log keeps either outside its steps or in system steps."""

from safari.toolbox.evidence import find_passage
from safari.toolbox.view import RunView


def policies(view: RunView) -> list[str]:
    """Masked, in the order in which a rule is sought: the instructions, and then each system step."""
    texts = (view.text(step.index) for step in view.run.steps if step.role == "system")
    return [text for text in (view.mask(view.run.instructions), *texts) if text]


def find_rule(view: RunView, quote: str) -> tuple[str, int, int] | None:
    """The first policy that holds the quote, and the quote's offsets in it."""
    if not any(character.isalnum() for character in quote):
        return None
    return next(((text, *span) for text in policies(view) if (span := find_passage(text, quote))), None)
