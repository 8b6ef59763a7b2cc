"""A trace of an agent that acts by writing code, as a nested tree of OpenInference spans."""

import json

from support.logs import run

PROMPT = "You solve tasks by writing code. You may not guess, and no error may be left unreported. " * 20


class CodeAgent:
    """Each method that asks the model returns the id of the model's span."""

    def __init__(self, task, spans=None):
        self.spans = [] if spans is None else spans
        self.history = [("system", PROMPT), ("user", f"New task:\n{task}")]

    def _span(self, kind, name, attributes, error=None):
        second = len(self.spans)
        span = {
            "span_id": f"{kind.lower()}-{second}",
            "span_name": name,
            "timestamp": f"2025-03-01T10:{second // 60:02}:{second % 60:02}Z",
            "duration": "PT0.5S",
            "status_code": "Error" if error else "Ok",
            "status_message": error or "",
            "span_attributes": {"openinference.span.kind": kind, **attributes},
            "child_spans": [],
        }
        self.spans.append(span)
        return span["span_id"]

    def _ask(self, messages, reply):
        attributes = {f"llm.output_messages.0.message.{key}": value for key, value in reply.items()}
        for number, (role, content) in enumerate(messages):
            attributes[f"llm.input_messages.{number}.message.role"] = role
            attributes[f"llm.input_messages.{number}.message.content"] = content
        return self._span("LLM", "model", {"llm.output_messages.0.message.role": "assistant", **attributes})

    def aside(self, prompt, reply):
        """A call outside the loop, such as one for a plan."""
        return self._ask([("user", f"{prompt}\n{PROMPT}")], {"content": reply})

    def write(self, thought, code=None):
        text = f"Thought: {thought}" + (f"\nCode:\n```py\n{code}\n```<end_code>" if code else "")
        span = self._ask(self.history, {"content": text})
        self.history.append(("assistant", text))
        return span

    def call(self, tool, arguments):
        function = "tool_calls.0.tool_call.function"
        span = self._ask(
            self.history, {f"{function}.name": tool, f"{function}.arguments": json.dumps(arguments)}
        )
        made = [{"id": span, "type": "function", "function": {"name": tool, "arguments": arguments}}]
        self.history.append(("tool-call", f"Calling tools:\n{made}"))
        return span

    def tool(self, name, arguments, output=None, error=None):
        attributes = {"tool.name": name, "input.value": json.dumps({"args": [], "kwargs": arguments})}
        self._span("TOOL", name, attributes | ({"output.value": output} if output else {}), error)

    def observe(self, text):
        self.history.append(("tool-response", f"Call id: call_{len(self.spans)}\nObservation:\n{text}"))

    def fail(self, error, *, marked=True):
        """The error comes back as a message, and may also mark the span of the loop's step."""
        if marked:
            self._span("CHAIN", "Step", {}, f"AgentError: {error}")
        self.history.append(
            ("tool-response", f"Call id: call_{len(self.spans)}\nError:\n{error}\nTry again.")
        )

    @property
    def run(self):
        return run({"trace_id": "trace", "spans": self.spans})
