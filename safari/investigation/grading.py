"""What a run's labels say that it should have done. The labelled step is never part of it."""

import json

from safari.trajectory import Labels


def grader_output(labels: Labels) -> str:
    """The grader's log comes first, so that a quote has the same offsets here as there."""
    lines = [labels.grader_log] if labels.grader_log else []
    for call in labels.expected_calls:
        lines.append(f"Expected call: {call.name}({json.dumps(call.arguments, ensure_ascii=False)})")
    return "\n".join(lines)


def verdict(labels: Labels) -> str:
    outcome = {True: "The run passed.", False: "The run failed.", None: ""}[labels.passed]
    return f"{outcome if labels.graded else 'The run was not graded.'} {labels.outcome_reason or ''}".strip()
