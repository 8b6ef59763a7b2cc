"""Short coding runs, for the tests of the coding detectors."""

import json

from safari.detectors.scan import scan
from safari.masking import DEFAULT_MASK
from support import logs

FAILED = "FAILED tests/test_tax.py::test_half - assert 12 == 13\n1 failed, 15 passed in 0.8s"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A && git diff --cached"


def bash(command, output=""):
    return "Bash", {"command": command}, output


def edit(path, old, new, output="The file has been updated."):
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}, output


def user(text):
    return {"role": "user", "content": text}


def coding_run(*events, task="Fix the rounding of tax."):
    """An event is a (tool, arguments, output), the agent's words, or a message."""
    messages = [user(task)]
    for number, event in enumerate(events):
        if isinstance(event, tuple):
            call = {"id": f"c{number}", "function": {"name": event[0], "arguments": json.dumps(event[1])}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": event[2]})
        else:
            messages.append({"role": "assistant", "content": event} if isinstance(event, str) else event)
    return logs.run(messages)


def findings(*events, **options):
    """Of the coding detectors."""
    run = coding_run(*events, **options)
    detectors = [each for each in scan(run)._detectors if ".coding." in type(each).__module__]
    detections = [found for each in detectors for found in (*each.standing.values(), *each.at_end())]
    return [found.finding(lambda step: run.steps[step].text, DEFAULT_MASK) for found in detections]


def kinds(*events, **options):
    return [(found.kind, found.step) for found in findings(*events, **options)]
