"""A small failed run, and the replies of a model that solves it."""

import json
import sys
from pathlib import Path

from safari.trajectory import Run, Step
from support.scripted import call, no_objection

EXAMPLES = Path(__file__).parents[2] / "examples"
INVOICE = [
    {"role": "user", "content": "Pay invoice 77."},
    {
        "role": "assistant",
        "name": "billing",
        "content": None,
        "tool_calls": [{"id": "a", "function": {"name": "read_invoice", "arguments": '{"number": 77}'}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "Invoice 77\nTotal due: 1,400"},
    {"role": "assistant", "name": "billing", "content": "I will use 4,100 as the total."},
    {"role": "assistant", "name": "planner", "content": "I paid 4100 for invoice 77."},
]
FAULT = {
    "step": 3,
    "summary": "Used 4,100 where the invoice said 1,400.",
    "evidence": [{"step": 2, "quote": "Total due: 1,400"}, {"step": 3, "quote": "I will use 4,100"}],
}
AGREE = {"confidence": 90, "reason": "The quotes show it."}
DOUBT = {"confidence": 20, "reason": "Nothing shows the true total."}
NOTHING_HERE = call("remember", notes="Nothing is amiss.")


def submit(**changes):
    return call("submit", faults=[FAULT | changes])


def is_sweep(request):
    return [tool.name for tool in request.tools] == ["remember"]


def in_the_loop(investigator, sweeper=NOTHING_HERE):
    """A script for the loop's own turns, as a list or a function. All other calls agree with it."""
    turns = None if callable(investigator) else iter(investigator)

    def script(request):
        if is_sweep(request):
            return sweeper
        if not request.tools:
            return no_objection(request) or AGREE
        return next(turns) if turns else investigator

    return script


solver = in_the_loop(lambda _: submit())


def write_log(path, messages=INVOICE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def run_of(*texts, task="Do the work.", **fields):
    steps = [Step(index, "assistant", "worker", text) for index, text in enumerate(texts)]
    return Run(steps, task=task, path="run.jsonl", id="run", **fields)


def filler(steps):
    return [
        f"Checked shelf {n} of aisle {n % 17}. " + "Nothing is out of place here. " * 12 for n in range(steps)
    ]


def model_flags(provider):
    return "--model", "openai/test", "--base-url", provider.url


def command(*arguments):
    """The real command, for a process of its own."""
    return [sys.executable, "-m", "safari", *map(str, arguments)]
