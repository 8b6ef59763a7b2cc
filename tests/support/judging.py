"""Small texts and scripts for the judge's tests."""

import json
from pathlib import Path

from safari.judging.subject import pair
from safari.trajectory import Run, Step
from support.scripted import all_text

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = pair("The ferry leaves at nine and costs four pounds.", "The ferry leaves at ten.")


def verdict(word, quote=None, **more):
    return {"verdict": word, "explanation": f"Because {word}.", **({"quote": quote} if quote else {}), **more}


def by_question(replies):
    """A script that gives the reply whose key stands in the request."""
    return lambda request: next(reply for key, reply in replies.items() if key in all_text(request))


def long_run(needle, at=700, steps=1000):
    texts = [
        needle if index == at else f"Checked shelf {index}; the count is in order." for index in range(steps)
    ]
    return Run([Step(i, "assistant", "clerk", text) for i, text in enumerate(texts)], task="Count the stock.")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def served(provider):
    return "--model", "openai/test", "--base-url", provider.url
