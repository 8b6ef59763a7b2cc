"""Saved results of `investigate` and `replay`, for the commands that learn from them."""

import json

import safari
from safari.replaying.result import Replay, Trial
from safari.results import Outcome, RunInfo


def save(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def replayed(run, step, status="confirmed", redo=7, keep=1):
    """What `replay --find --json` writes after 10 tries on each side of the step."""
    sides = Trial(step, redo, 10), Trial(step + 1, keep, 10)
    found = {"step": step} if status == "confirmed" else {"lead": step}
    return Outcome(RunInfo.of(run), Replay(status, trials=sides, confirmation=sides, **found)).to_json()


def offline(run):
    return Outcome(RunInfo.of(run), safari.investigate(run)).to_json()


def attributed(run, step, **changes):
    """What `investigate --model … --json` writes when the model blames the step."""
    quote = run.steps[step].text[:20]
    fault = {
        "step": step,
        "agent": run.steps[step].agent,
        "summary": f"Step {step} is wrong.",
        "fix": "Put it right.",
        "evidence": [{"step": step, "quote": quote, "start": 0, "end": len(quote)}],
        "verified": True,
        "basis": "model",
    }
    return offline(run) | {"status": "attributed", "engine": "llm", "faults": [fault | changes]}
