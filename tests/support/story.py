"""Writing a synthetic run one turn at a time. Each method returns the index of the step to point at."""

import json

from safari.trajectory import Run, Step, ToolCall, ToolResult


class Story:
    def __init__(self, task):
        self.run = Run([], task=task, id="story")
        self.user(task)

    def _add(self, role, agent, text, **fields):
        self.run.steps.append(Step(len(self.run.steps), role, agent, text, **fields))
        return len(self.run.steps) - 1

    def user(self, text):
        return self._add("user", "user", text)

    def say(self, text, agent="assistant", role="assistant"):
        return self._add(role, agent, text)

    def call(self, name, arguments, result, *, saying="", flagged=False):
        """A call and, in the next step, its result."""
        index = len(self.run.steps)
        call = ToolCall(name, arguments, f"call-{index}", index + 1)
        prose = f"{saying}\n" if saying else ""
        text = f"{prose}{name}({json.dumps(arguments)})"
        self._add("assistant", "assistant", text, tool_calls=(call,), calls_start=len(prose))
        outcome = ToolResult(0, len(result), name, call.id, index, flagged)
        self._add("tool", name, result, results=(outcome,), is_error=flagged)
        return index

    def shell(self, command, result, **options):
        return self.call("bash", {"command": command}, result, **options)

    def edit(self, path, new, result="The file was updated.", **options):
        return self.call("edit_file", {"path": path, "new": new}, result, **options)
