"""Small logs for the readers' tests, and short ways to look at what was read."""

import json

from safari.readers import ReadOptions, read_bytes
from safari.readers.reading import read_entries

CHAT = [
    {"role": "system", "content": "You handle refunds."},
    {"role": "user", "content": "Refund order 1042 for Zoë."},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c1", "function": {"name": "refund", "arguments": '{"order": 1042}'}}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "No such order."},
    {"role": "assistant", "content": "It is refunded."},
]
# What every format's own spelling of that conversation should come to, after the system prompt.
REFUND = [
    ("user", "Refund order 1042 for Zoë."),
    ("assistant", 'refund({"order": 1042})'),
    ("tool", "No such order."),
    ("assistant", "It is refunded."),
]
TASK, RESULT, ANSWER = REFUND[0][1], REFUND[2][1], REFUND[3][1]


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def labelled_runs(log, name="log.json", **options):
    """`log` is bytes, text, or a value to be written as one JSON document."""
    if not isinstance(log, bytes):
        log = (log if isinstance(log, str) else json.dumps(log)).encode()
    found = list(read_bytes(log, name, ReadOptions(**options)))
    for each in found:
        check_run(each.run)
    return found


def entries(log, name="log.json", **options):
    """The runs of a text, with what is unreadable or skipped."""
    return list(read_entries(name, ReadOptions(**options), content=log.encode()))


def runs(log, name="log.json", **options):
    return [each.run for each in labelled_runs(log, name, **options)]


def run(log, name="log.json", **options):
    (only,) = runs(log, name, **options)
    return only


def said(run):
    return [(step.role, step.text) for step in run.steps]


def check_run(run):
    """What the engines count on in every run."""
    assert run.steps and run.id and run.format and len(run.sha256) == 64
    for index, step in enumerate(run.steps):
        assert step.index == index and step.agent
        assert step.role in ("system", "user", "assistant", "tool", "unknown")
        json.dumps([step.text, step.agent, [call.arguments for call in step.tool_calls]], allow_nan=False)
        step.text.encode()
        assert (step.calls_start is not None) == bool(step.tool_calls)
        for call in step.tool_calls:
            if call.result_step is not None:
                assert index in [result.call_step for result in run.steps[call.result_step].results]
        for result in step.results:
            assert 0 <= result.start <= result.end <= len(step.text)
            if result.call_step is not None:
                assert index in [call.result_step for call in run.steps[result.call_step].tool_calls]


def assert_refund(run, format):
    """The run is the refund conversation, with its call answered."""
    steps = [step for step in run.steps if step.role != "system"]
    assert [(step.role, step.text) for step in steps] == REFUND
    assert (run.format, run.task) == (format, TASK)
    assert steps[1].tool_calls[0].arguments == {"order": 1042}
    assert steps[1].tool_calls[0].result_step == steps[2].index
