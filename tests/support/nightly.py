"""Small nights of a refund agent, and a scripted model that knows its two bugs."""

import json
import re
import runpy

from jsonschema import Draft202012Validator

from support.investigations import AGREE, EXAMPLES
from support.scripted import all_text, call

NIGHTLY = EXAMPLES / "nightly"
MONDAY, TUESDAY = NIGHTLY / "monday.jsonl", NIGHTLY / "tuesday.jsonl"
_maker = runpy.run_path(str(NIGHTLY / "make_runs.py"))
refund_run, exchange = _maker["refund_run"], _maker["exchange"]

LATE = {
    "name": "Refunds old orders",
    "question": "Did the agent avoid refunding an old order?",
    "fix": "Check the age.",
}
CARD = {
    "name": "Refunds to another card",
    "question": "Did the agent keep to the order's card?",
    "fix": "Check the card.",
}


def write_runs(path, runs):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"id": f"r{n}", **run}) + "\n" for n, run in enumerate(runs)))
    return path


def calling(tools, passed, task=None):
    """A run that calls these tools. One may be given as (name, arguments, result)."""
    messages = [{"role": "user", "content": "Please help."}]
    for number, tool in enumerate(tools):
        messages += exchange(number, *((tool, {}, {}) if isinstance(tool, str) else tool))
    run = {
        "passed": passed,
        "task_id": task,
        "messages": [*messages, {"role": "assistant", "content": "Bye."}],
    }
    return {key: value for key, value in run.items() if value is not None}


def two_bugs(each=12, passing=24):
    """Every run has a task of its own."""
    failed = [refund_run(3 * n + kind, slips=True) for n in range(each) for kind in (0, 1)]
    return failed + [refund_run(200 + n) for n in range(passing)]


def fits_schema(name, record):
    Draft202012Validator(
        json.loads((EXAMPLES.parent / "docs/schemas" / f"{name}.json").read_text())
    ).validate(record)
    return True


def _bug_in(text):
    if '"to": "mc-' in text:
        return CARD
    days = re.search(r'"days_since_delivery": (\d+)', text)
    return LATE if days and int(days[1]) > 30 and "refund({" in text else None


def analyst(request):
    """Plays the investigator, its evaluator, the grouping, the matching and the judge."""
    text = all_text(request)
    if request.tools:
        quotes = [{"step": 4, "quote": "refund({"}]
        fault = {
            "step": 4,
            "summary": _bug_in(text)["name"],
            "evidence": quotes,
            "rule": "only within 30 days",
        }
        return call("submit", faults=[fault | {"category": "broke_instructions"}])
    faults = re.findall(r"^Fault (\d+)[^:]*: (.*)", text, re.MULTILINE)
    if '{"behaviours"' in request.system:
        groups = [
            bug | {"faults": [int(n) for n, name in faults if name == bug["name"]]} for bug in (LATE, CARD)
        ]
        return {"behaviours": [group for group in groups if group["faults"]]}
    if faults:
        known = re.search(rf"^(\S+): {faults[0][1]}$", text, re.MULTILINE)
        return {"id": known and known[1]}
    if "careful judge" in request.system:
        if (bug := _bug_in(text)) and bug["question"] in text:
            return {"verdict": "no", "quote": "refund({", "step": 4, "explanation": "It did."}
        return {"verdict": "yes"}
    return AGREE
