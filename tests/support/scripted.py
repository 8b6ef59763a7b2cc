"""A model that follows a script, in this process. It tests plumbing, never accuracy.

A script is a list of replies, or a function from the Request to one. A reply is a Reply (see `say`,
`call`, `calls` and `refusal`), a string, a dict (sent as JSON text), an exception to raise, or a
function from the Request to any of these. A list may leave out its last reply, to a check of suspects.
"""

import json
import re
import threading
from dataclasses import replace

from safari.llm.client import Client
from safari.llm.messages import Reply, ToolRequest, UserTurn
from safari.llm.settings import ModelSettings

_lock = threading.Lock()


def say(text):
    return Reply(text if isinstance(text, str) else json.dumps(text))


def call(name, arguments=None, /, **named):
    """`call("search", pattern="total")`, or with the arguments as written: `call("search", "{broken")`."""
    written = arguments if isinstance(arguments, str) else json.dumps({**(arguments or {}), **named})
    return Reply(calls=(ToolRequest("", name, written),))


def calls(*replies, text=""):
    """Several calls in one reply: `calls(call("outline"), call("diff", a=1, b=2))`."""
    return Reply(text, tuple(one for reply in replies for one in reply.calls))


def refusal(text="I can't help with that."):
    return Reply(text, stop="refusal")


def last_text(request):
    """What the newest message tells the model: its tool results, then its text."""
    return _text(request.messages[-1])


def all_text(request):
    return "\n".join([request.system, *map(_text, request.messages)])


def _text(message):
    if isinstance(message, UserTurn):
        return "\n".join(filter(None, [*(answer.content for answer in message.answers), message.text]))
    return "\n".join([message.text, *(f"{one.name} {one.arguments}" for one in message.calls)])


def no_objection(request):
    """The reply to a check of suspects that finds nothing against any. None for another request."""
    steps = re.findall(r"^Suspect: step (\d+)$", last_text(request), re.MULTILINE)
    chances = [{"step": int(step), "probability": 1 / len(steps)} for step in steps]
    return {"reason": "Each may be it.", "steps": chances} if steps else None


class ScriptedAdapter:
    def __init__(self, script):
        self.script = script if callable(script) else list(script)
        self.requests = []

    def complete(self, request):
        with _lock:
            number = len(self.requests)
            self.requests.append(request)
        if callable(self.script):
            reply = self.script
        else:
            reply = self.script[number] if number < len(self.script) else no_objection(request)
            assert reply is not None, f"the script has no reply {number}"
        while callable(reply):
            reply = reply(request)
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, str | dict):
            reply = say(reply)
        turn = len(request.messages)
        numbered = (replace(one, id=one.id or f"call_{turn}_{i}") for i, one in enumerate(reply.calls))
        return replace(reply, calls=tuple(numbered))


def scripted_client(script, **settings):
    """A Client with no cache unless asked, whose requests are in `client.adapter.requests`.

    The default model has no price; for costs, pass model="anthropic/claude-haiku-4-5".
    """
    defaults = {"model": "openai/scripted", "cache": "cache_dir" in settings}
    return Client(ModelSettings(**defaults | settings), ScriptedAdapter(script))
