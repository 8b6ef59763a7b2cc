"""Calls in turns that the user rewound. They left the conversation, but what they did was not undone."""

from dataclasses import dataclass, replace

from safari.checks.calls import CallHistory, LoggedCall
from safari.trajectory import Run, Step


@dataclass(frozen=True)
class Timeline:
    """A run with its rewound steps put back: by their times, or where the log has none, at its end."""

    run: Run
    history: CallHistory
    kept_before: dict[int, int]  # for each rewound step, the last step before it that the run itself has

    @classmethod
    def of(cls, run: Run) -> "Timeline":
        placed = [(False, step) for step in run.steps] + [(True, step) for step in run.withdrawn]
        if all(step.time is not None for _, step in placed):
            placed.sort(key=lambda each: each[1].time or 0)
        numbers: dict[bool, dict[int, int]] = {False: {}, True: {}}
        kept_before, last_kept = {}, 0
        for number, (is_rewound, step) in enumerate(placed):
            numbers[is_rewound][step.index] = number
            if is_rewound:
                kept_before[number] = last_kept
            else:
                last_kept = step.index
        steps = [_renumbered(step, numbers[is_rewound]) for is_rewound, step in placed]
        whole = replace(run, steps=steps, withdrawn=())
        return cls(whole, CallHistory(whole), kept_before)

    def did_run(self, call: LoggedCall) -> bool:
        """Whether it is a rewound call that has a result."""
        logged = self.run.steps[call.step].tool_calls[call.position]
        return call.step in self.kept_before and logged.result_step is not None


def _renumbered(step: Step, numbers: dict[int, int]) -> Step:
    results = [
        result if result.call_step is None else replace(result, call_step=numbers.get(result.call_step))
        for result in step.results
    ]
    return replace(step, index=numbers[step.index], results=tuple(results))
