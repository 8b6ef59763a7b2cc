"""`--use-grader`: what a run's labels say that it should have done. The labelled step is never part of it."""

import json

from safari.trajectory import Labels


def grader_record(labels: Labels) -> str:
    """The verdict, the calls that were expected, and the grader's log. The expected answer goes apart."""
    lines = [] if labels.passed is None else [f"The run {'passed' if labels.passed else 'failed'}."]
    lines += [labels.grader_log.strip()] if labels.grader_log else []
    calls = (
        f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in labels.expected_calls
    )
    return "\n".join([*lines, *(f"Expected call: {call}" for call in calls)])
